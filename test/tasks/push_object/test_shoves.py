"""A push in shoves, in the physics alone, and the refusal of one that could meet the table."""

import math
from dataclasses import replace

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.building import build_world
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.planner import Planner
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_tasks.common.items.item import sync_items
from twinloop_tasks.push_object.planning.beliefs import Hand, believed_problem
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose, yaw_rotation
from twinloop_types.motion import MoveTool, PushAgainst, SyncTable
from twinloop_types.work import at_once

from made_up import item_of

WEDGING_SEED = 9
"""Its first cube is heavy, and is pushed away from the arm's base."""
STROKE_M = 0.03


class Pushing:
    """The hand stands behind the first cube, on a table and with pads that both grip well."""

    def __init__(self, profile):
        scene = task_named("push_object").stage(profile, WEDGING_SEED, {})
        self.profile, self.scene = profile, replace(scene, pad_friction=1.15, table_friction=1.25)
        self.cubes = first, struck = [item_of(scene.entities[name]) for name in (ITEM, STRUCK)]
        stance, target_m = Hand(profile).stance(first), np.array([*map(float, scene.goal.values())])
        problem = believed_problem(profile, first, struck, target_m, stance, 0.1)
        self.ahead, self.fingers = problem.first_guess.ahead, profile.gripper.position(stance.gap_m)
        self.kinematics, self.model = Kinematics(profile), TwinModel(profile)
        self.planner = Planner(profile, self.kinematics, self.model)
        home_rad = profile.arm.per_joint("home_rad")
        start, home = problem.start(problem.first_guess), self.kinematics.forward(home_rad)
        start @= stance.pusher_from_tool
        both = start, start @ Pose(np.zeros(3), yaw_rotation(math.pi))
        self.start = max(both, key=lambda each: np.vdot(each.rotation, home.rotation))
        self.start_rad = at_once(self.planner.plan(home_rad, MoveTool(self.start))).knots_rad[-1]

    def move(self, shove_m, speed=0.33):
        end, stop_m = self.start.shifted(STROKE_M * self.ahead), self.cubes[1].pose.position_m[:2]
        return PushAgainst(end, speed, pushed=ITEM, against=STRUCK, stop_m=stop_m, shove_m=shove_m)

    def load_n(self, move):
        """The wrist's greatest over 20 ms, and how far the cube went."""
        world, path = (
            build_world(self.profile, self.scene),
            at_once(self.planner.plan(self.start_rad, move)),
        )
        world.robot.place(self.start_rad, self.fingers)
        forces_n = []
        for time_s in np.arange(0, path.duration_s, TIMESTEP_S):
            world.robot.drive(path.near_rad(path.share(time_s)), self.fingers)
            world.step()
            forces_n.append(world.data.sensor("wrist_force").data.copy())
        means_n = np.lib.stride_tricks.sliding_window_view(forces_n, 10, axis=0).mean(axis=2)[20:]
        moved_m = world.bodies[ITEM].pose.position_m - self.cubes[0].pose.position_m
        return np.linalg.norm(means_n - means_n[0], axis=1).max(), moved_m @ self.ahead


@pytest.fixture
def pushing(profile):
    return Pushing(profile)


def test_shoves_move_a_cube_that_a_level_pad_wedges(pushing):
    level_n, _ = pushing.load_n(pushing.move(0.0, 0.04))
    shoved_n, moved_m = pushing.load_n(pushing.move(0.003))
    assert shoved_n < 20 < 38 < level_n
    assert moved_m > 0.012


def test_the_tool_gains_ground_only_as_it_climbs_and_keeps_to_its_limits(pushing, profile):
    path, step_s = (
        at_once(pushing.planner.plan(pushing.start_rad, move := pushing.move(0.003))),
        0.01,
    )
    joints_rad = [path.setpoint_rad(s) for s in np.arange(0, path.duration_s + step_s, step_s)]
    places_m = np.array([pushing.kinematics.forward(each).position_m for each in joints_rad])
    ahead_m, up_m = ((places_m - pushing.start.position_m) @ np.c_[pushing.ahead, [0, 0, 1]]).T
    assert (np.diff(up_m) >= np.diff(np.maximum.accumulate(ahead_m)))[np.diff(ahead_m) > 2e-5].all()
    assert up_m.min() > -5e-5
    assert ahead_m.max() == pytest.approx(STROKE_M + 0.003, abs=5e-5)
    assert places_m[-1] == pytest.approx(move.cell_from_tool.position_m, abs=5e-5)
    most_m_s2 = np.linalg.norm(np.diff(places_m, 2, axis=0), axis=1).max() / step_s**2
    assert most_m_s2 < 1.03 * profile.control.tool_acceleration_m_s2


@pytest.mark.parametrize("shove_m", [-0.003, 1e-9, 1.0, math.nan])
def test_a_shove_of_no_sensible_length_is_refused(pushing, shove_m):
    with pytest.raises(FaultError, match="shove_m is") as raised:
        at_once(pushing.planner.plan(pushing.start_rad, pushing.move(shove_m)))
    assert raised.value.fault.code is FaultCode.BAD_GOAL


@pytest.mark.parametrize("shove_m", [0.0, 0.003])
def test_a_push_is_refused_until_the_table_is_known_better_than_it_is_cleared(pushing, shove_m):
    def prepare():
        path = at_once(pushing.planner.plan(pushing.start_rad, move := pushing.move(shove_m)))
        return at_once(pushing.planner.prepare(move, path, pushing.fingers))

    pushing.model.reset(pushing.start_rad, pushing.fingers)
    pushing.model.synchronize(sync_items(*pushing.cubes).beliefs)
    for doubt_m in 0.01, 0.0029:  # The pads clear it by 3 mm, and the doubt grows on the way.
        pushing.model.sync_table(SyncTable(0.0, doubt_m))
        with pytest.raises(FaultError, match="from the table") as raised:
            prepare()
        assert raised.value.fault.code is FaultCode.WOULD_COLLIDE
    pushing.model.sync_table(SyncTable(0.0, 0.002))
    assert prepare().move.shove_m == shove_m
