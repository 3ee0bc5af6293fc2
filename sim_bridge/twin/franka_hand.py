"""Makes a gripper that goes to a gap, and squeezes what is in the way, of a Franka Hand.

Its `move` goes to a width and applies no force. Its `grasp` applies force, and closes until it
meets something, whatever the width. Neither may be sent while a goal runs.
"""

import math
from enum import Enum

from hardware_profiles.schema import Gripper

_SHORT_M = 0.001
_MOVED_M = 0.0003
_STILL_REPORTS = 2.5
_HUNG_S = 1.5
"""A move that meets something fails, or by some reports never ends."""


class HandOrder(Enum):
    MOVE = "move"
    GRASP = "grasp"
    CANCEL = "cancel"


class HandGoals:
    def __init__(self, gripper: Gripper, period_s: float) -> None:
        self.gap_m = math.nan
        """Where the fingers are wanted."""
        self.busy = False
        self._closed_m, self._period_s = gripper.opening[-1][1], period_s
        self._rest_s = _STILL_REPORTS / gripper.state_rate_hz
        self._due: HandOrder | None = None
        self._sent: HandOrder | None = None
        self._seen_m, self._still_s = math.nan, 0.0

    def aim(self, gap_m: float) -> None:
        self.gap_m, self.busy = gap_m, True
        self._due = HandOrder.GRASP if gap_m <= self._closed_m else HandOrder.MOVE

    def give_up(self) -> None:
        """The caller cancels whatever runs, which ends a squeeze too."""
        self.busy, self._due, self._sent = False, None, None

    def next(self, gap_m: float, *, running: bool, stopped: bool = False) -> HandOrder | None:
        """Once a tick. `running` is whether a goal is, and `stopped` whether someone else has
        stopped the last move."""
        self._still_s += self._period_s
        if not abs(gap_m - self._seen_m) <= _MOVED_M:
            self._seen_m, self._still_s = gap_m, 0.0
        if not self.busy:
            return None
        if self._due is None and self._sent is HandOrder.MOVE and gap_m > self.gap_m + _SHORT_M:
            if stopped or self._still_s < (_HUNG_S if running else self._rest_s):
                self.busy = not stopped
                return None
            self._due = HandOrder.GRASP
        if self._sent is HandOrder.GRASP and self.gap_m <= max(gap_m - _MOVED_M, self._closed_m):
            self._due = None  # It squeezes already, and a move would let go.
        if self._due is None:
            self.busy = running
            return None
        if running:
            return HandOrder.CANCEL
        self._sent, self._due, self._still_s = self._due, None, 0.0
        return self._sent
