"""Measures each image against the untouched gel, which it finds unless it is told."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

import numpy as np

from perception_bridge.touch.gel.deformation import (
    Deformation,
    contrast,
    deformation,
    imprint_motion,
)
from perception_bridge.touch.gel.image import GelImage
from twinloop_types.geometry import Array

_SAME_LOAD = 0.005
"""Two images of one state differ by less, through compression and the gel's slow recovery."""
_CLEARLY = 0.1
"""A difference in `Measure.pressure` that compression does not make."""
_PROVEN_FRAMES = 12
"""A reference that so many heavier images followed is harder to replace."""


@dataclass(frozen=True, eq=False)
class Measure:
    load: float
    """As `Deformation.load`, from the reference."""
    noise: float
    """The load between successive images at their stillest so far; 0 until it is known."""
    normal: float
    shear: Array
    """In pitches."""
    pitch_px: float
    roughness: float
    pressure: float
    """Ranks images, the lightest touch lowest. Only its differences have a meaning."""
    excess: float
    """`pressure` above the reference's."""
    rebased: float
    """If this image replaced an unlike reference, the load between the two; otherwise 0."""
    slid: bool


class Gauge:
    def __init__(self, *, first_is_rest: bool) -> None:
        self._searching = not first_is_rest
        self._rest: GelImage | None = None
        self._last: GelImage | None = None
        self._anchor: tuple[GelImage, float] | None = None
        self._moved_px: Array | None = None
        self._rest_pressure = self._least_pressure = 0.0
        self._pressed_frames = 0
        self._steps: deque[float] = deque(maxlen=5)
        self._noise = math.inf

    def measure(self, image: GelImage) -> Measure:
        rest = self._rest = self._rest or image
        if image.size_px != rest.size_px:
            sizes = (*image.size_px, *rest.size_px)
            raise ValueError("the image is {} x {}; earlier ones were {} x {}".format(*sizes))
        self._measure_noise(image)
        change = deformation(rest, image, self._moved_px)
        # Markers may be paired wrongly, or bunched by shear, so their say is limited.
        spread = float(np.clip(15 * change.spread, -0.2, 0.2))
        if proven := self._pressed_frames >= _PROVEN_FRAMES:
            spread = max(spread, 0.0)
        excess = _rank(image) - _rank(rest) + spread
        pressure, rebased = self._rest_pressure + excess, 0.0
        self._pressed_frames += excess > _CLEARLY
        # A gel creeps back for seconds after a touch, so the reference follows a like image.
        alike = change.load < (1 if proven else 2) * _SAME_LOAD
        alike &= pressure < self._least_pressure + _CLEARLY / 2
        if self._searching and (alike or excess < -_CLEARLY):
            rebased = change.load if excess < -_CLEARLY else 0.0
            self._rest, self._rest_pressure, self._pressed_frames = image, pressure, 0
            self._least_pressure = min(self._least_pressure, pressure)
            rest, change, excess = image, deformation(image, image), 0.0
        self._moved_px = change.moved_px
        return Measure(
            load=change.load,
            noise=self._noise if math.isfinite(self._noise) else 0.0,
            normal=contrast(rest, image),
            shear=change.shear,
            pitch_px=rest.pitch_px,
            roughness=image.roughness,
            pressure=pressure,
            excess=excess,
            rebased=rebased,
            slid=self._slid(rest, image, change),
        )

    def _measure_noise(self, image: GelImage) -> None:
        if self._last:
            self._steps.append(deformation(self._last, image).load)
        if len(self._steps) == self._steps.maxlen:
            self._noise = min(self._noise, statistics.median(self._steps))
        self._last = image

    def _slid(self, rest: GelImage, image: GelImage, change: Deformation) -> bool:
        """Against the image in which the object last settled, so that creep adds up."""
        if change.imprint < _SAME_LOAD:
            self._anchor = None
            return False
        slid = False
        if self._anchor:
            # While the fingers close or open, the imprint changes and the object seats itself.
            growth = abs(math.log(change.imprint / self._anchor[1]))
            shifted, unlike = imprint_motion(rest, self._anchor[0], image)
            steady = growth < math.log(1.4)
            slid = (shifted and steady) or (unlike and growth < math.log(2))
            if steady and not slid:
                return False
        self._anchor = image, change.imprint
        return slid


def _rank(image: GelImage) -> float:
    # Below the offset, roughness is the rounding of the pixels.
    return math.log(math.hypot(image.roughness, 0.003))
