"""Lays a held part in a container, wherever its floor is free."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hardware_profiles.containers import floor_m, over
from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import Hold
from skill_executor.parts.heaps import standing
from skill_executor.parts.placing import bring, tool_for
from skill_executor.parts.site import site_of
from skill_executor.parts.touch import height_doubt_m, hover, leave
from skill_executor.steps.feeling import UP
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, yaw_rotation

_GRID_M, _ON_FLOOR_M = 0.01, 0.003
_FINGER_M, _SPARE_M = 0.03, 0.015
"""Beside an open pad; and around all of it, for the camera to see past a wall and for errors."""
_SPOTS, _DROP_M = 3, 0.002


def free_spots_m(context: Context, name: str, container: str, radius_m: float) -> Array:
    """On its floor, with this much room around. The first leave the most for later parts."""
    if not (holder := standing(context, container)).pose:
        raise FaultError(
            FaultCode.OBJECT_NOT_SEEN, f"the {container} has not been seen or declared"
        )
    corners_m = surface_of(holder.shape).vertices_m
    xs_m, ys_m, _ = map(np.arange, corners_m.min(axis=0), corners_m.max(axis=0), [_GRID_M] * 3)
    grid_m = np.reshape(np.meshgrid(xs_m, ys_m, [floor_m(holder.shape)]), (3, -1)).T
    spots_m = holder.placed.apply(grid_m)
    spots_m = spots_m[over(holder, spots_m, -radius_m)]
    others = site_of(context, name).others
    taken_m = np.vstack([each.placed.apply(samples_of(each.shape).points_m) for each in others])
    taken_m = taken_m[taken_m[:, 2] > holder.placed.apply(grid_m[0])[2] + _ON_FLOOR_M]
    rooms_m = KDTree(taken_m[:, :2]).query(spots_m[:, :2])[0] - radius_m
    # If none has room to spare, the roomiest will do.
    order = np.argsort(-rooms_m.clip(max=_SPARE_M), kind="stable")
    return spots_m[order[rooms_m[order] > 0]]


def put_into(context: Context, hold: Hold, container: str) -> Wait[None]:
    """With the hand upright, from just above the floor. A part that is askew then settles."""
    name, tool = hold.name, context.twin.cell_from_tool
    upright = Rotation.align_vectors([0, 0, -1], tool.rotation[:, 2])[0].as_matrix()
    rotation = upright @ tool.rotation @ hold.tool_from_part.rotation
    points_m = surface_of(context.entities[name].shape).vertices_m @ rotation.T
    foot_m = np.append((points_m.min(axis=0) + points_m.max(axis=0))[:2] / 2, points_m[:, 2].min())
    hand = Pose(-foot_m, rotation) @ hold.tool_from_part.inverse()
    reach_m = (hold.grasp.opening_m / 2 + _FINGER_M) * hand.rotation[:, 0]
    outline_m = np.vstack([points_m - foot_m, hand.position_m + reach_m, hand.position_m - reach_m])
    radius_m = float(np.linalg.norm(outline_m[:, :2], axis=1).max())
    if not len(spots_m := free_spots_m(context, name, container, radius_m)):
        message = f"the {container} has no free place {2e3 * radius_m:.0f} mm across for the {name}"
        raise FaultError(FaultCode.PRECONDITION_UNMET, message)
    goals = [
        Pose(spot_m - turn @ foot_m, turn @ rotation)
        for spot_m in spots_m[:: len(spots_m) // _SPOTS + 1]
        for turn in map(yaw_rotation, (0.0, np.pi / 2, -np.pi / 2))
    ]
    goal = yield from bring(context, name, goals, blind=True)
    over_floor = goal.shifted((height_doubt_m(context) + _DROP_M) * UP)
    yield from hover(context, name, tool_for(context, name, over_floor))
    yield from leave(context)
