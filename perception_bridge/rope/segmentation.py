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
_SHADE = 0.3
"""A pale rope's shaded side is at least this far from the background to its own brightness."""
_DARKEST = 0.45
_GLINT, _MOST_GLINT_PX = 0.4, 8
"""The widest highlight, in diameters."""


def rope_mask(
    frame: RgbdFrame, color: tuple[int, int, int], diameter_m: float
) -> NDArray[np.uint8]:
    """255 on the rope: by the user's own mask if the frame has one, and otherwise by colour."""
    if frame.mask is not None:
        return (frame.mask > 0).astype(np.uint8) * np.uint8(255)
    mask = color_mask(frame.rgb, color)
    depths_mm = frame.depth_mm[::4, ::4][mask[::4, ::4] > 0]
    if not depths_mm.any():
        return mask
    # A highlight has no hue, and would split a glossy rope along its length.
    range_m = depths_mm.sum() / np.count_nonzero(depths_mm) / 1e3
    reach_px = min(int(_GLINT * diameter_m * frame.intrinsics.fx_px / range_m / 2), _MOST_GLINT_PX)
    if not reach_px:
        return mask
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_px + 1,) * 2)
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc), np.uint8)


def narrow(mask: NDArray[np.uint8], rope_px: float) -> NDArray[np.uint8]:
    """Without whatever is about twice as wide as a rope, or more."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(2 * rope_px) | 1,) * 2)
    wide = cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc), disc)
    return mask & ~np.asarray(wide, np.uint8)


def color_mask(
    rgb: NDArray[np.uint8], color: tuple[int, int, int], *, any_shade: bool = False
) -> NDArray[np.uint8]:
    """255 where hue and saturation match, in any shade; for a grey, where brightness does.

    With `any_shade`, a grey also matches as it looks in shadow, whatever the background.
    """
    # Reading the channels backwards mirrors the hue circle, which takes reds off its seam.
    order = cv2.COLOR_BGR2HSV if color[0] == max(color) else cv2.COLOR_RGB2HSV
    hue, saturation, value = cv2.cvtColor(np.array([[color]], np.uint8), order)[0, 0].tolist()
    hsv = cv2.cvtColor(rgb, order)
    least, most = (
        [hue - _HUE_TOLERANCE, saturation // 2, _MIN_VALUE],
        [hue + _HUE_TOLERANCE, 255, 255],
    )
    if saturation < _GREY_SATURATION or value < _MIN_VALUE:
        background, darkest = float(np.median(hsv[::16, ::16, 2])), value - _GREY_TOLERANCE
        if background < darkest:
            darkest = min(darkest, round(background + _SHADE * (value - background)))
        if any_shade:
            darkest = min(darkest, round(_DARKEST * value))
        # Noise gives dark pixels any saturation at all.
        tinted = 255 if value < _MIN_VALUE else saturation + _GREY_SATURATION
        least, most = [0, 0, darkest], [179, tinted, value + _GREY_TOLERANCE]
    return np.asarray(cv2.inRange(hsv, np.array(least), np.array(most)), np.uint8)
