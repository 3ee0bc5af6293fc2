"""Getting the tool somewhere, by another way if the twin refuses the straight one."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from skill_executor.context import Context, Wait
from twinloop_types.entities import OBSTACLE
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, wrap_rad, yaw_rotation
from twinloop_types.motion import Halt, MoveJoints, MoveTool

_HEADROOM_M = 0.025
_PASSED_OVER_M = (0.05, 0.2)
"""The heights that are cleared always, and if a fixture has them. The twin guards taller ones."""
_DETOURS_M = (0.0, 0.08, 0.2)
"""Above the safe height, or the higher end of the motion."""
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


def rise(context: Context) -> Wait[None]:
    tool, height_m = context.twin.cell_from_tool, safe_height_m(context)
    if tool.position_m[2] < height_m - 0.002:
        yield from reach(context, at_height(tool, height_m))


def go_home(context: Context) -> Wait[None]:
    """Where the arm hides nothing from the camera."""
    yield from rise(context)
    home = MoveJoints(context.profile.arm.per_joint("home_rad"))
    for higher_m in _DETOURS_M[1:]:
        try:
            return (yield from context.do(home))
        except FaultError as error:
            if error.fault.code is not FaultCode.WOULD_COLLIDE:
                raise
        yield from context.do(
            MoveTool(context.twin.cell_from_tool.shifted(higher_m * np.eye(3)[2]))
        )
    yield from context.do(home)


def first_feasible(context: Context, routes: Iterable[Route]) -> Wait[Route]:
    """The first that the twin would not refuse. If there is none, the first one's fault."""
    refusals = []
    for route in routes:
        if not (refusal := (yield from context.rehearse(route))):
            return route
        refusals.append(refusal)
    others = f"; {len(refusals) - 1} other ways were refused too" if refusals[1:] else ""
    raise FaultError(refusals[0].code, refusals[0].message + others)


def ways_to(context: Context, goal: Pose) -> list[Route]:
    """Straight, and then up, across and down, ever higher."""
    tool = context.twin.cell_from_tool
    top_m = max(safe_height_m(context), tool.position_m[2], goal.position_m[2])
    heights_m = [top_m + higher_m for higher_m in _DETOURS_M]
    return [[goal], *([at_height(tool, each), at_height(goal, each), goal] for each in heights_m)]


def follow(context: Context, route: Route, speed: float = 1.0) -> Wait[None]:
    for pose in route:
        tool = context.twin.cell_from_tool
        apart = np.abs(
            [*(pose.position_m - tool.position_m), *(pose.rotation - tool.rotation).flat]
        )
        if apart.max() > 0.001:
            yield from context.do(MoveTool(pose, speed))


def travel(context: Context, goal: Pose, speed: float = 1.0) -> Wait[None]:
    try:
        return (yield from context.do(MoveTool(goal, speed)))
    except FaultError as error:
        if error.fault.code not in FORESEEN - {FaultCode.WOULD_OVERLOAD}:
            raise
    yield from follow(context, (yield from first_feasible(context, ways_to(context, goal))), speed)


def reach(context: Context, goal: Pose, speed: float = 1.0) -> Wait[None]:
    """In a straight line, leaning the tool if the goal is too far for it upright."""
    try:
        return (yield from context.do(MoveTool(goal, speed)))
    except FaultError as error:
        if error.fault.code is not FaultCode.UNREACHABLE:
            raise
    leaned = ([leaning(context, goal, angle_rad)] for angle_rad in LEANS_RAD)
    yield from follow(context, (yield from first_feasible(context, leaned)), speed)


def creep(context: Context, move: MoveTool, until: Callable[[], bool]) -> Wait[bool]:
    """Halts as soon as the condition holds. False if the move ends first."""
    for _ in context.do(move):
        if until():
            yield from context.do(Halt())
            return True
        yield
    return until()
