"""Where to hold the tool so that a camera which the arm carries sees something."""

from collections.abc import Iterator

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import beliefs, held
from skill_executor.steps.travel import pointing_down, travel
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MAX_ROUTE

_FURTHER_M = (0.0, 0.03, 0.07, 0.12, 0.18, 0.25, 0.35)
_MARGIN_M = 0.012
"""Around what is to be seen, for the errors of its place and of the camera's."""
_LEAST_DOWNWARD = 0.3
_MOST_POSES = 3


def viewpoints(
    context: Context, camera: str, points_m: Array, heading_rad: float, clear_m: float
) -> Iterator[Pose]:
    """Poses of the tool, pointing down, from which all the points are in the image; nearest first.

    The fingertips, and what they hold, stay `clear_m` or more above the highest point.
    """
    declared, twin = context.profile.camera_named(camera), context.twin
    tool_from_camera = context.kinematics.forward(twin.measured_rad).inverse() @ (
        context.links.cell_from_camera(declared, twin.measured_rad)
    )
    axis, eye_m = tool_from_camera.rotation[:, 2], tool_from_camera.position_m
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    middle_m = (low_m + high_m) / 2
    around_m = np.vstack([points_m + _MARGIN_M * way for way in (*np.eye(3)[:2], *-np.eye(3)[:2])])
    down = pointing_down(np.zeros(3), heading_rad).rotation
    for further_m in _FURTHER_M if axis[2] > _LEAST_DOWNWARD else ():
        below_m = high_m[2] - middle_m[2] + clear_m + _hanging_m(context) + further_m
        # Straight under the tool, the arm's own errors are the same as when it reaches for it.
        for aim_m in (np.array([0, 0, below_m]), eye_m + axis * (below_m - eye_m[2]) / axis[2]):
            tool = Pose(middle_m - down @ aim_m, down)
            optical_m = (tool @ tool_from_camera).inverse().apply(around_m)
            if declared.intrinsics.share_in_view(optical_m) == 1:
                yield tool
                break


def look_from(
    context: Context, camera: str, points_m: Array, headings_rad: list[float], clear_m: float
) -> Wait[None]:
    """Goes to a viewpoint, at the first of the headings if it can."""
    poses = [
        tool
        for heading_rad in headings_rad
        for tool in [*viewpoints(context, camera, points_m, heading_rad, clear_m)][:_MOST_POSES]
    ]
    if not poses:
        message = f"with the tool pointing down, the {camera} camera cannot take it all in"
        raise FaultError(FaultCode.UNREACHABLE, message)
    yield from travel(context, *poses[:MAX_ROUTE])


def _hanging_m(context: Context) -> float:
    if not ((hold := beliefs(context).hold) and held(context, hold.name)):
        return 0.0
    points_m = samples_of(context.entities[hold.name].shape).points_m
    return max(float(hold.tool_from_part.apply(points_m)[:, 2].max()), 0.0)
