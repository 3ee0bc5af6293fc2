"""The shape of a rigid thing, in its own frame."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import IDENTITY, Array, Pose, heading_rad

_AS_UPRIGHT = 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Solid:
    """One convex piece of a collision model."""

    kind: Literal["box", "cylinder", "capsule", "convex"]
    size_m: Array = field(default_factory=lambda: np.zeros(3))
    """As in MuJoCo: a box's half sides; a cylinder's radius and half height; a capsule's radius."""
    pose: Pose = IDENTITY
    """Of a box's or a cylinder's centre."""
    points_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """A capsule's two ends, or the corners of a convex piece."""
    mass_share: float = 1.0
    """Of the entity's mass. A shape's shares add up to 1."""


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles, anticlockwise as seen from outside."""

    vertices_m: Array
    faces: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The rigid motions after which a shape looks the same."""

    turns: tuple[Pose, ...] = (IDENTITY,)
    """The identity is first. If a shape at `pose` is moved to `pose @ turn`, nothing changes."""
    axis: Pose | None = None
    """If the shape is also the same after any turn about a line: a frame whose z is that line."""

    def alike(self, pose: Pose, wanted: Pose) -> list[Pose]:
        """The poses that look like `pose`. About an axis, each is turned least from `wanted`."""
        poses = [pose @ turn for turn in self.turns]
        if axis := self.axis:
            return [_spun(each @ axis, wanted @ axis) @ axis.inverse() for each in poses]
        return poses

    def nearest(self, pose: Pose, wanted: Pose) -> Pose:
        """Of the poses that look like `pose`, the one that is turned least from `wanted`."""
        alike = self.alike(pose, wanted)
        return max(alike, key=lambda each: float(np.vdot(each.rotation, wanted.rotation)))

    def nearest_to_point(self, pose: Pose, point_m: Array) -> Pose:
        """Of the most upright poses that look like `pose`, the one whose origin is nearest."""
        alike = [pose @ turn for turn in self.turns]
        if axis := self.axis:
            alike = [_aimed(each, axis, point_m) for each in alike]
        most_up = max(each.rotation[2, 2] for each in alike)
        upright = [each for each in alike if each.rotation[2, 2] > most_up - _AS_UPRIGHT]
        return min(upright, key=lambda each: math.dist(each.position_m, point_m))


def _aimed(pose: Pose, axis: Pose, point_m: Array) -> Pose:
    """Spun to bring its z up; or, if that is the axis, to bring its origin towards the point."""
    frame = pose @ axis
    own, wanted = axis.rotation[2], frame.rotation[2]
    if abs(own[2]) > 1 - _AS_UPRIGHT:
        own, wanted = axis.inverse().position_m, frame.inverse().apply(point_m)
    spin_rad = heading_rad(wanted) - heading_rad(own)
    return frame @ Pose.from_rpy((0, 0, 0), (0, 0, spin_rad)) @ axis.inverse()


def _spun(pose: Pose, wanted: Pose) -> Pose:
    """About its own z, to lie as nearly as it can like `wanted`."""
    (xx, xy), (yx, yy) = (pose.rotation.T @ wanted.rotation)[:2, :2]
    return pose @ Pose.from_rpy((0, 0, 0), (0, 0, np.arctan2(yx - xy, xx + yy)))


class Fidelity(NamedTuple):
    """How far a collision model departs from its mesh, at worst."""

    excess_m: float = 0.0
    shortfall_m: float = 0.0


@dataclass(frozen=True, eq=False)
class Shape:
    solids: tuple[Solid, ...]
    """What touches."""
    surface: Surface | None = None
    """What cameras see and pages draw. Without one, they see the solids."""
    symmetry: Symmetry = Symmetry()
    """The turns that count as no angle. A scan's fit only roughly."""
    exact: Symmetry = Symmetry()
    """Those of them that may also move its origin, since no camera could tell that they had."""
    fidelity: Fidelity = field(default_factory=Fidelity)
    repairs: tuple[str, ...] = ()
    """What was done to a faulty mesh, for its owner to read."""
