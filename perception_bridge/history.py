"""The twin's recent states, to look up what it knew of the moment when an image was taken."""

import math
from collections import deque

import numpy as np

from perception_bridge.streams.clock import Exposure
from twinloop_types import polyline
from twinloop_types.geometry import Array
from twinloop_types.motion import TwinMode, TwinState

_STATES = 64
_FRESH_S = 0.5
_RAD_PER_S = 0.02
"""Lets time decide between states in which the arm has the same pose."""
_SAME_POSE_RAD = 0.02
_STILL_GAP_M = 0.001
_STILL_RAD = 0.0006
_MOST_GAP_S = 0.15


class TwinHistory:
    def __init__(self) -> None:
        self._states: deque[TwinState] = deque(maxlen=_STATES)
        self._offset_s = 0.0
        """From the twin's clock to ours."""

    def add(self, state: TwinState, now_s: float) -> None:
        if state.mode is not TwinMode.WAITING:
            self._states.append(state)
            self._offset_s = now_s - state.stamp_s

    def state_at(self, time_s: float) -> TwinState | None:
        """The nearest in time, unless the twin was silent then."""
        stamp_s = time_s - self._offset_s
        nearest = min(self._states, key=lambda s: abs(s.stamp_s - stamp_s), default=None)
        return nearest if nearest and abs(nearest.stamp_s - stamp_s) < _FRESH_S else None

    def joints_at(self, exposure: Exposure) -> tuple[Array, Array] | None:
        """Measured positions and velocities, unless the twin was silent around that moment."""
        stamp_s = exposure.likely_s - (0.0 if exposure.stamped else self._offset_s)
        before = next((s for s in reversed(self._states) if s.stamp_s < stamp_s), None)
        after = next((s for s in self._states if s.stamp_s >= stamp_s), None)
        if before and not after and len(self._states) > 1:  # The frame has overtaken the joints.
            before, after = self._states[-2], before
        if not (before and after):
            return None
        apart_s = after.stamp_s - before.stamp_s
        if not (apart_s > 0 and max(stamp_s, after.stamp_s) - before.stamp_s < _MOST_GAP_S):
            return None
        rad_s = (after.measured_rad - before.measured_rad) / apart_s
        return before.measured_rad + rad_s * (stamp_s - before.stamp_s), rad_s

    def still_since(self, time_s: float, within_rad: float = _STILL_RAD) -> bool:
        """Whether arm and fingers have been still since then, so that latency does not matter."""
        stamp_s = time_s - self._offset_s
        states = [each for each in self._states if each.stamp_s >= stamp_s]
        if len(states) < 2 or np.ptp([each.gap_m for each in states]) > _STILL_GAP_M:
            return False
        return bool(np.ptp([each.measured_rad for each in states], axis=0).max() < within_rad)

    def carried_rope_m(self, measured_rad: Array, time_s: float) -> Array | None:
        """The twin's rope when its arm, which leads, was where the real one is in the image.

        None while the twin's rope follows perception: its motion is then our own echo.
        """
        states = [s for s in self._states if len(s.rope_points_m) and math.isnan(s.rope_error_m)]
        if len(states) < 2:
            return None
        after_s = np.array([s.stamp_s for s in states]) + self._offset_s - time_s
        path = np.column_stack([np.array([s.twin_rad for s in states]), _RAD_PER_S * after_s])
        arc, miss_rad = polyline.project(path, np.append(measured_rad, 0.0)[None])
        if miss_rad[0] > _SAME_POSE_RAD:
            return None
        place = float(np.interp(arc[0], polyline.arc_lengths_m(path), np.arange(len(path))))
        index = min(int(place), len(path) - 2)
        before_m, after_m = states[index].rope_points_m, states[index + 1].rope_points_m
        return before_m + (place - index) * (after_m - before_m)
