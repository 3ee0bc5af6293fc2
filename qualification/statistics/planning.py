"""How many trials it takes. Everything is computed from the binomial law; nothing is sampled."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from qualification.statistics.bounds import check_confidence, check_fraction
from qualification.statistics.sequential import SequentialRule
from twinloop_types.errors import InputError

MAX_PLANNED_TRIALS = 100_000
_BATCH = 1000
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class FixedDesign:
    """Run this many trials, and qualify with at most this many failures."""

    trials: int
    failures: int

    def chance(self, rate: float) -> float:
        """Of qualifying, at a true success rate."""
        return float(binom.cdf(self.failures, self.trials, 1 - rate))


def fixed_design(
    threshold: float, rate: float, confidence: float = 0.95, power: float = 0.9
) -> FixedDesign:
    """The fewest trials in which a skill of that true rate qualifies with that chance."""
    check_fraction("threshold", threshold)
    check_fraction("power", power)
    check_confidence(confidence)
    if not threshold < rate <= 1:
        raise InputError(f"The rate is {rate}. Give one above the threshold, {threshold}, up to 1.")
    # The chance is a sawtooth in the number of trials, so it cannot be bisected.
    for first in range(1, MAX_PLANNED_TRIALS, _BATCH):
        trials = np.arange(first, first + _BATCH)
        failures = binom.ppf(1 - confidence, trials, 1 - threshold)
        failures -= binom.cdf(failures, trials, 1 - threshold) > 1 - confidence
        enough = np.flatnonzero(binom.cdf(failures, trials, 1 - rate) >= power)
        if enough.size:
            return FixedDesign(int(trials[enough[0]]), int(failures[enough[0]]))
    raise InputError(
        f"Telling a rate of {rate} from {threshold} takes over {MAX_PLANNED_TRIALS:,} trials. "
        "Set them further apart."
    )


@dataclass(frozen=True)
class Forecast:
    """How a sequential campaign ends at one true rate. The three chances add up to 1."""

    qualified: float
    futile: float
    capped: float
    mean_trials: float
    trials_95: int
    """19 campaigns in 20 have stopped by then."""


def forecast(rule: SequentialRule, rate: float, max_trials: int = MAX_PLANNED_TRIALS) -> Forecast:
    """Follows the chance of each count of successes, among the campaigns still running."""
    if not (0 <= rate <= 1 and 1 <= max_trials <= MAX_PLANNED_TRIALS):
        raise InputError(
            f"A rate of {rate} in at most {max_trials} trials. Give a fraction from 0 to 1, "
            f"and 1 to {MAX_PLANNED_TRIALS:,} trials."
        )
    chances, fewest = np.ones(1), 0
    qualified = futile = mean_trials = 0.0
    running, trials_95 = 1.0, 0
    for trials in range(1, max_trials + 1):
        mean_trials += running
        trials_95 += running > 0.05
        chances = np.convolve(chances, [1 - rate, rate])
        while chances.size and rule.qualifies(fewest + chances.size - 1, trials):
            qualified, chances = qualified + float(chances[-1]), chances[:-1]
        while chances.size and rule.futile(fewest, trials):
            futile, chances, fewest = futile + float(chances[0]), chances[1:], fewest + 1
        running = float(chances.sum())
        if running < _NEGLIGIBLE:
            break
    return Forecast(qualified, futile, running, mean_trials, trials_95)
