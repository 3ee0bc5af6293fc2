"""Fixtures made of wire, which are as thin and as raised as a rope."""

from functools import lru_cache

import numpy as np

from hardware_profiles.shapes.visible import surface_of
from twinloop_types.geometry import Array
from twinloop_types.shapes import Shape

_SPACING_M, _MOST_POINTS = 0.0012, 8000


@lru_cache(maxsize=64)
def wire_points_m(shape: Shape) -> Array:
    """All over its surface; none for one so large that it is not wire."""
    surface, random = surface_of(shape), np.random.default_rng(0)
    corners_m = surface.vertices_m[surface.faces]
    sides_m = corners_m[:, 1:] - corners_m[:, :1]
    areas_m2 = np.linalg.norm(np.cross(sides_m[:, 0], sides_m[:, 1]), axis=1) / 2
    if not 0 < (count := int(areas_m2.sum() / _SPACING_M**2)) < _MOST_POINTS:
        return np.empty((0, 3))
    faces = random.choice(len(areas_m2), count, p=areas_m2 / areas_m2.sum())
    return np.einsum("ij,ijk->ik", random.dirichlet(np.ones(3), count), corners_m[faces])
