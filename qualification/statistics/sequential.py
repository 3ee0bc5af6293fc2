"""A stopping rule that stays valid when it is looked at after every trial.

With k successes in n independent trials at a true rate p, `tilt**k / (1 - p + p * tilt)**n` is a
martingale of mean 1, for any tilt chosen beforehand. By Ville's inequality it ever reaches 1 / risk
with a probability of at most that risk. The rates at which it has are ruled out, and solving for p
gives a bound. The tilt is the odds ratio of the expected rate to the threshold, so that the rule is
Wald's sequential probability ratio test between the two.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

from qualification.statistics.bounds import (
    MAX_TRIALS,
    check_confidence,
    check_counts,
    check_fraction,
)
from twinloop_types.errors import InputError

MIN_MARGIN = 1e-6


@dataclass(frozen=True)
class SequentialRule:
    """Every field must be chosen before the first trial."""

    threshold: float
    expected_rate: float
    confidence: float = 0.95
    power: float = 0.9

    def __post_init__(self) -> None:
        check_fraction("threshold", self.threshold)
        check_fraction("expected rate", self.expected_rate)
        check_fraction("power", self.power)
        check_confidence(self.confidence)
        if self.expected_rate < self.threshold + MIN_MARGIN:
            raise InputError(
                f"The expected rate, {self.expected_rate}, is not above the threshold, "
                f"{self.threshold}. Give the rate that you expect of a skill that should qualify."
            )

    def lower_bound(self, successes: int, trials: int) -> float:
        """One-sided, and valid whenever and whyever the trials stopped."""
        check_counts(successes, trials)
        return self._bound(successes, trials, 1 - self.confidence)

    def upper_bound(self, successes: int, trials: int) -> float:
        """Likewise."""
        check_counts(successes, trials)
        return 1 - self._bound(trials - successes, trials, 1 - self.confidence)

    def futile(self, successes: int, trials: int) -> bool:
        """The expected rate is ruled out. If it is true, that has a chance of at most 1 - power."""
        check_counts(successes, trials)
        return 1 - self._bound(trials - successes, trials, 1 - self.power) <= self.expected_rate

    def qualifies(self, successes: int, trials: int) -> bool:
        return self.lower_bound(successes, trials) >= self.threshold

    def decided(self, successes: int, trials: int) -> bool:
        return self.qualifies(successes, trials) or self.futile(successes, trials)

    @property
    def least_trials(self) -> int:
        """The run of successes that qualifies."""
        return bisect_left(range(MAX_TRIALS), True, key=lambda run: self.qualifies(run, run))

    def _bound(self, count: int, trials: int, risk: float) -> float:
        """From below, on the rate of whichever outcome is counted."""
        if not trials:
            return 0.0
        log_tilt = _log_odds(self.expected_rate) - _log_odds(self.threshold)
        evidence = count * log_tilt + math.log(risk)
        return max(0.0, math.expm1(evidence / trials) / math.expm1(log_tilt))


def _log_odds(rate: float) -> float:
    return math.log(rate) - math.log1p(-rate)
