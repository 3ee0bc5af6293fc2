"""The fingers while a policy moves them: few orders, and none that the shield objects to."""

import math
from itertools import pairwise

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.fingers import FingerMove, Fingers
from sim_bridge.twin.shield import Shield
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.motion import Grip

_ORDER_S, _LEAST_M, _CREEP_M = 0.1, 0.001, 0.00002
"""A gripper's driver takes goals, and not a stream."""
_HALVINGS = 10
_STRIDE_M, _FINE_M = 0.012, 0.001
"""Of the gap. Each finger goes half of it, which is less than its own thickness."""


class StreamFingers:
    def __init__(self, profile: Profile, feedback: RobotFeedback, fingers: Fingers) -> None:
        self._gripper, self._feedback, self._fingers = profile.maybe_gripper, feedback, fingers
        self._move: FingerMove | None = None
        self._now_s, self._ordered_s = 0.0, -math.inf
        self._squeezes = self.waits = False
        """The policy must wait for them."""
        self.stopped_by = ""

    @property
    def moving(self) -> bool:
        return self._move is not None

    @property
    def positions(self) -> tuple[float, ...]:
        """Where they are; and where they are going, if they may get there."""
        target, measured = self._fingers.target, self._feedback.finger_position(self._now_s)
        if measured is None:
            return (target,)
        return (measured, target) if self._move and not self._squeezes else (measured,)

    def observe(self, pads: ContactEstimate | None, now_s: float) -> None:
        """Once a tick. Raises FaultError if they are stuck."""
        self._now_s = now_s
        self._squeezes = pads is not None and pads.purchase in (Purchase.HELD, Purchase.SLIPPING)
        if self._move and self._fingers.ended(self._move, now_s, pads):
            self._move = None

    def pause(self) -> None:
        """They may be what presses. A grip that is made is kept."""
        if self._move and not self._squeezes:
            self._fingers.hold(self._now_s)
            self._move = None
        self.waits, self._ordered_s = True, self._now_s

    def follow(self, gap_m: float | None, shield: Shield, *, pressed: bool) -> None:
        if gap_m is None or not self._gripper or self._now_s < self._ordered_s + _ORDER_S:
            return
        told_m, self.stopped_by = self._fingers.gap_m(self._fingers.target), ""
        if self._move or abs(gap_m - told_m) >= _LEAST_M:
            self._ordered_s = self._now_s
            clear_m, near_m = self._sweep_m(gap_m, shield)
        else:
            clear_m = near_m = gap_m
        self.waits, way_m = near_m != gap_m, near_m - told_m
        if self.waits and way_m * (near_m - clear_m) <= 0:  # They have been sent beyond it.
            self._move = self._fingers.begin(Grip(clear_m), self._now_s)
            return
        if abs(way_m) < _LEAST_M and not self.waits:
            return
        for _ in range(0 if self._squeezes and way_m < 0 else _HALVINGS):
            position = self._gripper.position(told_m + way_m)
            if not (why := shield.finger_objection(position, _ORDER_S * (not pressed))):
                break
            self.waits, way_m = True, way_m / 2
            self.stopped_by = why if abs(way_m) < 10 * _CREEP_M else ""
        if not self.stopped_by:
            self._move = self._fingers.begin(Grip(told_m + way_m), self._now_s)

    def _sweep_m(self, gap_m: float, shield: Shield) -> tuple[float, float]:
        """The last gap on the way that is clear, and the first that may not be; or its end."""
        assert self._gripper
        now_m = self._fingers.gap_m(self.positions[0])
        way_m = 0 if self._squeezes and gap_m < now_m else abs(gap_m - now_m)
        if shield.beside_fixture and way_m > _FINE_M:  # They may graze a corner that is in doubt.
            return now_m, now_m + math.copysign(_FINE_M, gap_m - now_m)
        ways_m = np.copysign(np.arange(0, way_m, _STRIDE_M), gap_m - now_m)
        for clear_m, next_m in pairwise(now_m + ways_m):
            if shield.finger_objection(self._gripper.position(next_m), _ORDER_S, sweep=True):
                return float(clear_m), float(next_m)
        return gap_m, gap_m
