"""Trays and bins: what lies over one, where its floor is, and which of its parts are alike."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from hardware_profiles.shapes.surfaces import Samples
from hardware_profiles.shapes.visible import surface_of
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Mask
from twinloop_types.shapes import Shape


def over(container: Entity, points_m: Array, margin_m: float = 0.0) -> Mask:
    """Within its convex outline, seen along its z."""
    lines, flat_m = _outline(container.shape), container.placed.inverse().apply(points_m)[..., :2]
    return (flat_m @ lines[:, :2].T + lines[:, 2]).max(axis=-1) < margin_m


def lies_in(part: Entity, container: Entity) -> bool:
    """By its middle. It may lie on others, and so over the rim."""
    return bool(over(container, part.placed.apply(surface_of(part.shape).vertices_m.mean(axis=0))))


@lru_cache(maxsize=64)
def floor_m(shape: Shape) -> float:
    """In its own frame: the height of most of what faces up in its middle, or else of its foot."""
    surface = surface_of(shape)
    samples, low_m, high_m = (
        Samples(surface, 4000),
        *(e(surface.vertices_m, 0) for e in (np.min, np.max)),
    )
    inner = (np.abs(samples.points_m - (low_m + high_m) / 2) < (high_m - low_m) / 4)[:, :2].all(
        axis=1
    )
    heights_m = samples.points_m[inner & (samples.normals[:, 2] > 0.9), 2]
    return float(np.median(heights_m) if len(heights_m) else low_m[2])


def of_one_shape(entities: Iterable[Entity]) -> list[list[Entity]]:
    """In groups that no camera can tell apart."""
    groups: dict[bytes, list[Entity]] = {}
    for each in entities:
        groups.setdefault(surface_of(each.shape).vertices_m.tobytes(), []).append(each)
    return [*groups.values()]


@lru_cache(maxsize=64)
def _outline(shape: Shape) -> Array:
    return ConvexHull(surface_of(shape).vertices_m[:, :2]).equations
