"""Shapes made of a few primitives."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.shapes import Shape, Solid

Point = tuple[float, float, float]

_RING_SIDES = 16
_STAVES = 20
_WALL_M = 0.003


def box(size_m: Array) -> Shape:
    """About its centre."""
    return Shape((Solid(kind="box", size_m=size_m / 2),))


def wires(radius_m: float, lines_m: Iterable[tuple[Point, Point]]) -> Shape:
    """For a fixture, which has no mass to share out."""
    size_m = np.array([radius_m, 0, 0])
    return Shape(
        tuple(Solid(kind="capsule", size_m=size_m, points_m=np.array(each)) for each in lines_m)
    )


def ring_on_post(bore_radius_m: float, wire_m: float, height_m: float) -> Shape:
    """About the bore's centre, with x through it. Its sides touch the bore from outside."""
    corner_m = (bore_radius_m + wire_m) / np.cos(np.pi / _RING_SIDES)
    angles_rad = np.linspace(0, 2 * np.pi, _RING_SIDES + 1)
    corners_m = [(0.0, corner_m * np.sin(a), -corner_m * np.cos(a)) for a in angles_rad]
    return wires(wire_m, [*pairwise(corners_m), (corners_m[0], (0, 0, -height_m))])


def open_cylinder(size_m: Array) -> Shape:
    """A floor and a thin wall, about their middle. Its first two sizes are its diameter."""
    radius_m, _, half_height_m = size_m / 2
    floor = Solid(
        kind="cylinder",
        size_m=np.array([radius_m, _WALL_M / 2, 0]),
        pose=IDENTITY.shifted(np.array([0, 0, _WALL_M / 2 - half_height_m])),
        mass_share=0.25,
    )
    halves_m = [_WALL_M / 2, radius_m * np.tan(np.pi / _STAVES), half_height_m - _WALL_M / 2]
    outwards = IDENTITY.shifted(np.array([radius_m - _WALL_M / 2, 0, _WALL_M / 2]))
    staves = (
        Solid(
            kind="box",
            size_m=np.array(halves_m),
            pose=Pose.from_rpy((0, 0, 0), (0, 0, angle_rad)) @ outwards,
            mass_share=0.75 / _STAVES,
        )
        for angle_rad in np.arange(_STAVES) * 2 * np.pi / _STAVES
    )
    return Shape((floor, *staves))
