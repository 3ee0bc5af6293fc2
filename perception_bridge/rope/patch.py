"""A part of a frame, shrunk until a rope is a few pixels wide, and the two cues that it gives.

Both cues look for what is thin. A grey-scale opening or closing takes thin things away and leaves
edges where they are, which gives each pixel's own background, however the table is patterned.
"""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from perception_bridge.objects.depth import MAD_TO_SIGMA
from twinloop_types.geometry import Array, Mask
from twinloop_types.images import RgbdFrame

Window = tuple[slice, slice]

AROUND = np.ones((3, 3), np.uint8)
WIDEST_PX = 7.0
"""A rope that is wider is looked for in a smaller image."""
_SHADE, _TINT, _NOISE = 0.22, 0.025, 6.0
"""One standard deviation of a rope's colour: shares of its brightness, along the colour and across
it, and levels."""
_ALIKE = 2.6
"""In those deviations. A rope in a shadow that halves its light is within this."""
_BRIGHTER = 0.45
"""Brighter counts for less, so that a colour learnt in that shadow still fits outside it."""
_GRAIN = 1.2
"""So much contrast is noise."""
_OF_SURROUNDINGS = 0.3
"""A rope covers less than this of the square around a click."""
_FAR = np.float32(1e3)
_LEAST_NOISE, _NEAREST_M = 0.02, 0.02


class Relief(NamedTuple):
    heights: Array
    """Of each pixel over what is wide, in diameters."""
    precisions: Array
    """One over their variances, and 0 in a hole."""
    noise: float
    """Their usual standard deviation."""


