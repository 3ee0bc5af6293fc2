"""Paths for the twin's arm, as joint setpoints over the path's own time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from hardware_profiles.schema import Profile
from sim_bridge.planning.legs import Leg
from sim_bridge.planning.timing import Limits, Timing
from twinloop_types.geometry import Array

_SHARE = 0.5
"""Of the joints' limits, so that the command filter has some left to track with."""
_SWEEP_RAD = 0.01
"""At full reach, the tool moves about 10 mm in this."""
_LEAST_BLEND_M = 0.00005
_HAND_M = 0.15
"""A turn of the wrist moves the hand by about this for each radian, though the tool stays."""
_CELL_RAD, _CELLS = 0.01, (24, 400)
_RUN_UP = np.array([0.001, 0.004, 0.015])
"""Shares of a stretch, for finer cells at its ends: a slow one is up to speed at once."""
_SAME_RAD, _NEXT_TO_NOTHING = 1e-9, 1e-6


class Path(ABC):
    knots_rad: list[Array]
    """Poses between which it is nearly straight in the joints."""
    duration_s: float

    @abstractmethod
    def share(self, time_s: float) -> float:
        """Of the way, from 0 to 1."""

    @abstractmethod
    def near_rad(self, share: float) -> Array: ...

    def setpoint_rad(self, time_s: float) -> Array:
        return self.near_rad(self.share(time_s))


def sweep(knots_rad: list[Array]) -> list[Array]:
    """Poses close enough together to check a path by."""
    poses_rad = [knots_rad[0]]
    for start_rad, end_rad in pairwise(knots_rad):
        steps = int(np.abs(end_rad - start_rad).max() / _SWEEP_RAD) + 1
        poses_rad.extend(np.linspace(start_rad, end_rad, steps + 1)[1:])
    return poses_rad


