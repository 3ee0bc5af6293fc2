"""Which pixels stand out of the table, for a rope that its colour does not set apart."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame

_BLUR_PX, _BLUR_GAIN = 0.8, 0.353
"""What that blur leaves of noise that is each pixel's own."""
_OF_DIAMETER, _SIGMAS = 0.42, 4.5
_MOST_FRAMES = 12
_LEAST_PIXELS = 12


class Relief:
    """Where depth is too noisy for one frame to show a rope that lies flat, it takes several."""

    def __init__(self, diameter_m: float) -> None:
        self._least_m = _OF_DIAMETER * diameter_m
        self._mean_m: Array | float = 0.0
        self._frames = 0
        self.latest: NDArray[np.uint8] | None = None

    def mask(
        self, frame: RgbdFrame, table: Array, noise_at_1m_m: float
    ) -> NDArray[np.uint8] | None:
        """255 on what is raised. Empty until enough frames have come, and None if none would do.

        `table` is its upward normal in the optical frame, then the camera's height over it.
        """
        rays, depth_m = frame.intrinsics.every_ray, np.asarray(frame.depth_mm, np.float32) / 1000
        heights_m = depth_m * cv2.transform(rays, table[None, :3]).astype(np.float32)
        heights_m += np.float32(table[3])
        sigma_m = _BLUR_GAIN * noise_at_1m_m * float(np.median(depth_m[::16, ::16]) * table[3])
        wanted = math.ceil((_SIGMAS * sigma_m / self._least_m) ** 2)
        if wanted > _MOST_FRAMES:
            return None
        # Clipped, so that the blur does not widen what is high. A hole has its neighbours' height.
        sure_m, read = max(self._least_m, _SIGMAS * sigma_m), (depth_m > 0).astype(np.float32)
        clipped_m = heights_m.clip(-2 * sure_m, 2 * sure_m) * read
        now_m = _blurred(clipped_m) / np.maximum(_blurred(read), 0.3)
        self._frames += 1
        self._mean_m += (now_m - self._mean_m) / min(self._frames, (wanted + 1) / 2)
        if self._frames < wanted:
            return np.zeros(depth_m.shape, np.uint8)
        # What has just arrived, or just left, is plain in one frame only if it is high.
        stayed = (self._mean_m > self._least_m) & (now_m > self._mean_m - sure_m)
        raised = (stayed | (now_m > sure_m)).view(np.uint8)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(raised)
        large = np.append(False, stats[1:, cv2.CC_STAT_AREA] >= _LEAST_PIXELS)
        self.latest = (np.uint8(255) * large).take(labels)
        return self.latest


def _blurred(image: Array) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (5, 5), _BLUR_PX), np.float32)
