"""Splits a demonstration where the fingers close or open, and where they gain or lose the rope."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np

from twinloop_learning.demonstrations.demonstration import Demonstration, Track

_GAP_CHANGE_M = 0.0015
_IN_PLACE_M = 0.005
_CLEAR_M = (0.02, 0.06)
"""From where it let go, the hand is clear at its first rest within these, or at the second."""


class Kind(StrEnum):
    REACH = "reach"
    CLOSE = "close"
    CARRY = "carry"
    OPEN = "open"
    LEAVE = "leave"


@dataclass(frozen=True)
class Phase:
    kind: str
    """A `Kind`, or one of a task's own."""
    rows: range
    event: str
    """With which it begins."""


Boundary = tuple[int, str, str]
"""The first row of a phase, its kind and its event."""


def phases_of(demo: Demonstration, within: Callable[[range], list[Boundary]]) -> list[Phase]:
    """They cover the whole track. `within` finds a task's own in the rows of one hold."""
    track, spans = demo.track, holds(demo)
    starts: list[Boundary] = [(0, Kind.REACH if spans else Kind.LEAVE, "the recording begins")]
    for number, hold in enumerate(spans):
        following = spans[number + 1].start if number + 1 < len(spans) else len(track)
        starts.append((_closing(track, starts[-1][0], hold.start), Kind.CLOSE, "the fingers close"))
        starts.append((hold.start, Kind.CARRY, "they feel the rope"))
        starts += within(hold)
        starts.append((hold.stop, Kind.OPEN, "they let it go"))
        after = Kind.REACH if following < len(track) else Kind.LEAVE
        starts.append((_clear(track, hold.stop, following), after, "the hand is clear"))
    ends = [row for row, _, _ in starts[1:]] + [len(track)]
    return [
        Phase(kind, range(row, end), event)
        for (row, kind, event), end in zip(starts, ends, strict=True)
        if row < end
    ]


def holds(demo: Demonstration) -> list[range]:
    """Purchase may be reported for a moment after the fingers have begun to open."""
    edges = np.flatnonzero(np.diff(demo.holding, prepend=False, append=False)).tolist()
    found = []
    for start, stop in [*pairwise(edges)][::2]:
        gaps_m = demo.track.gaps_m[start:stop]
        opened = np.flatnonzero(gaps_m > gaps_m[0] + _GAP_CHANGE_M)
        found.append(range(start, start + int(opened[0]) if len(opened) else stop))
    return found


def _closing(track: Track, earliest: int, felt: int) -> int:
    """When the gap began to fall, with the hand where it then gripped."""
    away_m = np.linalg.norm(track.positions_m[earliest:felt] - track.positions_m[felt], axis=1)
    arrived = earliest + int(np.flatnonzero(away_m > _IN_PLACE_M).max(initial=-1)) + 1
    gaps_m = track.gaps_m[arrived : felt + 1]
    return arrived + int(np.flatnonzero(gaps_m > gaps_m.max() - _GAP_CHANGE_M / 3)[-1])


def _clear(track: Track, let_go: int, latest: int) -> int:
    away_m = np.linalg.norm(
        track.positions_m[let_go:latest] - track.positions_m[let_go - 1], axis=1
    )
    clear = (track.resting[let_go:latest] & (away_m > _CLEAR_M[0])) | (away_m > _CLEAR_M[1])
    return let_go + int(clear.argmax()) if clear.any() else latest
