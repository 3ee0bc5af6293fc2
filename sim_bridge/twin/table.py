"""Where the robot is believed to be over the table, and how surely.

Cameras and steps take the table to be as declared. Every error of the table, the tool and the
joints then shows as one: the robot's height over it. That is what a touch measures.
"""

import math

import numpy as np

from hardware_profiles.schema import Cell
from twinloop_types.geometry import Array, Pose

FELT_M = 0.0004
_HELD_M = 0.001
"""What is held may settle in the fingers."""
DOUBT_SLOPE = 0.01
"""By which the doubt grows along the table: half for its tilt, and half for the joints."""


def held_doubt_m(gripped_at_m: Array, now_at_m: Array) -> float:
    """Of a held part's height. It stood when it was gripped, which is as good as a touch."""
    return _HELD_M + DOUBT_SLOPE * math.dist(gripped_at_m[:2], now_at_m[:2])


class TableBelief:
    def __init__(self, cell: Cell) -> None:
        self._within_m, self._levelled = cell.table_within_m, cell.tilted(cell.slope).inverse()
        self.higher_m, self._sure_m = 0.0, FELT_M
        self._felt_at_m: Array | None = None
        self.gripped_at_m: Array = np.zeros(3)
        """Where the tool was when the fingers last moved."""

    @property
    def correction(self) -> Pose:
        return self._levelled.shifted(np.array([0.0, 0.0, -self.higher_m]))

    @property
    def felt_m(self) -> float:
        return math.nan if self._felt_at_m is None else self.higher_m

    def doubt_m(self, tool_m: Array) -> float:
        unfelt_m = self._within_m + abs(self.higher_m)
        if self._felt_at_m is None:
            return unfelt_m
        apart_m = math.dist(tool_m[:2], self._felt_at_m[:2])
        return min(unfelt_m, self._sure_m + DOUBT_SLOPE * apart_m)

    def find(self, tool_m: Array, higher_m: float, within_m: float = FELT_M) -> None:
        """The table under the tool is so much higher than was believed."""
        self.higher_m, self._felt_at_m, self._sure_m = self.higher_m + higher_m, tool_m, within_m

    def forget(self, clear_m: float) -> None:
        """The robot is believed to be this far from the table, and is never put into it."""
        self.higher_m, self._felt_at_m = min(0.0, self.higher_m + clear_m), None
