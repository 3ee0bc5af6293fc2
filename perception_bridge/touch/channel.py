"""Decides which of one topic's readings are news, and how old the newest is."""

import math
from collections import Counter

import numpy as np

STALE_S = 0.5
_MAX_N = 1e4
_NEW_CLOCK_S, _NEW_CLOCK_READINGS = 1.0, 5
"""Stamps that stay in the past this long, or rise there so often, mean a clock that has stepped."""
_CLOCK_SKEW = 0.01
"""How much slower than ours a driver's clock may run."""


class Channel:
    """A driver's clock is not trusted, so a reading is late only beside the promptest so far."""

    def __init__(self, name: str, *, noisy: bool) -> None:
        self.heard_s = -math.inf
        self.counts: Counter[str] = Counter()
        self._name, self._noisy, self._problem = name, noisy, ""
        self._stamp_s = self._arrived_s = self._changed_s = -math.inf
        self._promptest_s = math.inf
        self._behind_s: list[float] = []
        self._values = b""

    def fresh(self, now_s: float) -> bool:
        return now_s - self.heard_s <= STALE_S

    def refuse(self, problem: str) -> None:
        self._problem = problem
        self._count("bad")

    def take_problem(self) -> str:
        """What was wrong with the last bad reading, once."""
        problem, self._problem = self._problem, ""
        return problem

    def admit(
        self, values: np.ndarray, shape: tuple[int, ...], stamp_s: float, now_s: float
    ) -> bool:
        if values.shape != shape:
            self.refuse(f"its shape is {values.shape}, and the profile says {shape}")
            return False
        if values.dtype.kind == "f" and not np.abs(values).max() < _MAX_N:
            self.refuse(f"it has values that are not finite or are beyond {_MAX_N:g}")
            return False
        late_s = self._late_s(stamp_s, now_s) if stamp_s else 0.0
        if late_s is None or self._frozen(values, now_s):
            return False
        self.heard_s = max(self.heard_s, now_s - late_s)
        return True

    def _late_s(self, stamp_s: float, now_s: float) -> float | None:
        behind = stamp_s < self._stamp_s
        self._behind_s = (
            [*(each for each in self._behind_s if each < stamp_s), stamp_s] if behind else []
        )
        if len(self._behind_s) >= _NEW_CLOCK_READINGS or (
            behind and now_s - self._arrived_s > _NEW_CLOCK_S
        ):
            self._promptest_s, self._behind_s = math.inf, []
        elif stamp_s <= self._stamp_s:
            self._count("repeated" if stamp_s == self._stamp_s else "out_of_order")
            return None
        skew_s = _CLOCK_SKEW * (now_s - self._arrived_s)
        self._promptest_s = min(self._promptest_s + skew_s, now_s - stamp_s)
        self._stamp_s, self._arrived_s = stamp_s, now_s
        late_s = now_s - stamp_s - self._promptest_s
        if late_s > STALE_S:
            self._count("late")
            return None
        return late_s

    def _frozen(self, values: np.ndarray, now_s: float) -> bool:
        """A driver that has lost its sensor may stamp the last reading anew. Zeros may be real."""
        last, self._values = self._values, values.tobytes()
        if self._values != last or not (self._noisy and values.any()):
            self._changed_s = now_s
        elif now_s - self._changed_s > STALE_S:
            self.heard_s = min(self.heard_s, self._changed_s)
            self._count("frozen")
            return True
        return False

    def _count(self, kind: str) -> None:
        self.counts[f"{self._name} {kind}"] += 1
