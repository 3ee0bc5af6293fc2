"""A chunk's rows by their times, as far as they have been checked."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import MAX_ROWS, Chunk


class Timeline:
    def __init__(self, times_s: Array, rows_rad: Array, gaps_m: Array) -> None:
        self._times_s, self._rows_rad, self._gaps_m = times_s, rows_rad, gaps_m
        self._checked = 1
        self.cut = ""
        """What its last row would do. The shield stops the arm short of that."""

    @classmethod
    def still(cls, positions_rad: Array) -> Self:
        return cls(np.zeros(1), positions_rad[None], np.empty(0))

    @classmethod
    def of(cls, chunk: Chunk) -> Self:
        return cls(chunk.times_s, chunk.positions_rad.reshape(len(chunk.times_s), -1), chunk.gaps_m)

    @property
    def end_s(self) -> float:
        return float(self._times_s[self._checked - 1])

    def check(self, objection: Callable[[Array], str | None], from_s: float, rows: int) -> None:
        """Some more of them. Those that are past need none."""
        if not self.cut:
            past = int(np.searchsorted(self._times_s, from_s))
            self._checked = max(self._checked, min(past, len(self._times_s) - 1))
        for row_rad in self._rows_rad[self._checked :][:rows]:
            if not self.cut:
                self._checked, self.cut = self._checked + 1, objection(row_rad) or ""

    def at(self, time_s: float) -> Array:
        place = float(np.interp(time_s, self._times_s[: self._checked], range(self._checked)))
        before, after = self._rows_rad[math.floor(place)], self._rows_rad[math.ceil(place)]
        return np.asarray(before + place % 1 * (after - before))

    def steps_rad(self, from_s: float) -> Array:
        later = self._rows_rad[np.searchsorted(self._times_s, from_s) : self._checked]
        return np.asarray(np.diff(later, axis=0, prepend=[self.at(from_s)]))

    def gap_m(self, time_s: float) -> float | None:
        """Of the row that is being headed for."""
        row = min(int(np.searchsorted(self._times_s, time_s, "right")), self._checked - 1)
        return float(self._gaps_m[row]) if len(self._gaps_m) else None


def check_chunk(chunk: Chunk, joints: int, max_gap_m: float, max_load_n: float) -> None:
    count, values = len(chunk.times_s), [chunk.positions_rad, chunk.times_s]
    for fine, wanted in (
        (count <= MAX_ROWS + 1, f"at most {MAX_ROWS} rows"),
        (len(chunk.positions_rad) == count * joints, f"{joints} positions for each time"),
        (len(chunk.gaps_m) in (0, count), "a gap for each time, or none"),
        (((chunk.gaps_m >= 0) & (chunk.gaps_m <= max_gap_m)).all(), "gaps that the fingers have"),
        (np.isfinite(np.concatenate(values)).all(), "finite numbers"),
        ((np.diff(chunk.times_s) > 0).all(), "times that rise"),
        (0 < chunk.speed <= 1 and chunk.patience_s > 0, "a speed up to 1, and some patience"),
        (0 < chunk.max_force_n <= max_load_n, "a max_force_n up to control.max_load_n"),
    ):
        if not fine:
            raise FaultError(FaultCode.BAD_GOAL, f"a chunk needs {wanted}")
