"""The named things that stand in a cell. Poses are in the cell's frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Shape

TOOL, TABLE, ROBOT, ROPE, ANCHOR = "tool", "table", "robot", "rope", "anchor"
"""Names that mean the same in every cell."""

Poses: TypeAlias = Mapping[str, Pose]
"""By entity."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PrintedMarker:
    dictionary: str
    id: int
    size_m: float
    pose: Pose
    """Of its centre on its entity: x to its right, y to its top, z out of its face."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Entity:
    """A rigid thing: a loose part, or a fixture."""

    name: str
    shape: Shape
    pose: Pose | None = None
    """None while it is not known, or the entity is put away."""
    fixed: bool = False
    mass_kg: float = 0.0
    friction: float | None = None
    """If given, it holds against anything but the table and the pads, which bring their own."""
    rgb: tuple[float, float, float] = (0.55, 0.56, 0.6)
    frames: Mapping[str, Pose] = field(default_factory=dict)
    """In its own frame."""
    markers: tuple[PrintedMarker, ...] = ()
    told_within: tuple[float, float] = (0.002, 0.02)
    """How far a pose that a person declares may be off, in metres and radians."""
    kind: str = ""
    size_m: Array = field(default_factory=lambda: np.zeros(3))
    """With `kind`, which one of a family it is, such as a box with these sides."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting:
    """Something rigid, as a camera has seen it."""

    name: str
    """The entity's; or its kind, from an observer that looks for any of a family."""
    pose: Pose
    size_m: Array = field(default_factory=lambda: np.zeros(3))
    sigma_m: float = np.nan
    sigma_rad: float = np.nan
    """Standard deviations along the worst axis, the camera's own error included."""
