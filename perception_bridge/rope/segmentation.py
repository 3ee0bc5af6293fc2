"""Which pixels are rope: those along whose best line the evidence adds up."""

import math
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema.cell import RopeClass
from perception_bridge.rope.look import RopeLook, learn_look
from perception_bridge.rope.patch import AROUND, WIDEST_PX, Patch, Window
from twinloop_types import polyline
from twinloop_types.geometry import Array, Mask
from twinloop_types.images import RgbdFrame

Bitmap = NDArray[np.uint8]

_HEADINGS, _REACH_PX = 8, 5
_OWN, _LEAST_SCORE, _MOST = 0.25, 0.2, 3.0
_OF_PEAK, _FAINT_PEAK = 0.5, 1.0
_LEAST_PIXELS = 12
_LUMP_SPAN, _LUMP_WIDTH = 12, 1.3
"""In a rope's widths: what is shorter than the first and wider than the second is a lump."""
_MARGIN, _MOST_STRIDE = 8, 16
"""In diameters, around where a rope is expected."""
_OVERLAP = 1.2
_LONGEST_PX = 4000


def _line(heading_rad: float) -> Array:
    kernel = np.zeros((2 * _REACH_PX + 1,) * 2, np.float32)
    way = np.array([math.sin(heading_rad), math.cos(heading_rad)])
    steps = np.outer(np.arange(-_REACH_PX, _REACH_PX + 1), way)
    kernel[*(np.rint(steps).astype(int) + _REACH_PX).T] = 1
    return kernel / kernel.sum()


_LINES = [_line(math.pi * index / _HEADINGS) for index in range(_HEADINGS)]


class Segmenter:
    """For one frame, or for the part of it around an expected rope, in the optical frame."""

    def __init__(
        self,
        frame: RgbdFrame,
        diameter_m: tuple[float, float],
        table: Array | None,
        around_m: Array | None = None,
        wires_m: Array | None = None,
    ) -> None:
        """`wires_m` are points all over fixtures that could pass for rope."""
        self._wires_m = wires_m
        self.blind_px: Array = np.empty((0, 2))
        """Where the last mask cannot tell a rope from those."""
        self.frame, self._diameter_m, self.table, self._around_m = (
            frame,
            diameter_m,
            table,
            around_m,
        )
        self._thickest = diameter_m[1] * frame.intrinsics.fx_px
        """The most pixels that it is wide at 1 m."""

    def mask(self, look: RopeLook, shortest: float = 0.0) -> Bitmap:
        """255 on whatever has that look, and spans at least so many of a rope's widths."""
        mask, self.blind_px = np.zeros(self.frame.depth_mm.shape, np.uint8), np.empty((0, 2))
        for patch in self.patches:
            evidence = look.evidence(patch).clip(-_MOST, _MOST)
            if self._wires_m is not None and len(self._wires_m) and not look.is_vivid:
                evidence[at := patch.shows(self._wires_m)] = -_MOST
                self.blind_px = np.vstack([self.blind_px, patch.pixels_px(*at)])
            score = line_score(evidence, faint=look.is_faint(patch))
            if patch is not self.patches[0]:  # What is far is left to a sharper one.
                score[patch.depth_m > _OVERLAP * 2 * self._thickest / WIDEST_PX / patch.stride] = -1
            mask[patch.window] |= enlarged(score, patch, shortest)
        return mask

    def cuts_off(self, mask: Bitmap) -> bool:
        """Whether something that touches the expected rope runs out of the part looked at."""
        if self._around_m is None or len(self.patches) != 1:
            return False
        (patch,), (height, width) = self.patches, mask.shape
        (rows, columns), inner = patch.window, mask[patch.window][:: patch.stride, :: patch.stride]
        sides: list[Window] = [np.s_[:1, :], np.s_[-1:, :], np.s_[:, :1], np.s_[:, -1:]]
        cuts = [rows.start, height - rows.stop, columns.start, width - columns.stop]
        sides = [side for side, px in zip(sides, cuts, strict=True) if px >= patch.stride]
        if not any(inner[side].any() for side in sides):
            return False
        labels = cv2.connectedComponents(np.ascontiguousarray(inner))[1]
        own = labels[patch.places(self.frame.intrinsics.pixels(self._around_m))]
        return any(np.isin(labels[side], own[own > 0]).any() for side in sides)

    def learn(self, line_px: Array, width_px: float, seen: Mask | None = None) -> RopeLook | None:
        """From a rope's centreline, or from those of its points that are `seen`."""
        count = int(min(polyline.length_m(line_px), _LONGEST_PX) / 2) + 2
        dense = polyline.spread(
            np.c_[line_px, np.ones(len(line_px)) if seen is None else seen], count
        )
        patch = self.patch_at(dense[:, :2])
        return learn_look(patch, dense[:, :2], width_px, dense[:, 2] > 0.99) if patch else None

    def around(self, points_m: Array) -> "Segmenter":
        return Segmenter(self.frame, self._diameter_m, self.table, points_m, self._wires_m)

    def patch_at(self, pixels_px: Array) -> Patch | None:
        """The one in which most of those places have the size that suits a rope."""

        def suited(patch: Patch) -> int:
            depths_m = patch.depth_m[patch.places(pixels_px)]
            fitting = _strides(self._thickest / depths_m[depths_m > 0]) == patch.stride
            return int(len(depths_m) + np.count_nonzero(fitting))

        return max(self.patches, key=suited, default=None)

    @cached_property
    def patches(self) -> list[Patch]:
        """The sharpest first."""
        return [
            Patch(self.frame, window, stride, width_px, self.table, self._diameter_m[0])
            for window, stride, width_px in self._windows()
            if min(each.stop - each.start for each in window) > 2 * stride
        ]

    def _windows(self) -> Iterator[tuple[Window, int, float]]:
        lens, size_px = self.frame.intrinsics, self.frame.depth_mm.shape[::-1]
        if (points_m := self._around_m) is None:
            depths_mm = self.frame.depth_mm[::8, ::8]
            widths_px = 1e3 * self._thickest / depths_mm[depths_mm > 0]
            strides = _strides(widths_px)
            for stride in np.flatnonzero(np.bincount(strides) > len(strides) / 50).tolist():
                width_px = float(np.quantile(widths_px[strides == stride], 0.9))
                yield np.s_[0 : size_px[1], 0 : size_px[0]], stride, width_px
            return
        widths_px = self._thickest / np.maximum(points_m[:, 2], 0.02)
        pixels_px, margins_px = lens.pixels(points_m), _MARGIN * widths_px[:, None]
        near = ((pixels_px > -margins_px / 2) & (pixels_px < size_px + margins_px / 2)).all(axis=1)
        strides = _strides(widths_px) * (near & (points_m[:, 2] > 0))
        for stride in np.unique(strides[strides > 0]).tolist():
            own = strides == stride
            left, top = (pixels_px - margins_px)[own].min(axis=0).clip(0, size_px).astype(int)
            right, bottom = (pixels_px + margins_px)[own].max(axis=0).clip(0, size_px).astype(int)
            yield np.s_[top:bottom, left:right], stride, float(widths_px[own].max())