class Patch:
    def __init__(
        self,
        frame: RgbdFrame,
        window: Window,
        stride: int,
        width_px: float,
        table: Array | None,
        diameter_m: float,
    ) -> None:
        """`width_px` is the most that the rope may have in the frame, and `table` a plane's upward
        normal in the optical frame, then the camera's height over it."""
        self.window = window = _whole_strides(window, stride)
        self.stride, self._frame, self._table, self._diameter_m = stride, frame, table, diameter_m
        self._corner_px = np.array([window[1].start, window[0].start]) - 0.5
        self.width_px = min(width_px / stride, WIDEST_PX)
        self._wide = np.ones((2 * max(round(self.width_px), 4) + 1,) * 2, np.uint8)
        self.rgb: np.ndarray = frame.rgb[window]
        for _ in range(stride.bit_length() - 1):
            self.rgb = cv2.resize(self.rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        self._middles = np.s_[stride // 2 :: stride]
        depth_mm = frame.depth_mm[window][self._middles, self._middles]
        self.depth_m = depth_mm * np.float32(1e-3)

    def places(self, pixels_px: Array) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns here of those places in the frame that lie inside."""
        at = (pixels_px[self._inside(pixels_px)] - self._corner_px) // self.stride
        columns, rows = at.astype(int).T
        return rows, columns

    def pixels_px(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        return self._corner_px + self.stride * (np.column_stack([columns, rows]) + 0.5)

    def _inside(self, pixels_px: Array) -> Mask:
        columns, rows = ((pixels_px - self._corner_px) / self.stride).T
        height, width = self.depth_m.shape
        return (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)

    def likeness(self, rgb: Array, spread: float) -> tuple[Array, Array]:
        """The first is positive on what is thin and nearer to that colour than its background, out
        to half of the contrast, and 0 with no contrast. The second is negative on other colours.
        """
        level, axes = np.linalg.norm(rgb), np.linalg.svd((rgb + 4 * _NOISE)[None])[2]
        tint = spread * (_NOISE + _TINT * level)
        whiten = (
            np.sign(axes[0, 0]) * axes / np.array([[2 * _NOISE + _SHADE * level], [tint], [tint]])
        )
        shade, *tints = cv2.split(
            cv2.transform(self.rgb.astype(np.float32), np.column_stack([whiten, -whiten @ rgb]))
        )
        unlike = cv2.magnitude(np.minimum(shade, _BRIGHTER * shade), cv2.magnitude(*tints))
        behind = cv2.morphologyEx(unlike, cv2.MORPH_CLOSE, self._wide)
        best = cv2.erode(unlike, np.ones((5, 5), np.uint8))
        contrast = behind - best
        nearer = (behind + best - 2 * unlike) * np.maximum(1 - _GRAIN / (contrast + 1e-3), 0)
        # A pixel on the outline mixes two colours, so it goes by the best beside it.
        return 2 * nearer, 3 * (_ALIKE - np.where(nearer > 0, best, unlike))

    def shows(self, points_m: Array) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns within a pixel of those points, where nothing is clearly nearer."""
        pixels_px = self._frame.intrinsics.pixels(points_m)
        inside = self._inside(pixels_px)
        nearest_m: np.ndarray = np.full(self.depth_m.shape, _FAR)
        np.minimum.at(nearest_m, self.places(pixels_px), points_m[inside, 2].astype(np.float32))
        nearest_m = cv2.erode(nearest_m, AROUND)
        rows, columns = np.divmod(np.flatnonzero(nearest_m < _FAR), nearest_m.shape[1])
        depths_m, slack_m = (
            self.depth_m[rows, columns],
            self._diameter_m * (1 + 2 * self.relief.noise),
        )
        theirs = (depths_m == 0) | (depths_m > nearest_m[rows, columns] - slack_m)
        return rows[theirs], columns[theirs]

    def oddest_rgb(self, pixel_px: Array) -> Array | None:
        """Within a rope's width of a place, the colour that is rarest around there."""
        for row, column in zip(*self.places(pixel_px[None]), strict=True):
            near, around = (
                self.rgb[
                    max(row - px, 0) : row + px + 1, max(column - px, 0) : column + px + 1
                ].reshape(-1, 3)
                for px in (round(self.width_px / 2), len(self._wide))
            )
            oddness = np.quantile(cdist(near, around), _OF_SURROUNDINGS, axis=1)
            return np.median(near[oddness >= np.quantile(oddness, 0.75)], axis=0)
        return None

    @cached_property
    def relief(self) -> Relief:
        read = np.asarray(self.depth_m > 0, np.float32)
        if self._table is None or not read[::4, ::4].any():
            return Relief(0 * read, 0 * read, math.inf)
        # Row by row and column by column: what a lens's distortion leaves is smooth, and drops out.
        rows, columns = (
            np.arange(each.start, each.stop, dtype=float)[self._middles] for each in self.window
        )
        lens, (x, y, z, height) = self._frame.intrinsics, self._table / self._diameter_m
        across = x * lens.rays(columns, np.full(len(columns), rows.mean()))[:, 0] + z
        down = y * lens.rays(np.full(len(rows), columns.mean()), rows)[:, 1]
        heights = self.depth_m * (across.astype(np.float32) + down.astype(np.float32)[:, None])
        heights += np.float32(height) * read
        weights = cv2.blur(read, (3, 3))
        smooth = np.where(weights > 0.2, cv2.blur(heights, (3, 3)) / (weights + 1e-6), _FAR)
        # Carried on level past the border, or a slope would end in a ridge there.
        px = len(self._wide) // 2
        smooth = cv2.copyMakeBorder(smooth, px, px, px, px, cv2.BORDER_REPLICATE)
        wide = cv2.dilate(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, self._wide), AROUND)[
            px:-px, px:-px
        ]
        # Noise in height grows with range. It is that of nine pixels' mean, since a real camera's
        # neighbouring pixels err alike.
        depths_m, range_m = self.depth_m[::4, ::4], np.maximum(self.depth_m, _NEAREST_M)
        usual = ((smooth[px:-px, px:-px] - wide)[::4, ::4] / range_m[::4, ::4])[depths_m > 0]
        middle = np.median(usual)
        noise = max(3 * MAD_TO_SIGMA * float(np.median(np.abs(usual - middle))), _LEAST_NOISE)
        typical = noise * float(depths_m.sum() / len(usual))
        return Relief(heights - wide - middle * range_m, read / (noise * range_m) ** 2, typical)


def _whole_strides(window: Window, stride: int) -> Window:
    rows, columns = (
        slice(each.start, each.stop - (each.stop - each.start) % stride) for each in window
    )
    return rows, columns
