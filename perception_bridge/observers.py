"""Looks for rigid things, in one depth frame at a time and only when asked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from hardware_profiles.schema import Profile
from perception_bridge.rope.observer import RopeObserver
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import Entity
from twinloop_types.estimates import Look, Sightings
from twinloop_types.geometry import Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState

LOOK_FOR_S = 1.0
PERIOD_S = 0.125

_JITTER_M = 0.002
"""Two registrations of a camera that has not moved place the work area closer than this."""


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame with what was known when it was taken, so that another thread can work on it."""

    look: Look
    frame: RgbdFrame
    stamp_s: float
    cell_from_camera: Pose
    registered: bool
    entities: Mapping[str, Entity]
    """As the cell was told of them."""
    twin: TwinState | None


class Observer(Protocol):
    """Turns frames into sightings of entities of one kind."""

    def observe(self, shot: Shot) -> Sightings: ...


def observers_of(profile: Profile) -> dict[str, Observer]:
    makers: dict[str, Callable[[Profile], Observer | None]] = {
        name: each.load() for name, each in shipped("observers").items()
    }
    made = {name: make(profile) for name, make in makers.items()}
    return {name: observer for name, observer in made.items() if observer}


class Looks:
    def __init__(self, profile: Profile) -> None:
        self._profile, self.observers = profile, observers_of(profile)
        self._look = Look("")
        self._wanted_s = self._looked_s = -math.inf
        self._cell_from_camera: Pose | None = None

    def want(self, look: Look, now_s: float) -> None:
        self._wanted_s, self._look = now_s, look

    def shot(
        self, frame: RgbdFrame, stamp_s: float, seen_by: RopeObserver, now_s: float
    ) -> Shot | None:
        """Of a frame that `seen_by` has just observed, if a look is due."""
        wanted = self._look.observer in self.observers and now_s - self._wanted_s <= LOOK_FOR_S
        if not wanted or stamp_s - self._looked_s < PERIOD_S:
            return None
        camera, held = seen_by.camera, self._cell_from_camera
        # A run of looks shares one registration, so that what differs between them is motion.
        pose, running = camera.cell_from_camera, stamp_s - self._looked_s < LOOK_FOR_S
        if held and running and self._apart_m(held, pose) < _JITTER_M:
            pose = held
        self._looked_s, self._cell_from_camera = stamp_s, pose if camera.registered else None
        twin = seen_by.twin.state_at(stamp_s + self._profile.camera.max_latency_s / 2)
        return Shot(self._look, frame, stamp_s, pose, camera.registered, camera.entities, twin)

    def observe(self, shot: Shot) -> Sightings:
        return self.observers[shot.look.observer].observe(shot)

    def _apart_m(self, one: Pose, other: Pose) -> float:
        middle_m = self._profile.cell.middle_m
        return math.dist((one @ other.inverse()).apply(middle_m), middle_m)
