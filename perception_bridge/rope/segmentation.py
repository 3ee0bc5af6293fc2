"""Which pixels are rope."""

import cv2
import numpy as np
from numpy.typing import NDArray

from twinloop_types.images import RgbdFrame

_HUE_TOLERANCE = 12
"""On OpenCV's circle of 180."""
_MIN_VALUE = 40
_GREY_SATURATION = 50
"""Below this a colour has no hue to speak of."""
_GREY_TOLERANCE = 55


def rope_mask(frame: RgbdFrame, color: tuple[int, int, int]) -> NDArray[np.uint8]:
    """255 on the rope: by the user's own mask if the frame has one, and otherwise by colour."""
    if frame.mask is None:
        return color_mask(frame.rgb, color)
    return (frame.mask > 0).astype(np.uint8) * np.uint8(255)


def color_mask(rgb: NDArray[np.uint8], color: tuple[int, int, int]) -> NDArray[np.uint8]:
    """255 where hue and saturation match, in any shade; for a grey, where brightness does."""
    swatch = cv2.cvtColor(np.array([[color]], np.uint8), cv2.COLOR_RGB2HSV)
    hue, saturation, value = swatch[0, 0].tolist()
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    if saturation < _GREY_SATURATION or value < _MIN_VALUE:
        # Noise gives dark pixels any saturation at all.
        most = 255 if value < _MIN_VALUE else saturation + _GREY_SATURATION
        darkest, brightest = [0, 0, value - _GREY_TOLERANCE], [179, most, value + _GREY_TOLERANCE]
        return np.asarray(cv2.inRange(hsv, np.array(darkest), np.array(brightest)), np.uint8)
    mask = np.zeros(rgb.shape[:2], np.uint8)
    for centre in (hue - 180, hue, hue + 180):  # Reds lie on both sides of the circle's seam.
        low, high = max(centre - _HUE_TOLERANCE, 0), min(centre + _HUE_TOLERANCE, 179)
        if low <= high:
            matches = cv2.inRange(
                hsv, np.array([low, saturation // 2, _MIN_VALUE]), np.array([high, 255, 255])
            )
            mask |= np.asarray(matches, np.uint8)
    return mask
