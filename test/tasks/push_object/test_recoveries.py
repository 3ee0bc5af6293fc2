"""What a push does when the cubes resist, when it goes astray, and when one hides the other."""

import math
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from skill_executor.context import Context
from twinloop_tasks.common.equipment import ITEM, STRUCK, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.push_object.cubes import Cubes, Trail, sight_cubes
from twinloop_tasks.push_object.planning.hindsight import cube_friction
from twinloop_tasks.push_object.planning.rollout import rollout
from twinloop_tasks.push_object.setups import setups_for
from twinloop_tasks.push_object.steps import UncoverCube
from twinloop_tasks.push_object.stroke import Stroke
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose, heading_rad, unit, yaw_rotation
from twinloop_types.motion import MoveTool, PushAgainst
from twinloop_types.work import at_once

from made_up import (
    item_of,
)
from support import Rig

HIDING_SEED = 1166
"""Its first cube is much the larger, and is pushed away from the camera."""


class Resisting(Context):
    """The cubes load the wrist in so many pushes. The tool is at once wherever it is moved."""

    contact = twin = None

    def __init__(self, profile, loaded):
        super().__init__(profile)
        self.loaded, self.pushes, self.moves_m = loaded, [], []
        first, struck = (
            Item(ItemKind.BOX, Pose(np.array([x_m, 0, 0.02]), np.eye(3)), np.full(3, 0.04))
            for x_m in (0.4, 0.46)
        )
        self.memory |= {"cubes": Cubes(first, struck), "trail": Trail(struck)}
        self.setup = at_once(setups_for(self, self.memory["cubes"], np.array([0.55, 0, 0])))[0]
        self.push = self.setup.problem.first_guess
        self.contact = SimpleNamespace(wrist_load_n=0.0)
        self.twin = SimpleNamespace(
            cell_from_tool=self.setup.start(self.push),
            gap_m=self.setup.gap_m,
            doubt_m=0.001,
            felt_m=0.0,
        )

    def do(self, command):
        pushing = isinstance(command, PushAgainst)
        self.contact.wrist_load_n = 21.0 if pushing and len(self.pushes) < self.loaded else 0.0
        if pushing:
            self.pushes.append(command)
        elif isinstance(command, MoveTool) and self.pushes:
            self.moves_m.append(command.cell_from_tool.position_m)
        if isinstance(command, MoveTool) and not pushing:
            self.twin.cell_from_tool = command.cell_from_tool
        yield

    def make_stroke(self):
        at_once(Stroke(self, self.setup, self.push, np.zeros(2)).make())


@pytest.mark.parametrize("loaded", [0, 1, 2])
def test_a_loaded_stroke_backs_off_and_goes_on_more_gently(profile, loaded):
    (context := Resisting(profile, loaded)).make_stroke()
    assert len(context.pushes) == loaded + 1
    for before, after in pairwise(context.pushes):
        assert after.shove_m < before.shove_m
        assert after.speed < before.speed
    start_m = context.setup.start(context.push).position_m
    assert context.moves_m[0] == pytest.approx(start_m - [0.005, 0, 0])


def test_a_stroke_that_stays_loaded_is_a_snag(profile):
    with pytest.raises(FaultError, match="over 20 N") as raised:
        Resisting(profile, 3).make_stroke()
    assert raised.value.fault.code is FaultCode.SNAGGED


@pytest.mark.parametrize("friction", [0.1, 0.55])
def test_the_outcome_of_a_push_tells_the_friction_between_the_cubes(profile, friction):
    problem = Resisting(profile, 0).setup.problem
    turned = Pose.from_rpy((0.46, 0.017, 0.02), (0, 0, 0.25))
    problem = replace(problem, struck=replace(problem.struck, pose=turned))
    push = problem.first_guess
    seen_m = rollout(replace(problem, cube_friction=friction), push)[1].position_m
    assert at_once(cube_friction(problem, push, seen_m)) == pytest.approx(friction, abs=0.11)


def test_a_cube_hidden_by_the_first_is_uncovered_and_stays_where_it_is(profile):
    cell = Rig(profile, HIDING_SEED, task="push_object")
    context, scene, world = cell.executor.context, cell.scene, cell.plant.world

    first, struck = (item_of(scene.entities[name]) for name in (ITEM, STRUCK))
    # The cubes start as a push leaves them: abutting, with the struck one on the target.
    target_m = np.array([*map(float, cell.goal.values()), 0])
    way = unit((target_m - first.pose.position_m) * [1, 1, 0])
    first_m, struck_m = first.size_m[0], struck.size_m[0]
    turn = yaw_rotation(heading_rad(way))
    behind_m = target_m - way * ((first_m + struck_m) / 2 + 0.0005)
    world.bodies[ITEM].place(Pose(behind_m, turn).shifted([0, 0, first_m / 2]))
    world.bodies[STRUCK].place(Pose(target_m, turn).shifted([0, 0, struck_m / 2]))
    cell.run_for(1.0)
    context.memory |= {"cubes": Cubes(first, struck), "trail": Trail(struck)}
    with pytest.raises(FaultError, match="saw 1"):
        cell.drive(sight_cubes(context, target_m))

    cell.drive(UncoverCube(x_m=target_m[0], y_m=target_m[1]).run(context))
    seen, true = cell.drive(sight_cubes(context, target_m)), cell.plant.truth().entities[STRUCK]
    assert math.dist(seen.struck.pose.position_m, true.pose.position_m) < 0.01
    assert math.dist(true.pose.position_m[:2], target_m[:2]) < 0.005
    assert not true.handled
