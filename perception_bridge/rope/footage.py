"""Tracks a rope through frames that come with no cell: no twin, no table, only the camera."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perception_bridge.rope.fit import Scenery
from perception_bridge.rope.learning import Clues
from perception_bridge.rope.lifting import find_pieces
from perception_bridge.rope.masker import RopeMasker
from perception_bridge.rope.patch import WIDEST_PX
from perception_bridge.rope.segmentation import Segmenter
from perception_bridge.rope.tracker import RopeTracker
from perception_bridge.rope.view import View, bare_view
from twinloop_types.errors import InputError
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame

_APART_PX = 4
"""A depth camera's noise is alike in neighbouring pixels."""
_LEAST_NOISE_M = 0.0003
_PLANE_STRIDE, _PLANE_TRIES = 16, 40
_CLICK_PX = 3


class FootageObserver:
    def __init__(self, clues: Clues, click_px: Sequence[int] | None = None) -> None:
        """`click_px` is a column and a row on the rope, in the first frame."""
        self.tracker, self._clues, self._click_px = RopeTracker(clues.wanted), clues, click_px
        self.masker = RopeMasker(self.tracker, clues)
        if clues.near_m is not None:
            self.tracker.expect(clues.near_m)

    def observe(self, frame: RgbdFrame) -> RopeEstimate:
        """In the optical frame, and by the camera's clock."""
        if self._click_px is not None:
            self.tracker.expect(_clicked_m(frame, *self._click_px))
            self._click_px = None
        table, time_s = main_plane(frame), frame.stamp_s
        view = self.masker.view(frame, bare_view(frame), table, time_s, may_search=True)
        if track := self.tracker.update(view, Scenery(noise_at_1m_m(frame.depth_mm)), time_s):
            self.masker.learn(view, track)
        return track or RopeEstimate(stamp_s=time_s, lost=self.tracker.lost)

    def scale_doubt(self, frame: RgbdFrame) -> str:
        """For a frame with no rope: the likely cause, if one of its colour has another girth."""
        hint, depths_mm = self._clues.hint, frame.depth_mm[frame.depth_mm > 0]
        if not hint or frame.mask is not None or not len(depths_mm):
            return self.tracker.scale_doubt
        pixel_m = float(np.median(depths_mm)) / 1e3 / frame.intrinsics.fx_px
        mask = np.zeros(frame.depth_mm.shape, np.uint8)
        for width_px in WIDEST_PX * np.array([0.8, 1.6, 3.2]):
            if not mask.any():
                diameter_m = (width_px * pixel_m,) * 2
                mask = Segmenter(frame, diameter_m, None).mask(replace(hint, relief=0))
        pieces = find_pieces(View(mask, frame.depth_mm, frame.intrinsics))
        return self._clues.wanted.scale_doubt(pieces)


def main_plane(frame: RgbdFrame) -> Array | None:
    """The plane that most of the frame shows: its normal towards the camera, and its distance."""
    depths_mm = frame.depth_mm[::_PLANE_STRIDE, ::_PLANE_STRIDE]
    rows, columns = np.nonzero(depths_mm)
    if len(rows) < _PLANE_TRIES:
        return None
    rays = frame.intrinsics.rays(*np.multiply([columns, rows], _PLANE_STRIDE, dtype=float))
    nearness = 1e3 / depths_mm[rows, columns]  # Linear in the rays, on a plane.
    triples = np.random.default_rng(0).integers(len(rays), size=(_PLANE_TRIES, 3))
    planes = np.linalg.pinv(rays[triples]) @ nearness[triples, None]
    misses = np.abs(planes[..., 0] @ rays.T - nearness)
    thirds = np.partition(misses, len(rays) // 3, axis=1)[:, len(rays) // 3]
    on = misses[thirds.argmin()] <= 5 * thirds.min() + 1e-9
    plane = np.linalg.lstsq(rays[on], nearness[on])[0]
    return np.append(-plane, 1) / np.linalg.norm(plane)


def _clicked_m(frame: RgbdFrame, column: int, row: int) -> Array:
    lens = frame.intrinsics
    if not (0 <= column < lens.width_px and 0 <= row < lens.height_px):
        raise InputError(
            f"The click at {column},{row} is outside the {lens.size} image. Give a column and a "
            "row, counted from the top left."
        )
    top, left = max(row - _CLICK_PX, 0), max(column - _CLICK_PX, 0)
    depths_mm = frame.depth_mm[top : row + _CLICK_PX + 1, left : column + _CLICK_PX + 1]
    if not depths_mm.any():
        raise InputError(f"There is no depth at {column},{row}. Click elsewhere on the rope.")
    # A rope is nearer than what is beside it.
    depth_m = np.quantile(depths_mm[depths_mm > 0], 0.15) / 1e3
    return depth_m * lens.rays(np.array(column), np.array(row))


def noise_at_1m_m(depth_mm: np.ndarray) -> float:
    """From second differences, which are zero on a plane; the large ones are edges."""
    depth_m = np.where(depth_mm > 0, depth_mm, np.nan)[::8, ::_APART_PX] * 1e-3
    bends = np.abs(np.diff(depth_m, 2, axis=1)) / depth_m[:, 1:-1] ** 2
    bends = bends[np.isfinite(bends)]
    on_planes = bends[bends < 5 * np.median(bends) + _LEAST_NOISE_M] if len(bends) else np.zeros(1)
    return max(float(np.sqrt(np.square(on_planes).mean() / 6)), _LEAST_NOISE_M)
