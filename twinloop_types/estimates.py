"""What perception reports. Everything is in the arm's base frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from twinloop_types.entities import Poses, Sighting
from twinloop_types.faults import Fault
from twinloop_types.geometry import Array, Mask

PARTS = "parts"
"""The observer that finds entities by their shapes."""
SURROUNDINGS = "surroundings"
"""The observer that finds what nobody declared, as upright boxes."""
REGION_95_SIGMAS = 2.45
"""A normal error in the two directions across a rope stays within this 95% of the time."""
POSITION_95_SIGMAS = 2.8
"""And one in three directions, as of a sighting's position or its turn, within this."""


@dataclass(frozen=True)
class RopeSize:
    """What is known of the material, apart from where it lies."""

    length_m: float = math.nan
    length_sigma_m: float = math.nan
    diameter_m: float = math.nan
    diameter_sigma_m: float = math.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class RopeEstimate:
    stamp_s: float
    """The image was taken no earlier than this, by the cell's clock."""
    points_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """The whole centreline, evenly spaced, and always from the same end. Empty when it is lost."""
    visible: Mask = field(default_factory=lambda: np.empty(0, bool))
    """False where a point is predicted and not seen."""
    sigma_m: Array = field(default_factory=lambda: np.empty(0))
    """How far the true centreline may be from each point: see `REGION_95_SIGMAS`."""
    size: RopeSize = RopeSize()
    registered: bool = False
    """Whether the camera's pose has been corrected against the table and the fixture."""
    lost: str = ""
    """Why there are no points."""

    @property
    def found(self) -> bool:
        return len(self.points_m) > 0


RECENT_S = 0.6
"""An `age_s` with which one look can use the frames of the one before."""


@dataclass(frozen=True, eq=False)
class Look:
    """A request to perception. PARTS, SURROUNDINGS and TOOL answer once; others for a second."""

    observer: str
    entities: tuple[str, ...] = ()
    """What it is to look for, if it needs telling."""
    hints: Poses = field(default_factory=dict)
    """Where they may be. The images decide."""
    believed: Poses = field(default_factory=dict)
    """Where other entities have been seen or put."""
    handled: tuple[Sighting, ...] = ()
    """For SURROUNDINGS: boxes around what is about to be handled, which is no obstacle."""
    remembered: tuple[Sighting, ...] = ()
    """For SURROUNDINGS: its last answer. Those whose places are hidden now are given again."""
    cameras: tuple[str, ...] = ()
    """Only these may answer. With none, any may."""
    adds: bool = False
    """For PARTS: nothing has moved since the last look, so the answer rests on its views too."""
    age_s: float = 0.0
    """For a look that is answered once: frames that are this old will do."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sightings:
    """What one look has found."""

    stamp_s: float
    """The image was taken no earlier than this, by the cell's clock."""
    observer: str
    seen: tuple[Sighting, ...]
    registered: bool
    lost: Mapping[str, str] = field(default_factory=dict)
    """For each entity that was not found, why."""
    misplaced: tuple[str, ...] = ()
    """Fixtures that are seen not to be where they were declared."""
    depth_noise_at_1m_m: float = 0.0
    """As measured on the table, in one frame."""
    cameras: tuple[str, ...] = ()
    """Those whose frames were looked at."""
    unrecognized_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """Points on what lies in a heap, and is none of the parts that were found."""

    def answers(self, look: Look) -> bool:
        """Whether it is of that kind, and speaks of every entity that was asked for."""
        spoken_of = {*self.lost, *(each.name for each in self.seen)}
        allowed = not look.cameras or set(self.cameras) <= set(look.cameras)
        return self.observer == look.observer and set(look.entities) <= spoken_of and allowed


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
    wrist_fault: Fault | None = None
    """Why `wrist_load_n` cannot be trusted."""
    wrist_zeroed_s: float = 0.0
    """When a person last zeroed the wrist; 0 if never."""
