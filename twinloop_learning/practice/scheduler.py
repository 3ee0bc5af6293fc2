"""Chooses where to practise. No rate that is reported ever comes from its choices."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from twinloop_learning.practice.arena import Snapshot
from twinloop_learning.practice.play import Played
from twinloop_types.errors import InputError

Kind = Literal["fresh", "boundary", "recovery"]

AUDITED_SHARE = 0.15
_TARGETED_SHARE = 0.5
_KEPT = 64


@dataclass(frozen=True)
class Lesson:
    kind: Kind
    start: Snapshot | int
    audited: bool


@dataclass
class Scheduler:
    unused: range
    """Seeds that have not been practised yet."""
    targeted: bool = True
    boundary: list[Snapshot] = field(default_factory=list)
    """Starts from which some episodes succeeded and some failed, when they were last played."""
    recovery: list[Snapshot] = field(default_factory=list)
    """States from which a failure followed."""

    def plan(self, count: int, random: np.random.Generator) -> list[Lesson]:
        """The first is always fresh, so that hard starts never crowd out ordinary ones."""
        lessons: list[Lesson] = []
        for slot in range(count):
            audited, revisits = (random.random(2) < (AUDITED_SHARE, _TARGETED_SHARE)).tolist()
            waiting: list[tuple[Kind, list[Snapshot]]]
            waiting = [("boundary", self.boundary), ("recovery", self.recovery)]
            waiting = [each for each in waiting if each[1]]
            if self.targeted and slot and revisits and waiting:
                kind, starts = waiting[random.integers(len(waiting))]
                lessons.append(Lesson(kind, starts.pop(), audited))
            else:
                lessons.append(Lesson("fresh", self._fresh_seed(), audited))
        return lessons

    def note(self, results: Sequence[Played]) -> None:
        for result in results:
            if result.start and len({each.success for each in result.episodes}) > 1:
                self.boundary = [*self.boundary, result.start][-_KEPT:]
            if result.stumble:
                self.recovery = [*self.recovery, result.stumble][-_KEPT:]

    def _fresh_seed(self) -> int:
        if not self.unused:
            raise InputError("Every training seed has been used. Give more --seeds.")
        seed, self.unused = self.unused[0], self.unused[1:]
        return seed
