"""Draws a rope estimate over the frame that it came from."""

import cv2
import numpy as np
from numpy.typing import NDArray

from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.images import RgbdFrame

_LEAST_WIDTH_PX = 1200
_SEEN, _PREDICTED, _REGION, _TEXT = (0, 200, 60), (230, 0, 230), (0, 150, 255), (255, 255, 255)
_SHIFT = 4
"""Bits of a pixel to which OpenCV draws."""


def rope_overlay(frame: RgbdFrame, rope: RopeEstimate) -> NDArray[np.uint8]:
    """`rope` is in the optical frame."""
    zoom = -(-_LEAST_WIDTH_PX // frame.rgb.shape[1])
    image = cv2.resize(frame.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    caption = f"lost: {rope.lost}"
    if rope.found:
        scale = zoom << _SHIFT
        centres = (
            (
                (frame.intrinsics.pixels(rope.points_m).clip(-1e4, 1e4) + 0.5) * scale
                - (1 << _SHIFT) / 2
            )
            .astype(int)
            .tolist()
        )
        sigmas_px = rope.sigma_m * frame.intrinsics.fx_px / np.maximum(rope.points_m[:, 2], 0.01)
        region = image.copy()
        for centre, radius in zip(
            centres, (REGION_95_SIGMAS * sigmas_px * scale).astype(int).tolist(), strict=True
        ):
            cv2.circle(region, centre, radius, _REGION, -1, cv2.LINE_AA, _SHIFT)
        image = cv2.addWeighted(image, 0.7, region, 0.3, 0)
        for start, end, seen in zip(
            centres, centres[1:], rope.visible[:-1] & rope.visible[1:], strict=False
        ):
            cv2.line(image, start, end, _SEEN if seen else _PREDICTED, 2, cv2.LINE_AA, _SHIFT)
        cv2.circle(
            image,
            centres[0],
            9 << _SHIFT,
            _SEEN if rope.visible[0] else _PREDICTED,
            2,
            cv2.LINE_AA,
            _SHIFT,
        )
        caption = (
            f"{rope.size.length_m * 1e3:.0f} x {rope.size.diameter_m * 1e3:.1f} mm.  Green: seen.  "
            "Magenta: predicted.  Blue: 95% region.  Ring: first end."
        )
    bar = np.zeros((34, image.shape[1], 3), np.uint8)
    cv2.putText(bar, caption, (10, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _TEXT, 1, cv2.LINE_AA)
    return np.vstack([image, bar]).astype(np.uint8)
