"""A policy in a pack: what is refused, and how the executor runs it."""

from concurrent.futures import Future
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import yaml

from qualification.batch import run_trial
from qualification.trial import TrialSpec
from skill_executor.context import Context
from skill_executor.learned.observation import Observation
from skill_executor.packs.bundle import build
from skill_executor.policies.inference import LoadedPolicy
from twinloop_learning.network import Network
from twinloop_learning.training.packing import pack_of
from twinloop_tasks.cable_reach.policy import ReachByPolicy, Reaching
from twinloop_tasks.cable_reach.recipe import RECIPE as REACH
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Pose

from scripted import twin_at_rest


def proportional(gain):
    layer = np.hstack([-gain * np.eye(3), np.zeros((3, 3))]), np.zeros(3)
    return pack_of(REACH.outline(), Network(REACH.policy, (layer,)), [], {})


def as_safetensors(weights):
    """As `train` wrote its packs in the first release."""
    text = proportional(1).files["pack.yaml"].replace(b"policy.onnx", b"policy.safetensors")
    return {"pack.yaml": text, "policy.safetensors": safetensors.numpy.save(weights)}


def test_bare_layers_act_as_the_manual_says():
    random = np.random.default_rng(0)
    a, b, c, d = (random.normal(size=each) for each in ((5, 6), 5, (3, 5), 3))
    weights = {"layers.0.weight": a, "layers.0.bias": b, "layers.1.weight": c, "layers.1.bias": d}
    loaded, given = (
        build("pack", as_safetensors(weights)).policies.local["learned"],
        random.normal(size=6),
    )
    reply = loaded.open().ask(lambda: {"observation": given}).result()
    assert reply[0] == pytest.approx(c @ np.tanh(a @ given + b) + d, abs=1e-5)


def test_the_executor_runs_a_policy_and_recovers_from_a_slip_under_it(profile, tmp_path):
    (path := tmp_path / "reach.zip").write_bytes(proportional(0.9).archive)
    trial = run_trial(profile, TrialSpec(str(path), 1002, "slip"))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    assert [each["fault"] for each in trial["recoveries"]] == ["grasp_slipped"]
    target_m = [float(trial["goal"][f"target_{axis}_m"]) for axis in "xyz"]
    ends_m = np.array(trial["truth"]["rope_points_m"])[[0, -1]]
    assert np.linalg.norm(ends_m - target_m, axis=1).min() < 0.025


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"w": np.zeros((3, 6)), "b": np.zeros(3)}, "name the tensors"),
        ({"layers.0.weight": np.zeros((3, 5)), "layers.0.bias": np.zeros(3)}, "take 6 values"),
        ({"layers.0.weight": np.zeros((4, 6)), "layers.0.bias": np.zeros(4)}, "gives 4 values"),
        (
            {"layers.0.weight": np.full((3, 6), np.nan), "layers.0.bias": np.zeros(3)},
            "not a number",
        ),
        ({"layers.0.weight": np.zeros((3, 6), int), "layers.0.bias": np.zeros(3)}, "is I64"),
    ],
)
def test_weights_that_do_not_fit_are_refused(weights, cause):
    files = as_safetensors(weights)
    with pytest.raises(InputError, match=f"policy.safetensors: .*{cause}"):
        build("pack", files)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"unit": "mm"}, "unit 'm'"),
        ({"frame": "tool"}, "frame target"),
        ({"name": "truth"}, "once each of tip"),
    ],
)
def test_a_policy_with_other_conventions_is_refused(change, cause):
    files = proportional(1).files
    pack = yaml.safe_load(files["pack.yaml"])
    pack["policies"]["learned"]["observation"][0] |= change
    with pytest.raises(InputError, match=rf"pack.yaml:\d+.*{cause}"):
        build("pack", files | {"pack.yaml": yaml.safe_dump(pack).encode()})


def test_a_step_must_name_a_declared_policy():
    files = proportional(1).files
    text = files["pack.yaml"].replace(b"policy: learned", b"policy: other")
    with pytest.raises(InputError, match="'other' is not under `policies`"):
        build("pack", files | {"pack.yaml": text})


def test_an_action_that_is_not_a_number_is_a_fault_and_no_move(profile):
    context, step = Context(profile), ReachByPolicy(policy="p", x_m=0.5, y_m=0, z_m=0.1)
    (reply := Future()).set_result(np.full(3, np.nan))
    context.policies = {"p": LoadedPolicy(REACH.policy, lambda: Mock(ask=lambda _: reply))}
    origin = Pose(np.zeros(3), np.eye(3))
    context.latest_twin = twin_at_rest(0.0)

    def see():
        yield
        return np.ones((2, 3))

    with pytest.raises(FaultError, match=r"the policy p: .* NaN"):
        list(step._follow(context, origin, see))
    assert not context.outbox


def test_no_action_passes_the_bounds_of_a_reach(profile):
    origin = Pose(np.zeros(3), np.eye(3))
    observed = Observation(np.zeros((2, 3)), origin.shifted(np.array([0.5, 0.2, 0.04])), origin)
    for action in np.random.default_rng(0).normal(0, 10, (50, 4)):
        goal = Reaching(profile).goal(observed, action)
        assert np.linalg.norm(goal.position_m - observed.tool.position_m) <= 0.08 + 1e-9
        assert goal.position_m[2] >= 0.03
