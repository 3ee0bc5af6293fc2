import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from surrogates import SAMPLE

from benchmarks.push_planners import poorly_guessed, taught_by
from qualification.portable import PortablePack
from skill_executor.admission import Admission
from skill_executor.context import Context
from skill_executor.packs.library import load_pack, shipped_pack
from skill_executor.steps.registry import find
from twinloop_tasks.common.equipment import ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.push_object.planning import gradient as pushing
from twinloop_tasks.push_object.planning.beliefs import Hand, believed_problem
from twinloop_tasks.push_object.planning.problem import PlanningError
from twinloop_tasks.push_object.planning.rollout import rollout
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.outcomes import Purpose
from twinloop_types.work import at_once

from support import SEED

GOAL = {"target_x_m": "0.5", "target_y_m": "0.0"}


def problem_on(profile, edge_m=0.04):
    first, struck = (
        Item(ItemKind.BOX, Pose.from_rpy((x_m, 0, edge_m / 2), (0, 0, 0.05)), np.full(3, edge_m))
        for x_m in (0.45 - 1.2 * edge_m, 0.45)
    )
    stance = Hand(profile).stance(first)
    return believed_problem(profile, first, struck, np.array([0.5, 0.0]), stance, 0.25)


@pytest.fixture
def pack(tmp_path):
    (folder := tmp_path / "pack").mkdir()
    text = (shipped_pack("push_object") / "pack.yaml").read_text()
    by_gradient = "push_cubes_by_gradient, with: {surrogate: twin.safetensors, "
    (folder / "pack.yaml").write_text(text.replace("push_cubes, with: {", by_gradient))
    shutil.copy(SAMPLE, folder / "twin.safetensors")
    return folder


def test_a_pack_s_surrogate_corrects_a_poor_guess_and_mujoco_agrees(surrogate, pack):
    profile = taught_by(surrogate)
    with PortablePack.of(str(pack)).opened() as skill:
        admitted = Admission(profile, external=False).decide(skill, GOAL, Purpose.SERVICE)
    context = Context(profile)
    context.surrogates = admitted.surrogates
    step = find("step", "push_cubes_by_gradient").operation(
        surrogate="twin.safetensors", x_m=0.5, y_m=0
    )
    problem = poorly_guessed(problem_on(profile), SEED)
    plan = at_once(step.planner(context)(problem))
    guessed_m, planned_m = (
        math.dist(rollout(problem, push)[1].position_m[:2], problem.target_m)
        for push in (problem.first_guess, plan.push)
    )
    assert 1 <= plan.iterations <= 2
    assert max(plan.miss_m, planned_m) < 0.005 < 0.014 < guessed_m


def test_a_push_that_it_was_not_taught_is_refused(surrogate, profile):
    taught = problem_on(taught_by(surrogate))
    for problem, reason in (
        (problem_on(profile), "has no contact calibration"),
        (replace(taught, table_contact=taught.table_contact | {"friction": 0.6}), "has another"),
        (problem_on(taught_by(surrogate), 0.02), "an edge is 0.02 m"),
        (replace(taught, speed_m_s=1.5), "speed is 1.5 m/s"),
    ):
        with pytest.raises(PlanningError, match=reason):
            at_once(pushing.plan(surrogate, problem))


def test_a_goal_is_rejected_on_a_table_that_did_not_teach_it(profile, pack):
    (fault,) = Admission(profile, external=False).decide(str(pack), GOAL, Purpose.SERVICE)
    assert "a contact calibration that ur5e_2f85 does not have" in fault.message
    (pack / "twin.safetensors").unlink()
    with pytest.raises(InputError, match=r"no twin\.safetensors"):
        load_pack(str(pack))
