import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

from qualification.statistics.bounds import lower_bound
from qualification.statistics.planning import FixedDesign, fixed_design, forecast
from qualification.statistics.sequential import SequentialRule
from twinloop_types.errors import InputError

from support import SEED

RULE = SequentialRule(0.8, 0.95)


def chance_of_ever(wrong, rate, looks=150):
    """Summed exactly over every sequence of outcomes."""
    right = np.ones(1)
    for trials in range(1, looks + 1):
        right = np.convolve(right, [1 - rate, rate])
        right[[wrong(successes, trials) for successes in range(trials + 1)]] = 0
    return 1 - right.sum()


def test_the_rule_is_walds_test():
    for trials in range(80):
        for k in range(trials + 1):
            ratio = (0.95 / 0.8) ** k * (0.05 / 0.2) ** (trials - k)
            assert (RULE.lower_bound(k, trials) >= 0.8) == (ratio >= 20)
            assert RULE.futile(k, trials) == (ratio <= 0.1)
            assert RULE.decided(k, trials) == (not 0.1 < ratio < 20)
    assert RULE.least_trials == math.ceil(math.log(20) / math.log(0.95 / 0.8))
    assert (RULE.lower_bound(0, 0), RULE.upper_bound(0, 0)) == (0, 1)


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.8, 0.9])
def test_the_bounds_hold_at_every_look_where_the_fixed_one_does_not(rate):
    assert 0.02 < chance_of_ever(lambda k, n: RULE.lower_bound(k, n) >= rate, rate) <= 0.05
    assert 0.02 < chance_of_ever(lambda k, n: RULE.upper_bound(k, n) <= rate, rate) <= 0.05
    assert chance_of_ever(lambda k, n: lower_bound(k, n) >= rate, rate) > 0.1


@pytest.mark.parametrize("design", [(0.5, 0.7), (0.8, 0.9), (0.95, 0.99), (0.9, 0.99, 0.99, 0.8)])
def test_both_errors_are_within_what_was_asked(design):
    rule = SequentialRule(*design)
    assert forecast(rule, rule.threshold).qualified <= 1 - rule.confidence
    assert forecast(rule, rule.expected_rate).qualified >= rule.power


def test_the_forecast_matches_simulated_campaigns():
    random, ends = np.random.default_rng(SEED), []
    for _ in range(2000):
        successes = trials = 0
        while trials < 100 and not RULE.decided(successes, trials):
            successes, trials = successes + (random.random() < 0.9), trials + 1
        ends.append((RULE.qualifies(successes, trials), RULE.futile(successes, trials), trials))
    qualified, futile, trials = np.array(ends).T
    expected = forecast(RULE, 0.9, 100)
    assert (expected.qualified, expected.futile) == pytest.approx(
        (qualified.mean(), futile.mean()), abs=0.035
    )
    assert expected.qualified + expected.futile + expected.capped == pytest.approx(1)
    assert expected.mean_trials == pytest.approx(trials.mean(), abs=1.7)
    assert expected.trials_95 == pytest.approx(np.quantile(trials, 0.95), abs=8)
    perfect = forecast(RULE, 1.0)
    assert perfect.mean_trials == perfect.trials_95 == RULE.least_trials


@pytest.mark.parametrize(("threshold", "rate"), [(0.8, 0.95), (0.5, 0.7), (0.95, 1.0)])
def test_the_fixed_design_is_the_smallest_that_a_search_finds(threshold, rate):
    found = next(
        FixedDesign(trials, failures)
        for trials in itertools.count(1)
        for failures in range(trials)
        if lower_bound(trials - failures, trials) >= threshold
        and binom.cdf(failures, trials, 1 - rate) >= 0.9
    )
    assert fixed_design(threshold, rate) == found


@pytest.mark.parametrize("design", [(0.9, 0.9), (0.9, 1.0), (0, 0.5), (0.8, 0.9, 0.95, 1)])
def test_a_rule_that_cannot_work_is_refused(design):
    with pytest.raises(InputError):
        SequentialRule(*design)
