"""Decides from a finger's measures whether it holds something, and whether it has lost it."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from perception_bridge.touch.gel.gauge import CLEARLY, START_FRAMES, TOUCH_LOAD, Measure
from twinloop_types.geometry import Array

_BRIEF_FRAMES = 3
"""A shorter touch is a knock, not a grasp."""
_MEMORY_FRAMES = 32
_GONE_SHARE = 0.4
"""Of the load at which an object was held. The gel recovers slowly, so it keeps some."""
_WORN = 1.3
"""More `Measure.pressure` is a grasp or a worn gel, and one image cannot tell which."""


@dataclass(frozen=True, eq=False)
class GelReading:
    contact: bool
    normal: float
    """How far the gel is indented, as the contrast of its shading; 0 without contact."""
    shear_px: Array
    """The markers' mean displacement (x, y) from rest."""
    slipping: bool
    """The imprint moves over the markers, or the object has left in this very image."""
    lost: bool
    """A grasp ended on an empty gel. Stays so until the next contact or `rest`."""


class GelGraspMonitor:
    def __init__(self, *, first_is_rest: bool) -> None:
        # A caller that marks the rest also knows when it opens the fingers. Otherwise the
        # images alone must tell a loss from a tap, a put-down or a stale start.
        self._alone = not first_is_rest
        self._recent: deque[Measure] = deque(maxlen=_MEMORY_FRAMES)
        """Since the gel was last known to be empty."""
        self._frames = self._touched_frames = 0
        self._held_load, self._lost = 0.0, False
        self._top_pressure = self._idle_pressure = -math.inf
        self._settled_shear: Array = np.zeros(2)
        self._patience = math.inf
        """For how many more empty frames a touch that was no grasp may be followed by one."""

    def update(self, now: Measure) -> GelReading:
        contact = now.load > self._contact_load(now)
        dropped = not contact and self._dropped(now)
        self._recent.append(now)
        self._frames += 1
        self._top_pressure = max(self._top_pressure, now.pressure)
        self._touched_frames = self._touched_frames + 1 if contact else 0
        if self._touched_frames == _BRIEF_FRAMES:
            self._settled_shear, self._held_load = now.shear, 0.0
        if self._touched_frames >= _BRIEF_FRAMES:  # The most sustained, which a jolt cannot raise.
            latest = list(self._recent)[-_BRIEF_FRAMES:]
            self._held_load = max(self._held_load, min(old.load for old in latest))
        elif now.load < now.touch_load:
            self._held_load = 0.0
        self._lost = dropped or (self._lost and not contact)
        slides = now.slid and self._is_grasp(self._touched_frames - 1)
        return GelReading(
            contact=contact,
            normal=now.normal if contact else 0.0,
            shear_px=now.shear * now.pitch_px,
            slipping=slides or dropped,
            lost=self._lost,
        )

    def _contact_load(self, now: Measure) -> float:
        # A load that leaves the gel as even as before may be the pad settling in its mount.
        floor = (1.5 if self._alone else 1) * now.touch_load
        if not self._held_load:
            return now.touch_load if now.pressed else floor
        # The limit keeps a hard grasp that eases from counting as gone.
        gone = min(_GONE_SHARE * self._held_load, 2 * floor)
        return gone / 2 if now.pressed else min(max(gone, floor), 2 * gone)

    def _is_grasp(self, frames: int) -> bool:
        early = self._alone and self._frames - frames < START_FRAMES
        return frames >= (START_FRAMES if early else _BRIEF_FRAMES)

    def _dropped(self, now: Measure) -> bool:
        """For an image like the reference, which in a recording may be of a grasp itself."""
        if not self._alone:
            return self._is_grasp(self._touched_frames)
        # The more uneven the image, the further it must lie below another to count as empty.
        fall, plain = self._top_pressure - now.pressure, now.pressure < _WORN
        empty = plain and fall > 2 * CLEARLY + (now.pressure / 2) ** 2
        # In hindsight, since the reference may have been pressed until now.
        heavier = [old.pressure > now.pressure + CLEARLY for old in self._recent]
        pressed, steady = sum(heavier), sum(heavier[-1 - START_FRAMES :]) >= START_FRAMES
        # A shaken grasp also comes back to where it was, but not from a steady press.
        lasted = steady and self._touched_frames and now.pressure > self._idle_pressure - CLEARLY
        self._idle_pressure = now.pressure
        if lasted or (empty and self._is_grasp(pressed)):
            self._patience = math.inf if self._put_down() else 0
        elif not plain:
            return False
        elif (self._touched_frames or pressed) and (empty or self._frames <= START_FRAMES):
            self._patience = min(self._patience, _MEMORY_FRAMES)
        if empty or lasted:
            self._recent.clear()
        self._patience -= 1
        if dropped := self._patience < 0:
            self._patience = math.inf
        return dropped

    def _put_down(self) -> bool:
        """Whether the weight came off, and the grip stayed whole and still, before it ended."""
        if self._touched_frames < _MEMORY_FRAMES:
            return False
        recent = list(self._recent)
        # The very last image may have caught the fingers opening.
        earlier, last = recent[: _MEMORY_FRAMES // 2], recent[-1 - _BRIEF_FRAMES : -1]
        carried = np.median([old.shear for old in earlier], axis=0)
        weight = carried - self._settled_shear
        size = math.hypot(*weight)
        shears = np.array([old.shear for old in last])
        grip = np.median([old.normal for old in earlier])
        return bool(
            size > TOUCH_LOAD / 2
            and ((carried - shears) @ weight).min() > size**2 / 2
            and np.ptp(shears, axis=0).max() < math.hypot(*(carried - shears[-1])) / 3
            and min(old.normal for old in last) > 0.8 * grip
        )
