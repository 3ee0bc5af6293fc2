"""Getting the tool somewhere. With `onward`, a motion is left under way for the next to join."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from skill_executor.context import Context, Wait
from twinloop_types.entities import OBSTACLE
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, wrap_rad, yaw_rotation
from twinloop_types.motion import Around, Halt, MovePlanned, MoveTool

_HEADROOM_M = 0.025
_PASSED_OVER_M = (0.05, 0.2)
"""The heights that are cleared always, and if a fixture has them. The twin guards taller ones."""
BLEND_M = 0.025
"""How far from a corner of a route the tool begins to turn."""
LEANS_RAD = np.radians([0, 7, 14, 21]).tolist()
_PADS_ALONG_X = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])

Route = Sequence[Pose]


def safe_height_m(context: Context) -> float:
    """Where the fingertips clear the fixtures."""
    table_m = context.profile.cell.table_height_m
    fixtures = (each for each in context.told.fixtures if each.kind != OBSTACLE)
    tops_m = [each.placed.position_m[2] + each.top_m for each in fixtures]
    low_m = [top_m for top_m in tops_m if top_m < table_m + _PASSED_OVER_M[1]]
    return float(max([table_m + _PASSED_OVER_M[0], *low_m]) + _HEADROOM_M)


def at_height(pose: Pose, height_m: float) -> Pose:
    return Pose(np.append(pose.position_m[:2], height_m), pose.rotation)


def pointing_down(point_m: Array, yaw_rad: float) -> Pose:
    """The tool, with its pads along this heading and closing across it."""
    return Pose(point_m, yaw_rotation(yaw_rad) @ _PADS_ALONG_X)


def pads_heading_rad(context: Context) -> float:
    return heading_rad(context.twin.cell_from_tool.rotation[:, 1])


def either_way_rad(wanted_rad: float, near_rad: float) -> float:
    """The gripper is symmetric: whichever of its two headings along a line is nearer."""
    return near_rad + wrap_rad(2 * (wanted_rad - near_rad)) / 2


def leaning(context: Context, pose: Pose, angle_rad: float) -> Pose:
    """With the wrist nearer to the arm's base, which reaches further."""
    outwards_m = pose.position_m - context.profile.cell.base_pose.position_m
    axis = unit(np.cross(outwards_m, [0, 0, 1]))
    return Pose(pose.position_m, Rotation.from_rotvec(angle_rad * axis).as_matrix() @ pose.rotation)


def rise(context: Context, *, onward: bool = False) -> Wait[None]:
    tool, height_m = context.bound_for, safe_height_m(context)
    if tool.position_m[2] < height_m - 0.002:
        yield from reach(context, at_height(tool, height_m), onward=onward)


def go_home(context: Context) -> Wait[None]:
    """Where the arm hides nothing from the camera."""
    yield from rise(context, onward=True)
    home_rad = context.profile.arm.per_joint("home_rad")
    yield from context.do(MovePlanned(positions_rad=home_rad, seed=context.retries))


def first_feasible(context: Context, routes: Iterable[Route], gap_m: float = -1.0) -> Wait[Route]:
    """The first that the twin would not refuse. If there is none, the first one's fault."""
    refusals = []
    for route in routes:
        if not (refusal := (yield from context.rehearse(route, gap_m))):
            return route
        refusals.append(refusal)
    others = f"; {len(refusals) - 1} others were refused too" if refusals[1:] else ""
    raise FaultError(refusals[0].code, refusals[0].message + others)


def follow(
    context: Context, route: Route, speed: float = 1.0, *, onward: bool = False, gap_m: float = -1.0
) -> Wait[None]:
    """With its corners rounded. The fingers go to `gap_m` on the way, unless that is negative."""
    for count, pose in enumerate(route, 1):
        tool, blend_m = context.bound_for, BLEND_M * (onward or count < len(route))
        apart = [*(pose.position_m - tool.position_m), *(pose.rotation - tool.rotation).flat]
        if np.abs(apart).max() <= 0.001 and gap_m < 0:
            continue
        if isinstance(pose, Around):
            yield from travel(context, pose, speed=speed, blend_m=blend_m, gap_m=gap_m)
        else:
            yield from context.do(MoveTool(pose, speed, blend_m=blend_m, gap_m=gap_m))
        gap_m = -1.0
    if not onward:
        yield from context.settle()


def travel(
    context: Context,
    *goals: Pose,
    speed: float = 1.0,
    blend_m: float = 0.0,
    gap_m: float = -1.0,
    max_tilt_rad: float = math.inf,
) -> Wait[None]:
    """To any one of the goals, around whatever is in the way."""
    move = MovePlanned(goals, speed=speed, max_tilt_rad=max_tilt_rad, seed=context.retries)
    yield from context.do(replace(move, blend_m=blend_m, gap_m=gap_m))


def reach(context: Context, goal: Pose, speed: float = 1.0, *, onward: bool = False) -> Wait[None]:
    """In a straight line, leaning the tool if the goal is too far for it upright."""
    try:
        return (yield from context.do(MoveTool(goal, speed, blend_m=BLEND_M * onward)))
    except FaultError as error:
        if error.fault.code is not FaultCode.UNREACHABLE:
            raise
    leaned = ([leaning(context, goal, angle_rad)] for angle_rad in LEANS_RAD)
    yield from follow(context, (yield from first_feasible(context, leaned)), speed)


def unless(context: Context, going: Wait[None], until: Callable[[], bool]) -> Wait[bool]:
    """Halts as soon as the condition holds. False if the motion ends first."""
    for _ in going:
        if until():
            yield from context.do(Halt())
            return True
        yield
    return until()


def creep(context: Context, move: MoveTool, until: Callable[[], bool]) -> Wait[bool]:
    return unless(context, context.do(move), until)
