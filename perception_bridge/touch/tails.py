"""A rope that slides along itself changes nothing at the pads, but its tails change in length."""

import math
from collections import deque
from dataclasses import dataclass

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
_DRIFT, _MOST_DRIFT_M = 0.25, 0.008
"""Of the way that the tool has gone: the camera errs otherwise there, and sees another side."""
_SAME_PLACE_M, _SHARPER_M = 0.005, 0.0005
_IMAGES = 2
_OLDEST_S = 1.0


@dataclass(eq=False)
class _Measured:
    tool_m: Array
    tails_m: Array
    """For the short tail and the long one, the least and the most that it may be."""

    def slide_m(self, later: "_Measured") -> float:
        """The least that the rope has slid since. A tail that is seen only now is taken in."""
        self.tails_m = np.where(np.isnan(self.tails_m), later.tails_m, self.tails_m)
        # One tail gains what the other loses, so a wrong length of rope cancels.
        grown_m = later.tails_m - self.tails_m[:, ::-1]
        least_m, most_m = np.nanmean([grown_m[0], -grown_m[1, ::-1]], axis=0)
        drift_m = min(_DRIFT * math.dist(self.tool_m, later.tool_m), _MOST_DRIFT_M)
        return float(max(least_m, -most_m)) - drift_m

    def gives_way_to(self, later: "_Measured") -> bool:
        """To one from another place, or to a sharper one as the tool comes to rest."""
        sharper_m = np.ptp(self.tails_m[0]) - np.ptp(later.tails_m[0])
        return bool(sharper_m > _SHARPER_M) or math.dist(self.tool_m, later.tool_m) > _SAME_PLACE_M


class Tails:
    """Measures along the seen rope, from each tip to where the twin says that the tool was."""

    def __init__(self) -> None:
        self._tool: deque[tuple[float, Array]] = deque()
        self._gap_m = math.nan
        self._earlier: list[_Measured] = []
        """The first of this grasp, and the first sharp one from where the tool now is."""
        self._beyond = 0

    @property
    def slid(self) -> bool:
        return self._beyond >= _IMAGES

    def follow(self, twin: TwinState, now_s: float, *, gripping: bool) -> None:
        self._gap_m = twin.gap_m
        if not gripping:
            self._tool.clear()
            self._earlier, self._beyond = [], 0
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
        now = _Measured(tools_m[-1], tails_m)
        slide_m = max((each.slide_m(now) for each in self._earlier), default=0.0)
        if not self._earlier or self._earlier[-1].gives_way_to(now):
            self._earlier = [*self._earlier[:1], now]
        # The camera and the arm disagree along the rope by about as much as they do across it.
        doubt_m = math.hypot(_LEAST_SLIDE_M, REGION_95_SIGMAS * sigma_m, miss_m)
        self._beyond = self._beyond + 1 if slide_m > doubt_m else 0
