import math

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from qualification.statistics.bounds import (
    by_slice,
    interval,
    least_trials,
    lower_bound,
    upper_bound,
)
from twinloop_types.errors import InputError


def test_known_answers():
    assert lower_bound(18, 24) == pytest.approx(0.5653, abs=5e-5)
    assert lower_bound(59, 59) == pytest.approx(0.9505, abs=5e-5)
    assert upper_bound(0, 20) == pytest.approx(1 - 0.05 ** (1 / 20))
    assert (lower_bound(0, 0), upper_bound(0, 0)) == (0, 1)
    assert [least_trials(0.95, 0.95, failures) for failures in range(4)] == [59, 93, 124, 153]
    assert least_trials(0.999, 0.99) == math.ceil(math.log(0.01) / math.log(0.999))


@pytest.mark.parametrize("successes", [0, 1, 11, 24])
def test_the_interval_is_scipys(successes):
    expected = binomtest(successes, 24).proportion_ci(0.9)
    assert interval(successes, 24, 0.9) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("trials", [1, 10, 59])
def test_the_bounds_cover_at_every_rate_with_nothing_to_spare(trials):
    counts, rates = np.arange(trials + 1), np.linspace(0.0005, 0.9995, 1000)[:, None]
    chances = binom.pmf(counts, trials, rates)
    for covers in (
        [lower_bound(k, trials) for k in counts] <= rates,
        [upper_bound(k, trials) for k in counts] >= rates,
    ):
        assert 0.95 <= (chances * covers).sum(axis=1).min() < 0.952


def test_slices_are_counted_apart_and_can_share_the_risk():
    outcomes = [("thin", True)] * 10 + [("thick", False), ("thick", True)]
    slices = by_slice(outcomes)
    assert [(name, s.successes, s.trials) for name, s in slices.items()] == [
        ("thin", 10, 10),
        ("thick", 1, 2),
    ]
    assert slices["thin"].lower == pytest.approx(0.05**0.1)
    assert by_slice(outcomes, jointly=True)["thin"].lower == pytest.approx(0.025**0.1)


@pytest.mark.parametrize("given", [(5, 4), (-1, 4), (1, 10**30), (1, 4, 95), (1, 4, math.nan)])
def test_impossible_counts_and_confidences_are_refused(given):
    for bound in (lower_bound, upper_bound):
        with pytest.raises(InputError):
            bound(*given)
