"""Boxes and cylinders, each about its centre."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hardware_profiles.primitives import box
from hardware_profiles.shapes.hulls import hull_surface
from hardware_profiles.shapes.symmetry import find_symmetries
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.shapes import Shape, Solid, Symmetry

_SIDES = 64


def box_shape(size_m: Sequence[float] | Array) -> Shape:
    return _box_shape(tuple(map(float, size_m)))


@lru_cache(maxsize=128)  # Its symmetries take a while to find, and a pack is loaded for each trial.
def _box_shape(size_m: tuple[float, ...]) -> Shape:
    (solid,) = box(np.array(size_m)).solids
    surface = hull_surface(solid_points_m(solid))
    return Shape((solid,), surface, *find_symmetries(surface))


def cylinder_shape(diameter_m: float, height_m: float) -> Shape:
    solid = Solid(kind="cylinder", size_m=np.array([diameter_m / 2, height_m / 2, 0.0]))
    symmetry = Symmetry((IDENTITY, Pose.from_rpy((0, 0, 0), (np.pi, 0, 0))), IDENTITY)
    return Shape((solid,), hull_surface(solid_points_m(solid)), symmetry, symmetry)


def solid_points_m(solid: Solid) -> Array:
    """In the shape's frame: points whose hull is the solid, or very nearly."""
    corners = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
    if solid.kind == "box":
        return solid.pose.apply(corners * solid.size_m)
    if solid.kind == "cylinder":
        around = np.arange(_SIDES) * 2 * np.pi / _SIDES
        rims = [[np.cos(each), np.sin(each), end] for end in (-1, 1) for each in around]
        return solid.pose.apply(np.array(rims) * solid.size_m[[0, 0, 1]])
    if solid.kind == "capsule":
        ways = np.array([each for each in itertools.product((-1, 0, 1), repeat=3) if any(each)])
        ball_m = solid.size_m[0] * ways / np.linalg.norm(ways, axis=1, keepdims=True)
        return (solid.points_m[:, None] + ball_m).reshape(-1, 3)
    return solid.points_m
