"""One frame, as the questions that a rope tracker asks of it. All is in the optical frame."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from twinloop_types.geometry import Array, Mask, units
from twinloop_types.images import Intrinsics, RgbdFrame

_FAR_PX = 1e4
_ALONG = np.linspace(0.6, 1.8, 7)
_ABOUT_END = np.vstack(
    [np.column_stack([_ALONG, 0.6 * np.resize([0, 1, -1], 7)])]
    + [np.column_stack([-_ALONG - 0.5, np.full(7, side)]) for side in (-1.5, 1.5)]
)
"""In diameters, outwards and aside: places beyond an end, then on each side of the rope."""
_COVER = 2.0
"""In diameters: the edge of anything this much nearer may hide a rope that runs along it."""
_BLIND = 0.5
_FAN_RAD = np.linspace(-1.2, 1.2, 9)
_LEAST_FAN_PX = 3.0
_AROUND_PX = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


def _nothing(points_m: Array) -> Mask:
    return np.zeros(len(points_m), bool)


@dataclass(frozen=True, eq=False)
class View:
    mask: NDArray[np.uint8]
    """255 on anything that looks like rope."""
    depth_mm: np.ndarray
    intrinsics: Intrinsics
    is_arm: Callable[[Array], Mask] = _nothing
    wires_m: Array | None = None
    """Points all over the known fixtures that could pass for rope."""
    blind_px: Array | None = None
    """Places that the mask leaves out for being on those."""

    def pixels(self, points_m: Array) -> Array:
        return self.intrinsics.pixels(points_m).clip(-_FAR_PX, _FAR_PX)

    def rays(self, pixels_px: Array) -> Array:
        return self.intrinsics.rays(pixels_px[..., 0], pixels_px[..., 1])

    def coverage(self, columns: Array, rows: Array) -> Array:
        """The mask, from 0 to 1 between its pixels, on a two-dimensional grid of places."""
        places = (np.asarray(columns, np.float32), np.asarray(rows, np.float32))
        return cv2.remap(self.mask, *places, cv2.INTER_LINEAR) * np.float32(1 / 255)

    def depth_m(self, pixels_px: Array) -> Array:
        """For a two-dimensional grid of places. NaN in a hole and outside the image."""
        if not pixels_px.size:
            return np.empty(pixels_px.shape[:2])
        places = np.rint(pixels_px).astype(np.int16)
        depth_mm = cv2.remap(self.depth_mm, places, None, cv2.INTER_NEAREST)
        return np.where(depth_mm > 0, depth_mm * 1e-3, np.nan)

    def is_empty(self, points_m: Array, diameter_m: float) -> Mask:
        """Whether the camera sees past each point, so that no rope's axis can be there.

        Anything nearer may hide a rope, and so may a hole, the arm's margin or the image's edge.
        """
        if not len(points_m):
            return np.zeros(0, bool)
        pixels_px = self.pixels(points_m)[:, None] + _AROUND_PX
        beyond_m = self.depth_m(pixels_px) - (points_m[:, 2:] - diameter_m / 4)
        empty = (beyond_m > 0).sum(axis=1) > 1.5 * (beyond_m <= 0).sum(axis=1)
        if empty.any():
            empty &= self.coverage(*pixels_px[:, :1].transpose(2, 0, 1))[:, 0] < 0.5
            empty &= ~self.is_arm(points_m)
        return empty

    def shows_ends(self, outlines_m: Array, outwards: Array, diameter_m: float) -> Mask:
        """For each place where a rope's outline ends, whether the rope really stops there.

        It does if the background beside it goes on beyond it, even one that has no depth, or that
        the camera's depth cannot tell from the rope.
        """
        asides = units(np.cross(outwards, outlines_m))
        places_m = outlines_m[:, None] + diameter_m * (_ABOUT_END @ np.stack([outwards, asides], 1))
        places_m = places_m.reshape(len(outlines_m), 3, -1, 3)
        pixels_px = self.pixels(places_m.reshape(-1, places_m.shape[2], 3))
        behind_m = self.depth_m(pixels_px) - places_m[..., 2].reshape(len(pixels_px), -1)
        beyond_m, left_m, right_m = row_medians(behind_m).reshape(-1, 3).T
        beside_m = (np.fmax(left_m, right_m) + np.fmin(left_m, right_m)) / 2
        least_m = np.fmin(
            np.maximum(beside_m - 0.75 * diameter_m, -1.25 * diameter_m), -diameter_m / 4
        )
        ahead_px = pixels_px[::3]
        in_view = ((ahead_px > 0) & (ahead_px < np.array(self.mask.shape[::-1]) - 1)).all(
            axis=(1, 2)
        )
        goes_past = in_view & ((beyond_m > least_m) | (np.isnan(beyond_m) & np.isnan(beside_m)))
        goes_past &= (behind_m[::3] < -_COVER * diameter_m).sum(axis=1) < 2
        ahead_m = outlines_m + diameter_m * outwards
        if self.blind_px is not None and len(self.blind_px):
            near_px = _BLIND * diameter_m * self.intrinsics.fx_px / ahead_m[:, 2]
            goes_past &= cdist(self.pixels(ahead_m), self.blind_px).min(axis=1) > near_px
        return goes_past & ~self.goes_on(outlines_m, outwards, diameter_m) & ~self.is_arm(ahead_m)

    def goes_on(self, ends_m: Array, outwards: Array, reach_m: float) -> Mask:
        """For each end, whether there is mask this far ahead of it, straight on or turning."""
        ends_px = self.pixels(ends_m) @ np.array([1, 1j])
        aheads_px = self.pixels(ends_m + reach_m * outwards) @ np.array([1, 1j]) - ends_px
        radii_px = np.maximum(reach_m * self.intrinsics.fx_px / ends_m[:, 2], _LEAST_FAN_PX)
        fans_px = ends_px[:, None] + radii_px[:, None] * np.exp(
            1j * (np.angle(aheads_px)[:, None] + _FAN_RAD)
        )
        return self.coverage(fans_px.real, fans_px.imag).max(axis=1) >= 0.5


def bare_view(frame: RgbdFrame) -> View:
    """With no mask yet."""
    return View(np.empty((0, 0), np.uint8), frame.depth_mm, frame.intrinsics)


def row_medians(values: Array) -> Array:
    """Of the numbers in each row, the lower middle one; NaN if there is none."""
    counts = np.isfinite(values).sum(axis=1)
    return np.sort(values, axis=1)[np.arange(len(values)), (counts - 1) // 2]
