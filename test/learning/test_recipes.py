"""Recipes are found through entry points: a user's like a shipped one, and none need be there."""

import runpy
import shutil
import sys

import numpy as np
import pytest

from skill_executor.software.stamp import Installed, Setting
from twinloop_io import plug_ins
from twinloop_learning.recipes import recipe_for
from twinloop_types.errors import InputError

POINTS = """
[twinloop.tasks]
acme_reach = acme_reach.task:CableReach
[twinloop.recipes]
acme_reach = acme_reach.recipe:RECIPE
misnamed = acme_reach.recipe:RECIPE
broken = acme_reach.absent:RECIPE
"""


@pytest.fixture
def without_shipped_recipes(monkeypatch):
    monkeypatch.setattr(
        plug_ins,
        "shipped",
        lambda group, of=plug_ins.shipped: {} if group == "recipes" else of(group),
    )


@pytest.fixture
def make(monkeypatch):
    """As in a new process, where nothing has been registered."""
    gymnasium = pytest.importorskip("gymnasium")
    monkeypatch.setattr(gymnasium.envs.registration, "registry", {})

    def make(name):
        runpy.run_module("qualification.practice.environments")
        return gymnasium.make(name)

    return make


@pytest.mark.task("cable_reach")
def test_a_copy_of_a_task_in_another_package_is_practised(
    without_shipped_recipes, make, tmp_path, monkeypatch
):
    copy = shutil.copytree(plug_ins.SHIPPED / "cable_reach", tmp_path / "lib/acme_reach")
    for path in copy.glob("*.py"):
        text = path.read_text().replace("twinloop_tasks.cable_reach", "acme_reach")
        path.write_text(text.replace('"cable_reach"', '"acme_reach"'))
    (info := tmp_path / "lib/acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(POINTS)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    try:
        env = make("twinloop/acme_reach-v0")
        before, _ = env.reset(seed=0, options={"scene": 1000})
        after, *_ = env.step((-before[:3] / 0.08).clip(-1, 1))
        assert np.linalg.norm(after[:3]) < np.linalg.norm(before[:3]) - 0.02
        for name, cause in (("misnamed", "is not a Recipe whose"), ("broken", "reinstall acme")):
            with pytest.raises(InputError, match=cause):
                recipe_for(name)
    finally:
        for name in [each for each in sys.modules if each.startswith("acme_reach")]:
            del sys.modules[name]


def test_what_needs_an_absent_task_says_so(without_shipped_recipes, make, command, tmp_path):
    with pytest.raises(InputError, match="'thread_rope' cannot be trained, as no installed task"):
        make("twinloop/InsertRope-v0")
    multiply = "demos", "multiply", tmp_path, "--count", 1, "--out", tmp_path / "a.npz"
    for words, cause in [
        (("train", "cable_reach", "--out", tmp_path / "a.zip"), "'cable_reach' cannot be trained"),
        (multiply, "No installed task can multiply"),
        ((*multiply, "--task", "knot"), "No installed task named 'knot' can multiply"),
    ]:
        status, said = command(*words)
        assert (status, cause in said["error"]) == (2, True), said


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize("with_plant", [True, False])
def test_how_a_policy_was_learned_is_not_among_the_code_that_acts(with_plant):
    pytest.importorskip("torch")
    from twinloop_learning.training.cloning import untrained
    from twinloop_learning.training.packing import pack_of

    recipe = recipe_for("thread_rope")
    network = untrained(recipe.policy, (), np.random.default_rng(0))
    bundle = pack_of(recipe.outline(), network, [], {})
    files = Installed(bundle).on_disk(Setting(with_plant=with_plant)).files
    own = {
        name.removeprefix("twinloop_tasks/thread_rope/")
        for name in files
        if "/thread_rope/" in name
    }
    judging = {"task.py", "task.yaml"} if with_plant else set()
    assert own == {"clearance.py", "policy.py", "steps.py", *judging}
    assert "skill_executor/policies/onnx_model.py" in files
    assert not [name for name in files if "twinloop_learning/" in name or "practice" in name]
