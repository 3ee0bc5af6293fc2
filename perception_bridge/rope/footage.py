"""Tracks a rope through frames that come with no cell: no twin, no table, only the camera."""

import numpy as np

from perception_bridge.rope.fit import Scenery
from perception_bridge.rope.search import Wanted
from perception_bridge.rope.segmentation import rope_mask
from perception_bridge.rope.tracker import RopeTracker
from perception_bridge.rope.view import View
from twinloop_types.estimates import RopeEstimate
from twinloop_types.images import RgbdFrame

_APART_PX = 4
"""A depth camera's noise is alike in neighbouring pixels."""
_LEAST_NOISE_M = 0.0003


class FootageObserver:
    def __init__(self, wanted: Wanted, color: tuple[int, int, int]) -> None:
        self.tracker, self._color = RopeTracker(wanted), color
        self._diameter_m = wanted.diameter_m[0]

    def observe(self, frame: RgbdFrame) -> RopeEstimate:
        """In the optical frame, and by the camera's clock."""
        view = View(
            rope_mask(frame, self._color, self._diameter_m), frame.depth_mm, frame.intrinsics
        )
        track = self.tracker.update(view, Scenery(noise_at_1m_m(frame.depth_mm)), frame.stamp_s)
        return track or RopeEstimate(stamp_s=frame.stamp_s, lost=self.tracker.lost)


def noise_at_1m_m(depth_mm: np.ndarray) -> float:
    """From second differences, which are zero on a plane; the large ones are edges."""
    depth_m = np.where(depth_mm > 0, depth_mm, np.nan)[::8, ::_APART_PX] * 1e-3
    bends = np.abs(np.diff(depth_m, 2, axis=1)) / depth_m[:, 1:-1] ** 2
    bends = bends[np.isfinite(bends)]
    on_planes = bends[bends < 5 * np.median(bends) + _LEAST_NOISE_M] if len(bends) else np.zeros(1)
    return max(float(np.sqrt(np.square(on_planes).mean() / 6)), _LEAST_NOISE_M)
