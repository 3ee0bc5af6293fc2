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
from perception_bridge.touch.gel.image import GelImage, disorder
from twinloop_types.geometry import Array

TOUCH_LOAD = 0.005
"""Two images of one state differ by less, through compression and the gel's slow recovery."""
CLEARLY = 0.15
"""A difference in `Measure.pressure` that compression does not make."""
START_FRAMES = 12
"""A recording may begin with so many stale images, or with a probing squeeze."""
_FAR = 1.0
"""An image so far below the reference needs no second one to confirm it."""
_NEW_GEL = 0.01
"""The roughness and the disorder of a good gel at rest."""


@dataclass(frozen=True, eq=False)
class Measure:
    load: float
    """As `Deformation.load`, from the reference."""
    touch_load: float
    """The least load that is contact. Measured noise raises it."""
    normal: float
    shear: Array
    """In pitches."""
    pitch_px: float
    pressure: float
    """The log of how much more uneven the image is than a good gel at rest, which gives 0."""
    pressed: bool
    """`pressure` is clearly above the reference's."""
    slid: bool


class Gauge:
    def __init__(self, *, first_is_rest: bool) -> None:
        self._searching = not first_is_rest
        self._rest: GelImage | None = None
        self._last: GelImage | None = None
        self._anchor: tuple[GelImage, float] | None = None
        self._moved_px: Array | None = None
        self._least_pressure = math.inf
        self._frames, self._settling = 0, True
        self._steps: deque[float] = deque(maxlen=5)
        self._noise = math.inf

    def measure(self, image: GelImage) -> Measure:
        rest = self._rest = self._rest or image
        if image.size_px != rest.size_px:
            sizes = (*image.size_px, *rest.size_px)
            raise ValueError("the image is {} x {}; earlier ones were {} x {}".format(*sizes))
        touch_load = self._touch_load(image)
        change = deformation(rest, image, self._moved_px)
        unevenness = np.array([image.roughness, disorder(image.markers_px)])
        # Markers may be paired wrongly, or bunched by shear, so their spread has a limited say.
        spread = float(np.clip(15 * change.spread, 0, 2 * CLEARLY))
        # Below the offset, unevenness is the rounding of the pixels.
        pressure = float(np.log(np.hypot(unevenness, 0.003) / _NEW_GEL).sum()) + spread
        if image is rest:
            self._least_pressure = pressure
        excess = pressure - self._least_pressure
        if self._searching and self._frames == 1:  # A camera's first image is badly exposed.
            self._least_pressure, excess = pressure, 0.0
        # A gel creeps back for seconds after a touch, so the reference follows a like image. It
        # also follows while it may be stale, or may have caught the object leaving.
        follows = self._settling or change.load < touch_load
        self._frames += 1
        self._settling = self._frames < START_FRAMES
        if self._searching and excess < (CLEARLY / 2 if follows else -CLEARLY):
            self._settling |= change.load > touch_load
            self._rest, self._least_pressure = image, min(self._least_pressure, pressure)
            if excess < -_FAR:  # Otherwise it may be a load that passes through nothing.
                rest, change = image, deformation(image, image)
        self._moved_px = None if self._rest is image else change.moved_px
        return Measure(
            load=change.load,
            touch_load=touch_load,
            normal=contrast(rest, image),
            shear=change.shear,
            pitch_px=rest.pitch_px,
            pressure=pressure,
            pressed=excess > CLEARLY,
            slid=self._slid(rest, image, change),
        )

    def _touch_load(self, image: GelImage) -> float:
        """The noise is the load between successive images, at their stillest so far."""
        if self._last:
            self._steps.append(deformation(self._last, image).load)
        self._last = image
        if len(self._steps) != self._steps.maxlen:
            return TOUCH_LOAD
        self._noise = min(self._noise, statistics.median(self._steps))
        return min(max(TOUCH_LOAD, 2 * self._noise), 4 * TOUCH_LOAD)

    def _slid(self, rest: GelImage, image: GelImage, change: Deformation) -> bool:
        """Against the image in which the object last settled, so that creep adds up."""
        if change.imprint < TOUCH_LOAD:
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
