"""What perception reports. Everything is in the arm's base frame."""

from dataclasses import dataclass
from enum import StrEnum

from twinloop_types.geometry import Array, Mask


@dataclass(frozen=True, eq=False)
class RopeEstimate:
    stamp_s: float
    """The image was taken no earlier than this, by the cell's clock."""
    points_m: Array
    """The ordered centreline, evenly spaced. Empty when the image shows no rope."""
    visible: Mask
    """False where a point only bridges a hidden stretch."""
    diameter_m: float
    registered: bool
    """Whether the camera's pose has been corrected against the table and the fixture."""

    @property
    def found(self) -> bool:
        return len(self.points_m) > 0


class Purchase(StrEnum):
    NONE = "none"
    HELD = "held"
    SLIPPING = "slipping"
    LOST = "lost"


@dataclass(frozen=True)
class ContactEstimate:
    stamp_s: float
    """When the sensor that has been silent longest was last heard."""
    purchase: Purchase
    normal_n: float
    """The mean of the two pads. NaN if no sensor measures it."""
    shear_n: float
    """The pull on what is held. NaN if no sensor measures it."""
    wrist_load_n: float
    """The wrist force, less the tool's weight and the sensor's offset. NaN if it is silent."""
    contact: bool = False
    """The fingers or the tool touch something."""
    source: str = "taxels"
    """The best sensor that the profile has: taxels, gel, wrist or fingers."""
