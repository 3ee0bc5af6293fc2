"""A policy in a pack: what is refused, and how the executor runs it."""

from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import yaml

from qualification.batch import run_trial
from qualification.trial import TrialSpec
from skill_executor.context import Context
from skill_executor.learned.network import Network
from skill_executor.learned.observation import Observation
from skill_executor.packs.bundle import build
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
    files = proportional(1).files | {"policy.safetensors": safetensors.numpy.save(weights)}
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
    context.policies = {"p": Mock(act=lambda _: np.full(4, np.nan), policy=REACH.policy)}
    origin = Pose(np.zeros(3), np.eye(3))
    context.latest_twin = twin_at_rest(0.0)

    def see():
        yield
        return np.ones((2, 3))

    with pytest.raises(FaultError, match="not a number"):
        list(step._follow(context, origin, see))
    assert not context.outbox


def test_no_action_passes_the_bounds_of_a_reach(profile):
    origin = Pose(np.zeros(3), np.eye(3))
    observed = Observation(np.zeros((2, 3)), origin.shifted(np.array([0.5, 0.2, 0.04])), origin)
    for action in np.random.default_rng(0).normal(0, 10, (50, 4)):
        goal = Reaching(profile).goal(observed, action)
        assert np.linalg.norm(goal.position_m - observed.tool.position_m) <= 0.08 + 1e-9
        assert goal.position_m[2] >= 0.03
