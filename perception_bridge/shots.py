"""What an observer of rigid things is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from perception_bridge.registrar import Registration
from twinloop_types.entities import Entity
from twinloop_types.estimates import Look, RopeEstimate, Sightings
from twinloop_types.geometry import Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState


@dataclass(frozen=True, eq=False)
class Shot:
    """Frames with what was known when they were taken, so that another thread can work on them."""

    look: Look
    frames: tuple[RgbdFrame, ...]
    """Corrected by the registration's optics."""
    stamp_s: float
    """Of the first."""
    registration: Registration
    entities: Mapping[str, Entity]
    """As the cell was told of them."""
    twin: TwinState | None
    rope: RopeEstimate | None = None

    @property
    def frame(self) -> RgbdFrame:
        return self.frames[-1]

    @property
    def cell_from_camera(self) -> Pose:
        return self.registration.camera.pose

    @property
    def registered(self) -> bool:
        return not self.registration.problem


class Observer(Protocol):
    """Turns frames into sightings of entities of one kind."""

    def observe(self, shot: Shot) -> Sightings: ...
