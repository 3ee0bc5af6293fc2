"""What a push does when a cube wedges, and when one hides the other."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from skill_executor.context import Context
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_tasks.push_object.cubes import Cubes, Trail, sight_cubes
from twinloop_tasks.push_object.planning.rollout import at_once
from twinloop_tasks.push_object.steps import UncoverCube, _stroke
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose, heading_rad, unit, yaw_rotation
from twinloop_types.motion import Halt, MoveTool, PushAgainst

from made_up import (
    item_of,
)
from support import Rig

HIDING_SEED = 1166
"""Its first cube is much the larger, and is pushed away from the camera."""
AHEAD = np.array([1.0, 0, 0])
START = Pose(np.array([0.4, 0, 0.02]), np.eye(3))
END = START.shifted(0.1 * AHEAD)


class Resisting(Context):
    """Its cubes load the wrist steadily, and it keeps the commands."""

    twin = SimpleNamespace(cell_from_tool=START)
    contact = None

    def __init__(self, profile, load_n):
        super().__init__(profile)
        self.contact, self.commands = SimpleNamespace(wrist_load_n=load_n), []

    def do(self, command):
        self.commands.append(command)
        yield


@pytest.mark.parametrize(("load_n", "speeds_mm_s"), [(21, [12]), (23, [12, 6]), (29, [12, 6, 4])])
def test_a_loaded_stroke_halts_eases_off_and_goes_on_more_slowly(profile, load_n, speeds_mm_s):
    context = Resisting(profile, load_n)
    at_once(_stroke(context, END, AHEAD, END.position_m[:2]))
    commands, full_mm_s = context.commands, 1e3 * profile.control.tool_speed_m_s
    assert [*map(type, commands)] == ([PushAgainst, Halt, MoveTool] * len(speeds_mm_s))[:-2]
    assert [each.speed * full_mm_s for each in commands[::3]] == pytest.approx(speeds_mm_s)
    for eased in commands[2::3]:
        assert eased.cell_from_tool.position_m == pytest.approx([0.399, 0, 0.02])


def test_a_stroke_that_stays_loaded_is_a_snag_and_ends_eased_off(profile):
    context = Resisting(profile, 35)
    with pytest.raises(FaultError, match="over 34 N") as raised:
        at_once(_stroke(context, END, AHEAD, END.position_m[:2]))
    assert raised.value.fault.code is FaultCode.SNAGGED
    assert [*map(type, context.commands)] == [PushAgainst, Halt, MoveTool] * 3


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
