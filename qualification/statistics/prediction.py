"""A prediction-powered interval on the real rate, valid for any number of paired trials.

The real rate is q * a + (1 - q) * b. Many simulated trials pin down q, the simulated rate. The few
that were repeated for real show a and b: the real rates where simulation succeeded, and where it
failed. Given the simulated outcomes, those two counts are independent binomials, so an exact test
(Buehler's construction) rules out pairs (a, b). The bound is the least rate over the pairs that
remain and over q's own exact bounds. The two risks add up to the stated one.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import bdtrc, betaincinv

from qualification.statistics.bounds import check_confidence, interval, lower_bound, upper_bound
from qualification.statistics.comparison import Outcomes
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_PAIRS = 2000
_SIM_SHARE_OF_RISK = 0.1
_RATES = np.linspace(0, 1, 1001)

Count = tuple[int, int]
"""Successes, and trials."""


@dataclass(frozen=True)
class Prediction:
    """Both intervals are two-sided. Taking the narrower afterwards forfeits the confidence."""

    estimate: float
    lower: float
    upper: float
    real_only_lower: float
    real_only_upper: float
    real_successes: int
    real_trials: int
    sim_successes: int
    sim_trials: int
    pairs: int
    disagreements: int
    unpaired_real: list[int]
    """Seeds that were not simulated. They count in the real trials' own interval alone."""


def prediction_powered(*, real: Outcomes, sim: Outcomes, confidence: float = 0.95) -> Prediction:
    """The real trials repeat some of the simulated seeds, chosen without regard to outcomes."""
    table = Counter((sim[seed], real[seed]) for seed in real.keys() & sim.keys())
    if not 1 <= table.total() <= MAX_PAIRS:
        raise InputError(
            f"{table.total()} seeds have both a real and a simulated trial. Give 1 to {MAX_PAIRS}."
        )
    simulated = sum(sim.values()), len(sim)
    passed, failed = (
        (table[said, True], table[said, True] + table[said, False]) for said in (True, False)
    )
    paired_rate, share = (passed[0] + failed[0]) / table.total(), simulated[0] / simulated[1]
    a, b = (count / trials if trials else paired_rate for count, trials in (passed, failed))
    lower, upper = predicted_interval(
        sim=simulated, real_where_passed=passed, real_where_failed=failed, confidence=confidence
    )
    real_only = interval(sum(real.values()), len(real), confidence)
    return Prediction(
        estimate=share * a + (1 - share) * b,
        lower=lower,
        upper=upper,
        real_only_lower=real_only[0],
        real_only_upper=real_only[1],
        real_successes=sum(real.values()),
        real_trials=len(real),
        sim_successes=simulated[0],
        sim_trials=simulated[1],
        pairs=table.total(),
        disagreements=table[True, False] + table[False, True],
        unpaired_real=sorted(real.keys() - sim.keys()),
    )


def predicted_interval(
    *, sim: Count, real_where_passed: Count, real_where_failed: Count, confidence: float = 0.95
) -> tuple[float, float]:
    check_confidence(confidence)
    risk, strata = (1 - confidence) / 2, (real_where_passed, real_where_failed)
    failures = [(trials - successes, trials) for successes, trials in strata]
    return _lower(sim, *strata, risk), 1 - _lower(sim, failures[0], failures[1], risk)


def _lower(sim: Count, passed: Count, failed: Count, risk: float) -> float:
    sim_risk = risk * _SIM_SHARE_OF_RISK
    order = _order(sim[0] / sim[1], passed[1], failed[1], risk)
    # For each count in the first stratum, the least in the second that is as good as what was seen.
    needed = (order < order[passed[0], failed[0]]).sum(axis=1)
    exactly = -np.diff(_at_least(passed[1]), axis=1)[1:]
    enough = _at_least(failed[1])[1:, needed]
    # The chance of so good a result rises with a and with b. Each cell of the grid is tested at its
    # upper corner and counted at its lower one, so rounding can only widen the interval.
    cells = len(_RATES) - 1
    low, high = np.zeros(cells, int), np.full(cells, cells)
    for _ in range(cells.bit_length()):
        middle = np.minimum((low + high) // 2, cells - 1)
        possible = np.einsum("ij,ij->i", exactly, enough[middle]) >= risk - sim_risk
        low, high = np.where(possible, low, middle + 1), np.where(possible, middle, high)
    a, b = _RATES[:-1][high < cells], _RATES[high[high < cells]]
    # Only one end of q can mislead, depending on whether the true a or b is the greater.
    ends = lower_bound(*sim, 1 - sim_risk), upper_bound(*sim, 1 - sim_risk)
    return min(float((q * a + (1 - q) * b).min()) for q in ends)


def _order(share: float, passed_trials: int, failed_trials: int, risk: float) -> Array:
    """Ranks each pair of counts by an approximate bound. This affects width, never coverage."""
    rates, margins = [], []
    for weight, trials in ((share, passed_trials), (1 - share, failed_trials)):
        counts = np.arange(trials + 1)
        bounds = np.append(0.0, betaincinv(counts[1:], trials - counts[1:] + 1, risk))
        rates.append(weight * counts / max(trials, 1))
        margins.append(rates[-1] - weight * bounds)
    order = np.add.outer(*rates) - np.hypot.outer(*margins)
    # More successes must never rank lower, even by rounding.
    return np.maximum.accumulate(np.maximum.accumulate(order, axis=0), axis=1)


@lru_cache(maxsize=32)
def _at_least(trials: int) -> Array:
    """By rate, the chance of at least 0, 1, ... trials + 1 successes."""
    tails = bdtrc(np.arange(trials), trials, _RATES[:, None])
    return np.pad(tails, ((0, 0), (1, 1)), constant_values=(1, 0))
