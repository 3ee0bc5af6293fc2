"""Contact, shear, slip and loss at one finger, from this image and earlier ones."""

import numpy as np

from perception_bridge.touch.gel.gauge import Gauge
from perception_bridge.touch.gel.grasp import GelGraspMonitor, GelReading
from perception_bridge.touch.gel.image import split


class GelTracker:
    """One for each finger. Until `rest` is called, the least pressed image is the reference."""

    def __init__(self) -> None:
        self._start(first_is_rest=False)

    def rest(self) -> None:
        """Take the next usable image as the untouched gel, and forget the grasp."""
        self._start(first_is_rest=True)

    def _start(self, *, first_is_rest: bool) -> None:
        self._gauge = Gauge(first_is_rest=first_is_rest)
        self._grasp = GelGraspMonitor(first_is_rest=first_is_rest)

    def update(self, rgb: np.ndarray) -> GelReading:
        """`rgb` is uint8 (h, w, 3). An unusable one raises ValueError, and changes nothing."""
        return self._grasp.update(self._gauge.measure(split(rgb)))
