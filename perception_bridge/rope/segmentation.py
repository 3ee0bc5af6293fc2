"""Which pixels are rope."""

import cv2
import numpy as np
from numpy.typing import NDArray

_HUE_TOLERANCE = 12
"""On OpenCV's circle of 180."""
_MIN_VALUE = 40


def color_mask(rgb: NDArray[np.uint8], color: tuple[int, int, int]) -> NDArray[np.uint8]:
    """255 where hue and saturation match, whatever the shading."""
    hue, saturation, _ = cv2.cvtColor(np.array([[color]], np.uint8), cv2.COLOR_RGB2HSV)[
        0, 0
    ].tolist()
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    mask = np.zeros(rgb.shape[:2], np.uint8)
    for centre in (hue - 180, hue, hue + 180):  # Reds lie on both sides of the circle's seam.
        low, high = max(centre - _HUE_TOLERANCE, 0), min(centre + _HUE_TOLERANCE, 179)
        if low <= high:
            matches = cv2.inRange(
                hsv, np.array([low, saturation // 2, _MIN_VALUE]), np.array([high, 255, 255])
            )
            mask |= np.asarray(matches, np.uint8)
    return mask
