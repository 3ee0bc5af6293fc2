"""Lays a held part in a container, wherever its floor is free."""

from collections.abc import Sequence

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
from twinloop_types.entities import Entity
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, yaw_rotation

_GRID_M, _ON_FLOOR_M = 0.01, 0.003
_FINGER_M = 0.02
"""Beyond an open pad."""
_ROOM_M = (0.013, 0.025)
"""Around the part and the fingers: the least, and enough for a camera to see past a wall."""
_TURNS_RAD = (0.0, np.pi / 2, -np.pi / 2)
_TRIES, _DROP_M = 6, 0.002


def free_places(container: Entity, others: Sequence[Entity], footprint_m: Array) -> list[Pose]:
    """On its floor, for points about the origin. The first leave the most room for later parts."""
    corners_m = surface_of(container.shape).vertices_m
    xs_m, ys_m, _ = map(np.arange, corners_m.min(axis=0), corners_m.max(axis=0), [_GRID_M] * 3)
    grid_m = np.reshape(np.meshgrid(xs_m, ys_m, [floor_m(container.shape)]), (3, -1)).T
    spots_m = container.placed.apply(grid_m)
    taken_m = np.vstack(
        [e.placed.apply(samples_of(e.shape).points_m) for e in (container, *others)]
    )
    tree = KDTree(taken_m[taken_m[:, 2] > spots_m[:, 2].max() + _ON_FLOOR_M, :2])
    turns = np.array([yaw_rotation(each) for each in _TURNS_RAD])
    points_m = spots_m[:, None, None] + footprint_m @ turns.mT
    rooms_m = tree.query(points_m[..., :2], distance_upper_bound=_ROOM_M[1])[0].clip(max=_ROOM_M[1])
    rooms_m = (rooms_m * over(container, points_m)).min(axis=2).ravel()
    best = np.argsort(-rooms_m, kind="stable")[: (rooms_m > _ROOM_M[0]).sum()]
    return [Pose(spots_m[at // len(turns)], turns[at % len(turns)]) for at in best]


def put_into(context: Context, hold: Hold, container: str) -> Wait[None]:
    """With the hand upright, from just above the floor. A part that is askew then settles."""
    name, tool = hold.name, context.twin.cell_from_tool
    upright = Rotation.align_vectors([0, 0, -1], tool.rotation[:, 2])[0].as_matrix()
    rotation = upright @ tool.rotation @ hold.tool_from_part.rotation
    points_m = surface_of(context.entities[name].shape).vertices_m @ rotation.T
    foot_m = np.append((points_m.min(axis=0) + points_m.max(axis=0))[:2] / 2, points_m[:, 2].min())
    part = Pose(-foot_m, rotation)
    across_m = np.linspace(-1, 1, 7)[:, None] * [hold.grasp.opening_m / 2 + _FINGER_M, 0, 0]
    fingers_m = (part @ hold.tool_from_part.inverse()).apply(across_m)
    samples_m = samples_of(context.entities[name].shape).points_m
    own_m = part.apply(samples_m[:: len(samples_m) // 40])
    if not (holder := standing(context, container)).pose:
        message = f"the {container} has not been seen or declared"
        raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)
    others = [each for each in site_of(context, name).others if each.name != container]
    if not (places := free_places(holder, others, np.vstack([own_m, fingers_m]))):
        message = f"the {container} has no free place for the {name} and the fingers"
        raise FaultError(FaultCode.PRECONDITION_UNMET, message)
    goals = [each @ part for each in places[:: len(places) // _TRIES + 1]]
    goal = yield from bring(context, name, goals, blind=True)
    over_floor = goal.shifted((height_doubt_m(context) + _DROP_M) * UP)
    yield from hover(context, name, tool_for(context, name, over_floor))
    yield from leave(context)
