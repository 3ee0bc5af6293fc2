"""A rope that slides along itself changes nothing at the pads, but its tails change in length."""

import math
from collections import deque

import numpy as np

from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.geometry import Array
from twinloop_types.motion import TwinState

_LEAST_SLIDE_M = 0.004
"""Twice what a tail's measured length wanders by in a sound grasp."""
_REACH_M = 0.015
"""A rope that passes further from the tool is not what the fingers hold."""
_THICKEST = 1.5
"""The widest gap that can be a grasp of the rope, in its diameters."""
_IMAGES = 2
_OLDEST_S = 1.0


class Tails:
    """Measures along the seen rope, from each tip to where the twin says that the tool was."""

    def __init__(self) -> None:
        self._tool: deque[tuple[float, Array]] = deque()
        self._gap_m = math.nan
        self._first_m = np.full((2, 2), math.nan)
        """For the short tail and the long one, the least and the most that it first measured."""
        self._beyond = 0

    @property
    def slid(self) -> bool:
        return self._beyond >= _IMAGES

    def follow(self, twin: TwinState, now_s: float, *, gripping: bool) -> None:
        self._gap_m = twin.gap_m
        if not gripping:
            self._tool.clear()
            self._first_m[:], self._beyond = math.nan, 0
            return
        self._tool.append((now_s, twin.cell_from_tool.position_m))
        while self._tool[0][0] < now_s - _OLDEST_S:
            self._tool.popleft()

    def observe(self, rope: RopeEstimate) -> None:
        in_grasp = self._tool and self._tool[0][0] <= rope.stamp_s
        if not (in_grasp and rope.found and rope.registered):
            return
        # When the image was taken is not known, so the tool may have been anywhere since its stamp.
        since_m = [place_m for time_s, place_m in self._tool if time_s >= rope.stamp_s]
        tools_m = np.array(since_m or [self._tool[-1][1]])
        arcs_m, misses_m = polyline.project(rope.points_m, tools_m)
        along_m, miss_m = polyline.arc_lengths_m(rope.points_m), float(misses_m.min())
        near = np.linalg.norm(rope.points_m - tools_m[misses_m.argmin()], axis=1) < _REACH_M
        one_strand = near.any() and np.ptp(along_m[near]) < 3 * _REACH_M
        if not (one_strand and self._gap_m < _THICKEST * rope.size.diameter_m):
            return
        span_m = np.array([arcs_m.min(), arcs_m.max()])
        tails_m = np.stack([span_m, along_m[-1] - span_m[::-1]])
        tails_m[~rope.visible[[0, -1]]] = math.nan
        sigma_m = rope.sigma_m[near].max()
        if span_m.mean() > along_m[-1] / 2:
            tails_m = tails_m[::-1]
        if np.isnan(tails_m[0, 0]):  # The long tail alone is too loosely measured.
            return
        self._first_m = np.where(np.isnan(self._first_m), tails_m, self._first_m)
        # One tail gains what the other loses, so a wrong length of rope cancels.
        grown_m = tails_m - self._first_m[:, ::-1]
        least_m, most_m = np.nanmean([grown_m[0], -grown_m[1, ::-1]], axis=0)
        # The camera and the arm disagree along the rope by about as much as they do across it.
        doubt_m = math.hypot(_LEAST_SLIDE_M, REGION_95_SIGMAS * sigma_m, miss_m)
        self._beyond = self._beyond + 1 if max(least_m, -most_m) > doubt_m else 0
