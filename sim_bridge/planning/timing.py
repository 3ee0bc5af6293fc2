"""The quickest way along a curve from rest to rest: time-optimal path parameterization.

The square of the speed is integrated forwards and backwards, under the limits of each cell.
Jerk is left to the command filter.
"""

import bisect
import math
from typing import NamedTuple

import numpy as np

from twinloop_types.geometry import Array


class Limits(NamedTuple):
    """On the rate of a curve's parameter, in each cell of a grid over it."""

    speed: Array
    acceleration: Array
    """Where it is straight."""
    turning: Array
    """The square of the speed at which its bend alone takes all the acceleration."""


class Timing:
    def __init__(self, grid: Array, limits: Limits) -> None:
        steps, cells = np.diff(grid), np.minimum(limits.speed**2, limits.turning)
        squares = [0.0, *np.minimum(cells[:-1], cells[1:]).tolist(), 0.0]
        gains = 2 * steps * limits.acceleration
        pairs = [*zip(gains.tolist(), (1 + gains / limits.turning).tolist(), strict=True)]
        for cell, (gain, bend) in enumerate(pairs):
            squares[cell + 1] = min(squares[cell + 1], (squares[cell] + gain) / bend)
        for cell, (gain, bend) in reversed([*enumerate(pairs)]):
            squares[cell] = min(squares[cell], (squares[cell + 1] + gain) / bend)
        speeds = np.sqrt(squares)
        times_s = np.append(0, (2 * steps / (speeds[:-1] + speeds[1:])).cumsum())
        self._grid: list[float] = grid.tolist()
        self._speeds: list[float] = speeds.tolist()
        self._times_s: list[float] = times_s.tolist()
        self.duration_s = self._times_s[-1]

    def at(self, time_s: float) -> float:
        if time_s >= self.duration_s:
            return self._grid[-1]
        cell = bisect.bisect(self._times_s, time_s) - 1
        since_s = time_s - self._times_s[cell]
        return self._grid[cell] + since_s * (self._speeds[cell] + since_s * self._gain(cell) / 2)

    def when(self, place: float) -> float:
        cell = min(max(bisect.bisect(self._grid, place) - 1, 0), len(self._grid) - 2)
        gone, speed = max(place - self._grid[cell], 0.0), self._speeds[cell]
        then = math.sqrt(max(speed**2 + 2 * self._gain(cell) * gone, 0.0))
        return self._times_s[cell] + (2 * gone / (speed + then) if gone else 0.0)

    def _gain(self, cell: int) -> float:
        rise = self._speeds[cell + 1] - self._speeds[cell]
        return rise / (self._times_s[cell + 1] - self._times_s[cell])
