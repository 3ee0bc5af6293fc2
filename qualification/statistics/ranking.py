"""Which of several policies succeeds most often, on paired starts, by a test valid at every look.

Only a start on which two differ says which is better. If the first is no better, it wins at most
half of those. A bettor who stakes on it, with a uniform belief about its share from a half to 1,
then has a wealth that reaches 1 / alpha with a chance of at most alpha, however long the play
(Ville's inequality; Robbins's mixture). The best must beat every other, and shares alpha with them.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln

from twinloop_types.geometry import Array

MAX_RIVALS = 8


def log_wealth(wins: ArrayLike, losses: ArrayLike) -> Array:
    won, lost = np.add(wins, 1), np.add(losses, 1)
    with np.errstate(divide="ignore"):
        return (won + lost - 1) * math.log(2) + betaln(won, lost) + np.log(betainc(lost, won, 0.5))


class Ranking:
    def __init__(self, rivals: int, confidence: float) -> None:
        self.starts, self.successes = 0, np.zeros(rivals, int)
        self.wins = np.zeros((rivals, rivals), int)
        """Starts on which the row succeeded, and the column did not."""
        self._most = np.zeros((rivals, rivals))
        self._needed = math.log(rivals / (1 - confidence))

    def add(self, successes: Sequence[bool]) -> None:
        won = np.array(successes)
        self.starts, self.successes = self.starts + 1, self.successes + won
        if won.any() and not won.all():
            self.wins += won[:, None] & ~won
            self._most = np.maximum(self._most, log_wealth(self.wins, self.wins.T))

    @property
    def p_values(self) -> Array:
        """That the row is no better than the column. Each holds whenever one stops."""
        return np.exp(-self._most)

    @property
    def best(self) -> int | None:
        beaten = (self._most >= self._needed).sum(axis=1)
        return int(beaten.argmax()) if beaten.max() == len(beaten) - 1 else None
