"""Triangles for any shape, including one that is declared only as solids."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from hardware_profiles.shapes.hulls import hull_surface
from hardware_profiles.shapes.primitives import solid_points_m
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.shapes import Shape, Solid, Surface

_SIDES, _RINGS = 24, 5


@lru_cache(maxsize=256)
def surface_of(shape: Shape) -> Surface:
    """What a camera sees of it. Where solids overlap, their inner faces remain."""
    return shape.surface or joined(map(solid_surface, shape.solids))


def solid_surface(solid: Solid) -> Surface:
    return hull_surface(_capsule_m(solid) if solid.kind == "capsule" else solid_points_m(solid))


def placed(surface: Surface, pose: Pose) -> Surface:
    return Surface(pose.apply(surface.vertices_m), surface.faces)


def joined(surfaces: Iterable[Surface]) -> Surface:
    vertices_m, faces, count = [], [], 0
    for surface in surfaces:
        vertices_m.append(surface.vertices_m)
        faces.append(surface.faces + count)
        count += len(surface.vertices_m)
    return Surface(np.vstack(vertices_m), np.vstack(faces))


def _capsule_m(solid: Solid) -> Array:
    """The corners lie a little outside it, so that the facets are on it on average."""
    start_m, end_m = solid.points_m
    along = unit(end_m - start_m) if (start_m != end_m).any() else np.eye(3)[2]
    across = unit(np.cross(along, np.eye(3)[np.abs(along).argmin()]))
    step_rad = 2 * np.pi / _SIDES
    axes_m = np.array([across, np.cross(along, across), along]) * solid.size_m[0]
    up, around = np.meshgrid(np.arange(_RINGS) * np.pi / 2 / _RINGS, np.arange(_SIDES) * step_rad)
    cap = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1)
    cap = np.vstack([cap.reshape(-1, 3), [0, 0, 1]]) * np.sqrt(step_rad / np.sin(step_rad))
    return np.vstack([start_m + (cap * [1, 1, -1]) @ axes_m, end_m + cap @ axes_m])
