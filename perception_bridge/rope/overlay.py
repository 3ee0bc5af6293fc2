"""Draws a rope estimate over the frame that it came from."""

import cv2
import numpy as np
from numpy.typing import NDArray

from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.images import Intrinsics, RgbdFrame

_LEAST_WIDTH_PX, _NEAREST_M = 1200, 0.01
_SEEN, _PREDICTED, _REGION, _TEXT = (0, 200, 60), (230, 0, 230), (0, 150, 255), (255, 255, 255)
_SHIFT = 4
"""Bits of a pixel to which OpenCV draws."""


def rope_overlay(frame: RgbdFrame, rope: RopeEstimate) -> NDArray[np.uint8]:
    """`rope` is in the optical frame."""
    zoom = -(-_LEAST_WIDTH_PX // frame.rgb.shape[1])
    image = cv2.resize(frame.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    caption = f"lost: {rope.lost}"
    if rope.found:
        image = _with_rope(image, frame.intrinsics, rope, zoom << _SHIFT)
        caption = (
            f"{rope.size.length_m * 1e3:.0f} x {rope.size.diameter_m * 1e3:.1f} mm.  Green: seen.  "
            "Magenta: predicted.  Blue: 95% region.  Ring: first end."
        )
    bar = np.zeros((34, image.shape[1], 3), np.uint8)
    cv2.putText(bar, caption, (10, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _TEXT, 1, cv2.LINE_AA)
    return np.vstack([image, bar]).astype(np.uint8)


def _with_rope(image: np.ndarray, lens: Intrinsics, rope: RopeEstimate, scale: int) -> np.ndarray:
    # Some of it may be behind a camera that the arm carries.
    ahead, depths_m = rope.points_m[:, 2] > _NEAREST_M, rope.points_m[:, 2].clip(_NEAREST_M)
    pixels = lens.pixels(np.c_[rope.points_m[:, :2], depths_m]).clip(-1e4, 1e4)
    centres = ((pixels + 0.5) * scale - (1 << _SHIFT) / 2).astype(int).tolist()
    radii = (REGION_95_SIGMAS * rope.sigma_m * lens.fx_px / depths_m * scale).astype(int).tolist()
    region = image.copy()
    for at in np.flatnonzero(ahead):
        cv2.circle(region, centres[at], radii[at], _REGION, -1, cv2.LINE_AA, _SHIFT)
    image = cv2.addWeighted(image, 0.7, region, 0.3, 0)
    for at in np.flatnonzero(ahead[:-1] & ahead[1:]):
        color = _SEEN if rope.visible[at : at + 2].all() else _PREDICTED
        cv2.line(image, centres[at], centres[at + 1], color, 2, cv2.LINE_AA, _SHIFT)
    if ahead[0]:
        color = _SEEN if rope.visible[0] else _PREDICTED
        cv2.circle(image, centres[0], 9 << _SHIFT, color, 2, cv2.LINE_AA, _SHIFT)
    return image
