"""Whether the fingers hold something: none, then held, then perhaps slipping or lost."""

import math
from collections import Counter

from perception_bridge.touch.feeling import Feeling
from perception_bridge.touch.fingers import Fingers
from perception_bridge.touch.tails import Tails
from twinloop_types.estimates import Purchase

_GRIP_SETTLE_S = 0.1
_LIMIT_SHARE = 0.9
"""Of the least friction that the profile declares."""
_BREAKAWAY_N = 3.0
"""A pull that falls by this much, and by half, has slipped."""
_PEAK_MEMORY_S = 0.2


class GraspMonitor:
    """The pads say that something is squeezed, and the gap that it is not each other.

    Slipping and lost are kept until the fingers are told to open.
    """

    def __init__(
        self, fingers: Fingers, tails: Tails, grip_n: float, least_friction: float
    ) -> None:
        self.purchase = Purchase.NONE
        self.counts: Counter[str] = Counter()
        self._fingers, self._grip_n, self._friction = fingers, grip_n, least_friction
        self._tails = tails
        self._squeezed_s = self._lowest_command_m = math.inf
        self._peak_n, self._peak_s = 0.0, -math.inf

    def update(self, pads: Feeling | None, pull_n: float, felt_s: float) -> bool:
        """Returns whether a grasp has just been made. `felt_s` stands still with a silent pad."""
        fingers = self._fingers
        if self.purchase is Purchase.NONE:
            return self._take(pads, felt_s)
        self._lowest_command_m = min(self._lowest_command_m, fingers.command_m)
        if self.purchase is Purchase.LOST:
            if fingers.command_m > self._lowest_command_m + fingers.tolerance_m:
                self.purchase = Purchase.NONE
        elif not (fingers.apart and pads.squeezed if pads else fingers.keeping):
            self.purchase = Purchase.NONE if self._letting_go else Purchase.LOST
            if self.purchase is Purchase.LOST:
                self.counts["lost"] += 1
        elif self.purchase is Purchase.HELD and (cue := self._cue(pads, pull_n, felt_s)):
            self.purchase = Purchase.SLIPPING
            self.counts[f"slip {cue}"] += 1
        return False

    @property
    def _letting_go(self) -> bool:
        fingers = self._fingers
        eased = fingers.command_m > self._lowest_command_m + fingers.tolerance_m
        return eased and fingers.told_to_let_go

    def _take(self, pads: Feeling | None, felt_s: float) -> bool:
        fingers = self._fingers
        # The pads may still be pressed when the fingers have just been told to open.
        opening = fingers.command_m > fingers.gap_m + fingers.tolerance_m
        squeezed = pads is not None and pads.squeezed and fingers.apart and not opening
        self._squeezed_s = min(self._squeezed_s, felt_s) if squeezed else math.inf
        settled = felt_s - self._squeezed_s >= _GRIP_SETTLE_S and fingers.still
        if not (settled if pads else fingers.blocked):
            return False
        self.purchase, self._squeezed_s = Purchase.HELD, math.inf
        self._peak_n, self._lowest_command_m = 0.0, fingers.command_m
        fingers.grasped()
        return True

    def _cue(self, pads: Feeling | None, pull_n: float, felt_s: float) -> str | None:
        if self._letting_go:
            return None
        peak_n = self._peak_n * math.exp(min(self._peak_s - felt_s, 0.0) / _PEAK_MEMORY_S)
        self._peak_n, self._peak_s = max(peak_n, pull_n), felt_s
        normal_n = pads.normal_n if pads else self._grip_n
        cues = {  # Every comparison with an unmeasured pull is false.
            "moved": pads is not None and pads.moved,
            "narrowed": self._fingers.narrowed,
            "friction_limit": pull_n > _LIMIT_SHARE * 2 * self._friction * normal_n,
            "breakaway": peak_n - pull_n > max(_BREAKAWAY_N, pull_n),
            "tail": self._tails.slid,
        }
        return next((cue for cue, seen in cues.items() if seen), None)
