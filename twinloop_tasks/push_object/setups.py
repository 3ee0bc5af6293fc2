"""How the hand is held for a push, and where it looks and waits.

What models a push loads MuJoCo, so it is imported only once one is needed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.steps.surroundings import undeclared
from skill_executor.steps.travel import at_height, first_feasible, safe_height_m
from twinloop_tasks.common.items.geometry import top_m
from twinloop_tasks.common.items.looking import ABOVE_M, stand_back
from twinloop_tasks.push_object.cubes import Cubes, sight_cubes
from twinloop_tasks.push_object.planning.problem import Push, PushProblem
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.motion import LEAST_SPEED, Grip

_PLANNED_M_S = 0.03
"""Cubes hardly coast, so a push is planned as one level stroke, and one that is soon simulated."""
_GAP_SLACK_M = 0.003
_MORE_LEANS_RAD = np.radians([0, 3, 6])
_HALF_TURN = Pose(np.zeros(3), yaw_rotation(math.pi))


@dataclass(frozen=True, eq=False)
class Setup:
    """A problem, and how the hand is held for it."""

    problem: PushProblem
    gap_m: float
    pusher_from_tool: Pose

    def start(self, push: Push) -> Pose:
        return self.problem.start(push) @ self.pusher_from_tool

    def end(self, push: Push) -> Pose:
        return self.start(push).shifted(push.stroke_m * push.ahead)


def speed_of(context: Context, speed_m_s: float) -> float:
    return float(np.clip(speed_m_s / context.profile.control.tool_speed_m_s, LEAST_SPEED, 1.0))


def clear_of_cubes(context: Context, cubes: Cubes, tool: Pose) -> Pose:
    tops_m = map(top_m, (cubes.first, cubes.struck, *cubes.others))
    return at_height(tool, max(safe_height_m(context), max(tops_m) + 1.2 * ABOVE_M))


def setups_for(context: Context, cubes: Cubes, target_m: Array) -> Wait[list[Setup]]:
    """The best first, but each recovery begins with another lean. The last two reach further."""
    from twinloop_tasks.push_object.planning.beliefs import Hand, believed_problem, best_lean_rad

    profile, speed, setups = context.profile, speed_of(context, _PLANNED_M_S), []
    hand, best_rad = Hand(profile), best_lean_rad(cubes.first)
    leans_rad = best_rad + np.roll(_MORE_LEANS_RAD, -context.retries)
    for lean_rad in (*leans_rad.tolist(), best_rad / 2, 0.0):
        stance = hand.stance(cubes.first, lean_rad)
        problem = believed_problem(profile, cubes.first, cubes.struck, target_m, stance, speed)
        friction = context.memory.get("cube_friction", problem.cube_friction)
        problem = replace(problem, cube_friction=friction)
        setups.append(Setup(problem, stance.gap_m, stance.pusher_from_tool))
    yield  # That may have taken long, and what follows needs the time.
    return setups


def take_up(context: Context, setups: list[Setup], push: Push) -> Wait[Setup]:
    """Sets the fingers, and gives the first, either way round, that reaches both ends."""
    cubes, tool, either = context.memory["cubes"], context.twin.cell_from_tool, list[Setup]()
    for setup in setups:
        both = setup, replace(setup, pusher_from_tool=setup.pusher_from_tool @ _HALF_TURN)
        either += sorted(both, key=lambda each: -np.vdot(each.start(push).rotation, tool.rotation))
    yield from _set_fingers(context, setups[0].gap_m)
    # The hand's way there can go over anything undeclared, so that must not refuse a setup.
    tops_m = (box.pose.position_m[2] + box.size_m[2] / 2 for box in undeclared(context))
    over_m = min(max(tops_m, default=-math.inf), tool.position_m[2])
    routes = []
    for each in either:
        above, beyond = (
            clear_of_cubes(context, cubes, p) for p in (each.start(push), each.end(push))
        )
        over = at_height(above, max(above.position_m[2], over_m + ABOVE_M))
        routes.append([over, each.start(push), above, beyond])
    route = yield from first_feasible(context, routes)
    return next(setup for setup, each in zip(either, routes, strict=True) if each is route)


def look_from_beside(
    context: Context, cubes: Cubes, tool: Pose, target_m: Array, *, struck_alone: bool = False
) -> Wait[Cubes]:
    """With the hand near, and turned like `tool`, but further from the camera than both cubes."""
    camera_m = context.profile.camera.optical_pose.pose.position_m
    places_m = (cube.pose.position_m for cube in (cubes.first, cubes.struck))
    far_m = max(places_m, key=lambda place_m: math.dist(place_m, camera_m))
    yield from stand_back(context, clear_of_cubes(context, cubes, Pose(far_m, tool.rotation)))
    yield from context.settle()
    return (yield from sight_cubes(context, target_m, struck_alone=struck_alone))


def _set_fingers(context: Context, wanted_m: float) -> Wait[None]:
    if not abs(context.twin.gap_m - wanted_m) < _GAP_SLACK_M / 2:
        yield from context.do(Grip(wanted_m))
    if not abs((gap_m := context.twin.gap_m) - wanted_m) < _GAP_SLACK_M:
        message = f"the fingers stopped {gap_m * 1e3:.0f} mm apart, and not {wanted_m * 1e3:.0f} mm"
        raise FaultError(FaultCode.GRIPPER_STUCK, message)
