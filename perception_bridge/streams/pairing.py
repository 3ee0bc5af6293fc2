"""Finds the messages of several streams that were taken at one moment, by their stamps."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

MOST_HELD = 64
"""Messages of one stream."""
_TOLERANCE = 0.6
"""Of the faster stream's period: over a half, so that streams out of phase still pair."""
_RECENT = 16
_RESTART_AFTER = 3
_COUNTS = ("paired", "unused", "late", "duplicated", "missing", "clock_restarts")

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Stamped(Generic[T]):
    stamp_s: float
    arrived_s: float
    value: T


class _Stream(Generic[T]):
    def __init__(self) -> None:
        self.held: list[Stamped[T]] = []
        """In order of arrival."""
        self.recent_s: deque[float] = deque(maxlen=_RECENT)
        self.given_s = -math.inf

    @property
    def period_s(self) -> float:
        """The lower quartile of the gaps, which neither drops nor jitter move much."""
        gaps_s = sorted(after - before for before, after in pairwise(sorted(self.recent_s)))
        return gaps_s[len(gaps_s) // 4] if gaps_s else math.inf


class Pairer(Generic[T]):
    """The first stream leads. Its stamps only rise from one set to the next, unless its clock
    restarts; no message is given twice."""

    def __init__(self, streams: Sequence[str], rate_hz: float, hold_s: float) -> None:
        """A message waits `hold_s` for the others."""
        self._names, self._period_s, self._hold_s = tuple(streams), 1 / rate_hz, hold_s
        self.counts = dict.fromkeys(_COUNTS, 0)
        """`paired` is in sets, and `missing` in gaps of the leading stream. The rest are
        messages of any stream."""
        self._start_afresh()

    @property
    def held(self) -> int:
        return sum(len(stream.held) for stream in self._streams.values())

    def add(self, name: str, stamp_s: float, value: T, now_s: float) -> None:
        if name == self._names[0] and self._has_restarted(stamp_s):
            self.counts["clock_restarts"] += 1
            self.counts["unused"] += self.held
            self._start_afresh()
        stream = self._streams[name]
        if stamp_s in stream.recent_s or any(stamp_s == each.stamp_s for each in stream.held):
            self.counts["duplicated"] += 1
            return
        if name == self._names[0]:
            self._count_gap(stream, stamp_s)
        stream.recent_s.append(stamp_s)
        if stamp_s <= stream.given_s:
            self.counts["late"] += 1
            return
        stream.held.append(Stamped(stamp_s, now_s, value))
        self._keep(stream, stream.held[-MOST_HELD:])

    def take(self, now_s: float) -> dict[str, Stamped[T]] | None:
        """The newest whole set, by stream. Whatever is older is dropped."""
        found = self._newest_set()
        self.counts["paired"] += found is not None
        for name, stream in self._streams.items():
            if found:
                stream.given_s = found[name].stamp_s
                stream.held.remove(found[name])
            waiting = [each for each in stream.held if now_s - each.arrived_s <= self._hold_s]
            self._keep(stream, [each for each in waiting if each.stamp_s > stream.given_s])
        return found

    def _start_afresh(self) -> None:
        self._streams: dict[str, _Stream[T]] = {name: _Stream() for name in self._names}
        self._behind_s: list[float] = []

    def _has_restarted(self, stamp_s: float) -> bool:
        """One stamp from long ago is a straggler. Several in a row, rising, are a new clock."""
        if stamp_s >= self._streams[self._names[0]].given_s - self._hold_s:
            self._behind_s = []
        elif stamp_s not in self._behind_s:
            self._behind_s = [*(each for each in self._behind_s if each < stamp_s), stamp_s]
        return len(self._behind_s) >= _RESTART_AFTER

    def _count_gap(self, stream: _Stream[T], stamp_s: float) -> None:
        if len(stream.recent_s) < _RESTART_AFTER:
            return
        gap = round((stamp_s - max(stream.recent_s)) / stream.period_s)
        if gap > 1 and gap * stream.period_s < 60:  # A longer one is a step of the clock.
            self.counts["missing"] += gap - 1
        elif gap < 0 and stamp_s > min(stream.recent_s):
            self.counts["missing"] = max(self.counts["missing"] - 1, 0)

    def _keep(self, stream: _Stream[T], kept: list[Stamped[T]]) -> None:
        self.counts["unused"] += len(stream.held) - len(kept)
        stream.held = kept

    def _newest_set(self) -> dict[str, Stamped[T]] | None:
        if not all(stream.held for stream in self._streams.values()):
            return None
        leader = self._streams[self._names[0]]
        period_s = min(self._period_s, leader.period_s)
        tolerances_s = {
            name: _TOLERANCE * min(period_s, stream.period_s)
            for name, stream in self._streams.items()
        }
        for stamp_s in sorted((each.stamp_s for each in leader.held), reverse=True):
            found = {
                name: min(stream.held, key=lambda each: abs(each.stamp_s - stamp_s))
                for name, stream in self._streams.items()
            }
            if all(abs(found[name].stamp_s - stamp_s) <= tolerances_s[name] for name in found):
                return found
        return None
