"""What stands on the table besides the eyelet, in the cell's frame."""

from dataclasses import dataclass
from enum import StrEnum

from twinloop_types.geometry import Array, Pose


@dataclass(frozen=True, eq=False)
class Layout:
    """The fixtures that are in use."""

    clips: tuple[Pose, ...] = ()
    """In the order of routing: on the table, x along the rope, z up."""
    anchor_m: Array | None = None


class Shape(StrEnum):
    BOX = "box"
    CUP = "cup"


@dataclass(frozen=True, eq=False)
class Item:
    """Something loose."""

    shape: Shape
    pose: Pose
    """Of its middle. While it stands, z is up."""
    size_m: Array
    """Along its own axes. A cup's first two are its diameter."""
