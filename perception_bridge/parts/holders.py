"""What stands around a part limits its pose, since two solids cannot be in one place.

A part that is sunk in a nest shows little of its outline, and this is then most of what is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perception_bridge.parts.fitting import Matches
from perception_bridge.parts.model import Model
from twinloop_types.geometry import Pose

_POINTS = 400
_NEAR_M = 0.006
_SIGMA_M, _OVERLAP_M = 0.0003, 0.0005
_FACING = -0.5
_DEEP_M, _MOST_INSIDE = 0.0015, 0.04


@dataclass(frozen=True, eq=False)
class Holder:
    model: Model
    pose: Pose
    within_m: float
    """How far off its surface may be: infinitely, if that is only a bound on the thing."""


def walls(model: Model, holders: Sequence[Holder], pose: Pose) -> Matches:
    """Where it faces a holder closely, how far it must move to be clear; mostly less than 0."""
    points_m, normals = (each[:_POINTS] for each in model.samples)
    points_m, normals = pose.apply(points_m), normals @ pose.rotation.T
    found = Matches(np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0))
    for holder in holders:
        theirs = holder.model
        apart_m = np.linalg.norm(holder.pose.position_m - pose.position_m)
        if holder.within_m > _NEAR_M or apart_m > theirs.radius_m + model.radius_m:
            continue
        local_m = holder.pose.inverse().apply(points_m)
        gaps_m, at = theirs.tree.query(local_m, distance_upper_bound=_NEAR_M)
        wall_m, outwards = (each.take(at, axis=0, mode="clip") for each in theirs.samples)
        clear_m, outwards = np.vecdot(local_m - wall_m, outwards), outwards @ holder.pose.rotation.T
        # A point that is past a wall's edge is not limited by it.
        over = gaps_m**2 - clear_m**2 < theirs.spacing_m**2
        on = over & (np.vecdot(normals, outwards) < _FACING)
        errors_m = -clear_m[on] - _OVERLAP_M - holder.within_m
        found += Matches(points_m[on], outwards[on], errors_m, np.full(on.sum(), _SIGMA_M))
    return found


def intrudes(model: Model, holders: Sequence[Holder], pose: Pose) -> bool:
    """Whether more of it is inside a holder than their errors can explain."""
    points_m = pose.apply(model.samples[0][:_POINTS])
    for holder in (each for each in holders if each.within_m <= _NEAR_M):
        local_m, theirs = holder.pose.inverse().apply(points_m), holder.model
        gaps_m, at = theirs.tree.query(local_m, distance_upper_bound=2 * _NEAR_M)
        wall_m, outwards = (each.take(at, axis=0, mode="clip") for each in theirs.samples)
        depths_m = np.vecdot(wall_m - local_m, outwards)
        inside = depths_m > np.maximum(0.7 * gaps_m, _DEEP_M + holder.within_m)
        if inside.mean() > _MOST_INSIDE:
            return True
    return False
