"""Decides from a finger's measures whether it holds something, and whether it has lost it."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from perception_bridge.touch.gel.gauge import Measure
from twinloop_types.geometry import Array

_BRIEF_FRAMES = 3
"""A shorter touch is a knock, not a grasp."""
_MEMORY_FRAMES = 32
_BARE_ROUGHNESS = 0.0125
"""An untouched gel is smoother, unless it is worn or coarsely compressed."""
_UNMARKED = 0.1
"""A `Measure.excess` that shows no object."""
_IMPRINTED = 0.2
"""A `Measure.excess` that shows an object, however little load it carries."""
_GONE_FROM_ROUGH = 0.5


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    touch_load: float = 0.005
    """The least load that is contact. Measured noise raises it."""
    gone_fraction: float = 0.4
    """The object is gone below this share of the load at which it was held."""
    hold_frames: int = 12
    """In a recording, a touch is a grasp only after so long if it is faint, or if it began within
    as many frames of the start, where stale images and probing squeezes are."""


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
    def __init__(self, thresholds: Thresholds, *, first_is_rest: bool) -> None:
        # A caller that marks the rest also knows when it opens the fingers. Otherwise the
        # images alone must tell a loss from a tap, a put-down or a stale start.
        self._thresholds, self._alone = thresholds, not first_is_rest
        self._hold_frames = thresholds.hold_frames if self._alone else _BRIEF_FRAMES
        self._recent: deque[Measure] = deque(maxlen=max(self._hold_frames, _MEMORY_FRAMES))
        self._frames, self._lost = 0, False
        self._left_load = 0.0  # What the last grasp left in the gel is not a new touch.
        self._forget()

    def _forget(self) -> None:
        self._touched_frames = 0
        self._held_load, self._held_pressure = 0.0, -math.inf
        self._settled_shear: Array | None = None

    def update(self, now: Measure) -> GelReading:
        floor = self._thresholds.touch_load
        touch = min(max(floor, 2 * now.noise), 4 * floor)
        if now.rebased:
            self._rebase(now.rebased)
        self._remember_hold(touch)
        contact, dropped = self._touches(now, touch), False
        if contact:
            self._touched_frames += 1
            if self._touched_frames == _BRIEF_FRAMES:
                self._settled_shear = now.shear
        else:
            self._left_load = min(self._left_load, now.load)
            if self._held_load and (not self._alone or self._unpressed(now)):
                dropped = not (self._alone and self._put_down())
                self._left_load = now.load
                self._recent.clear()
            self._forget()
        self._frames += 1
        self._recent.append(now)
        self._lost = dropped or (self._lost and not contact)
        slides = now.slid and self._touched_frames > self._frames_to_grasp()
        return GelReading(
            contact=contact,
            normal=now.normal if contact else 0.0,
            shear_px=now.shear * now.pitch_px,
            slipping=slides or dropped,
            lost=self._lost,
        )

    def _touches(self, now: Measure, touch: float) -> bool:
        if now.load > touch and now.excess > _IMPRINTED:
            return True
        if not self._held_load:
            return now.load > max(touch, 1.5 * self._left_load)
        # The gel recovers slowly, so empty is relative to the grasp. The limit keeps a hard grasp
        # that eases from counting as gone.
        limit = (4 if self._alone and now.excess < _UNMARKED else 2) * touch
        empty = max(self._thresholds.gone_fraction * self._held_load, 1.5 * now.noise)
        return now.load > min(empty, limit)

    def _frames_to_grasp(self) -> int:
        began = self._frames - self._touched_frames
        return self._hold_frames if began < self._hold_frames else _BRIEF_FRAMES

    def _rebase(self, load: float) -> None:
        """The old reference was itself under this load, so every earlier image was too."""
        revised = [replace(old, load=math.hypot(old.load, load)) for old in self._recent]
        self._recent = deque(revised, self._recent.maxlen)

    def _remember_hold(self, touch: float) -> None:
        """Keep the most that was sustained, which one jolt cannot raise."""
        frames = self._hold_frames
        if self._touched_frames >= self._frames_to_grasp():
            latest = list(self._recent)[-_BRIEF_FRAMES:]
            frames = _BRIEF_FRAMES if all(old.excess > _IMPRINTED for old in latest) else frames
        window = list(self._recent)[-frames:]
        if len(window) == frames and (load := min(old.load for old in window)) > touch:
            self._held_load = max(self._held_load, load)
            self._held_pressure = max(self._held_pressure, min(old.pressure for old in window))

    def _unpressed(self, now: Measure) -> bool:
        """A recording may start in contact, and then its reference is no proof of an empty gel."""
        eased = self._held_pressure - now.pressure
        if now.roughness < _BARE_ROUGHNESS:
            return eased > _UNMARKED / 2
        # A rough image is a worn gel if it was seen before the grasp, and else may be an imprint.
        return eased > (_GONE_FROM_ROUGH if now.rebased else _IMPRINTED)

    def _put_down(self) -> bool:
        """Whether the weight came off, and the grip stayed whole and still, before it ended."""
        if self._settled_shear is None or self._touched_frames < _MEMORY_FRAMES:
            return False
        # The very last image may have caught the fingers opening.
        earlier, last = list(self._recent)[: _MEMORY_FRAMES // 2], list(self._recent)[-4:-1]
        carried = np.median([old.shear for old in earlier], axis=0)
        weight = carried - self._settled_shear
        size = math.hypot(*weight)
        shears = np.array([old.shear for old in last])
        grip = np.median([old.normal for old in earlier])
        return bool(
            size > self._thresholds.touch_load / 2
            and ((carried - shears) @ weight).min() > size**2 / 2
            and np.ptp(shears, axis=0).max() < math.hypot(*(carried - shears[-1])) / 3
            and min(old.normal for old in last) > 0.8 * grip
        )
