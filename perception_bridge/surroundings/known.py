"""Which points belong to something that is accounted for."""

from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from hardware_profiles.shapes.primitives import solid_points_m
from twinloop_types.entities import Entity, Sighting
from twinloop_types.geometry import Array, Mask
from twinloop_types.shapes import Shape


def in_box(box: Sighting, points_m: Array, margin_m: float = 0.0) -> Mask:
    return (np.abs(box.pose.inverse().apply(points_m)) - box.size_m / 2).max(axis=-1) < margin_m


def in_entity(entity: Entity, points_m: Array, margin_m: float) -> Mask:
    low_m, high_m, pieces = _pieces(entity.shape)
    local_m = entity.placed.inverse().apply(points_m)
    near = np.maximum(low_m - local_m, local_m - high_m).max(axis=1) < margin_m
    local_m = np.c_[local_m[near], np.ones(near.sum())]
    near[near] = np.any([(local_m @ planes.T).max(axis=1) < margin_m for planes in pieces], axis=0)
    return near


@lru_cache(maxsize=256)
def _pieces(shape: Shape) -> tuple[Array, Array, list[Array]]:
    """Its least and greatest corners, and the planes of each of its solids."""
    corners_m = [solid_points_m(each) for each in shape.solids]
    hulls = (ConvexHull(each, qhull_options="QJ") for each in corners_m)
    planes = [np.unique(each.equations.round(5), axis=0) for each in hulls]
    return np.vstack(corners_m).min(axis=0), np.vstack(corners_m).max(axis=0), planes