class BlendedPath(Path):
    """Legs in turn. At each corner the next begins as the last fades, which makes a parabola."""

    def __init__(self, profile: Profile, legs: Sequence[Leg]) -> None:
        self._profile, self.legs = profile, tuple(legs)
        self.corners_rad = np.append(0, np.cumsum([leg.length_rad for leg in legs]))
        """The distances at which the legs begin, and at which the last one ends."""
        self.length_rad = float(self.corners_rad[-1])
        self.blends_rad = np.array([0, *(_blend_rad(*pair) for pair in pairwise(legs)), 0])
        """How far the rounding reaches to either side of each."""
        rounded = self.corners_rad[:, None] + self.blends_rad[:, None] * np.linspace(-1, 1, 7)
        own = [start + leg.curve.x for start, leg in zip(self.corners_rad, legs, strict=False)]
        knots = _distinct(np.concatenate([rounded.ravel(), *own]))
        values, slopes = self._superposed(knots)
        self._curve = CubicHermiteSpline(knots, values, slopes)
        self.knots_rad = [*values[:, :-3]]
        self.slow([], 0.0, 0.0)

    def slow(
        self, stretches: list[tuple[float, float, float]], before_s: float, after_s: float
    ) -> list[tuple[float, float]]:
        """Times it anew, and returns when each stretch begins and ends.

        Each is from one share to another, at most so many shares a second. The path rests for
        `before_s` before one, and for `after_s` after whatever leads up to it, and after it.
        """
        self._runs: list[tuple[float, float, Timing]] = []
        self.duration_s, spans_s, share = 0.0, [], 0.0

        def go(end: float, rate: float = math.inf) -> None:
            timing = self._timing(share * self.length_rad, end * self.length_rad, rate)
            self._runs.append((self.duration_s, share, timing))
            self.duration_s += timing.duration_s

        for start, end, rate in stretches:
            if start > share:
                go(start)
                self.duration_s += after_s
            share, self.duration_s = start, self.duration_s + before_s
            go(end, rate)
            spans_s.append((self._runs[-1][0], self.duration_s))
            share, self.duration_s = end, self.duration_s + after_s
        if share < 1:
            go(1.0)
        return spans_s

    def share(self, time_s: float) -> float:
        for start_s, _, timing in reversed(self._runs):
            if time_s >= start_s:
                return timing.at(time_s - start_s) / self.length_rad
        return 0.0

    def when_s(self, share: float) -> float:
        start_s, _, timing = next(run for run in reversed(self._runs) if share >= run[1])
        return start_s + timing.when(share * self.length_rad)

    def near_rad(self, share: float | Array) -> Array:
        return np.asarray(self._curve(share * self.length_rad)[..., :-3])

    def corner_rad(self, leg: int) -> list[Array]:
        """The knots of the rounding with which that leg begins."""
        knots = self._curve.x
        start_rad, end_rad = self.corners_rad[leg] + self.blends_rad[leg] * np.array([-1, 1])
        inner = knots[(start_rad < knots) & (knots < end_rad)]
        return [*self._curve([start_rad, *inner, end_rad])[:, :-3]]

    def _superposed(self, knots: Array) -> tuple[Array, Array]:
        values = np.zeros((len(knots), self.legs[0].curve.c.shape[-1]))
        slopes = np.zeros_like(values)
        corners = [*zip(self.corners_rad.tolist(), self.blends_rad.tolist(), strict=True)]
        for leg, (begins, ends) in zip(self.legs, pairwise(corners), strict=True):
            first = np.searchsorted(knots, begins[0] - begins[1] - _SAME_RAD)
            last = np.searchsorted(knots, ends[0] + ends[1] + _SAME_RAD)
            gone, rate = np.subtract(
                _faded_in(knots[first:last] - begins[0], begins[1], 1.0),
                _faded_in(knots[first:last] - ends[0], ends[1], 0.0),
            )
            start = leg.curve(0.0)
            values[first:last] += leg.curve(gone) - start
            values[last:] += leg.curve(leg.length_rad) - start
            slopes[first:last] += leg.curve(gone, 1) * rate[:, None]
        return values + self.legs[0].curve(0.0), slopes

    def _timing(self, start_rad: float, end_rad: float, rate: float) -> Timing:
        span_rad, knots = end_rad - start_rad, self._curve.x
        even = np.linspace(0, 1, int(np.clip(span_rad / _CELL_RAD, *_CELLS)))
        grid = start_rad + span_rad * np.concatenate([even, _RUN_UP, 1 - _RUN_UP])
        grid = np.unique(np.append(grid, knots[(start_rad < knots) & (knots < end_rad)]))
        grid = grid[np.append(np.diff(grid) > _NEXT_TO_NOTHING * span_rad, True)]
        middles = (grid[:-1] + grid[1:]) / 2
        slopes, bends = _sizes(self._curve(grid, 1)), _sizes(self._curve(middles, 2))
        slopes = np.maximum(slopes[:-1], slopes[1:])
        arm, control = self._profile.arm, self._profile.control
        legs = np.searchsorted(self.corners_rad[1:-1], middles)
        speeds = np.array([[leg.joint_speed_rad_s, leg.tool_speed_m_s] for leg in self.legs])[legs]
        joints_rad_s = np.minimum(speeds[:, :1], _SHARE * arm.per_joint("max_velocity_rad_s"))
        most = np.tile(
            [*(_SHARE * arm.per_joint("max_acceleration_rad_s2")), control.tool_acceleration_m_s2],
            (len(middles), 1),
        )
        most[np.isinf(speeds[:, 1]), -1] = math.inf
        speed = (np.hstack([joints_rad_s, speeds[:, 1:]]) / slopes).min(axis=1)
        speed = np.minimum(speed, rate * self.length_rad)
        return Timing(grid, Limits(speed, (most / slopes).min(axis=1), (most / bends).min(axis=1)))


def _blend_rad(before: Leg, after: Leg) -> float:
    slopes = before.curve(before.length_rad, 1), after.curve(0.0, 1)
    reach_m = max(_HAND_M, *(math.hypot(*slope[-3:]) for slope in slopes))
    wanted_rad = max(before.blend_m, _LEAST_BLEND_M) / reach_m
    return min(wanted_rad, before.length_rad / 2, after.length_rad / 2)


def _faded_in(past: Array, blend: float, on_corner: float) -> tuple[Array, Array]:
    """max(past, 0), rounded within `blend` of 0; and its slope."""
    if not blend:
        return np.maximum(past, 0), np.full(len(past), on_corner)
    slope = np.clip((past + blend) / (2 * blend), 0, 1)
    return np.where(past < blend, blend * slope**2, past), slope


def _sizes(rates: Array) -> Array:
    """Of each joint's, and of the tool's."""
    tool = np.linalg.norm(rates[:, -3:], axis=1, keepdims=True)
    return np.hstack([np.abs(rates[:, :-3]), tool]).clip(min=_NEXT_TO_NOTHING)


def _distinct(knots: Array) -> Array:
    knots = np.unique(knots)
    return knots[np.append(np.diff(knots) > _SAME_RAD, True)]