def line_score(evidence: Array, *, faint: bool) -> Array:
    """Positive on rope. Faint evidence is averaged along longer lines."""
    best = np.full_like(evidence, -_MOST)
    for line in _LINES:
        along = cv2.filter2D(evidence, -1, line)
        np.maximum(best, cv2.filter2D(along, -1, line) if faint else along, out=best)
    if not faint:  # A pixel's own evidence keeps the outline sharp.
        return best + _OWN * evidence - _LEAST_SCORE
    # A faint background says little against a line that only grazes a plain stretch of rope.
    peak = cv2.dilate(best, np.ones((7, 7), np.uint8))
    return best - np.maximum(_OF_PEAK * (peak - _FAINT_PEAK), 0) - _LEAST_SCORE


def enlarged(score: Array, patch: Patch, shortest: float) -> Bitmap:
    """The mask at the frame's size, without specks, lumps, or the slit that a highlight leaves."""
    closed = cv2.morphologyEx(score, cv2.MORPH_CLOSE, AROUND)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((closed > 0).view(np.uint8))
    spans = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]) / patch.width_px
    areas_px = stats[:, cv2.CC_STAT_AREA]
    lumps = (spans < _LUMP_SPAN) & (areas_px > _LUMP_WIDTH * spans * patch.width_px**2)
    for label in np.flatnonzero(lumps | (spans < shortest) | (areas_px < _LEAST_PIXELS)):
        left, top, width, height = stats[label, :4]
        box = np.s_[top : top + height, left : left + width]
        closed[box][labels[box] == label] = -1
    if (stride := patch.stride) > 1:
        closed = cv2.resize(closed, None, fx=stride, fy=stride, interpolation=cv2.INTER_LINEAR)
    return (closed > 0).view(np.uint8) * np.uint8(255)


def _strides(widths_px: Array) -> np.ndarray:
    octaves = np.ceil(np.log2(widths_px / WIDEST_PX)).clip(0).astype(int)
    return np.minimum(2**octaves, _MOST_STRIDE)


def colored_like(frame: RgbdFrame, rope: RopeClass) -> Bitmap:
    """Thin things of the declared colour, if there is one. The user's own mask overrides it."""
    if frame.mask is not None:
        return given_mask(frame.mask)
    if not rope.color:
        return np.zeros(frame.depth_mm.shape, np.uint8)
    return Segmenter(frame, rope.diameter_m, None).mask(RopeLook.guessed(rope.rgb, relief=0))


def given_mask(mask: Bitmap) -> Bitmap:
    return (mask > 0).view(np.uint8) * np.uint8(255)
