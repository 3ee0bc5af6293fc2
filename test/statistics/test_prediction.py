import itertools

import numpy as np
import pytest
from scipy.stats import binom

from qualification.statistics.bounds import interval
from qualification.statistics.prediction import predicted_interval, prediction_powered


def ends(sim, passed, failed):
    return predicted_interval(sim=sim, real_where_passed=passed, real_where_failed=failed)


@pytest.mark.parametrize(
    ("q", "passed", "failed"), [(0.5, 5, 5), (0.9, 9, 1), (0.8, 10, 0), (0.9, 3, 7)]
)
def test_each_end_covers_whatever_the_simulator_is_worth(q, passed, failed):
    counts = list(itertools.product(range(passed + 1), range(failed + 1)))
    sim = round(q * 10**8), 10**8
    lower, upper = np.array([ends(sim, (i, passed), (j, failed)) for i, j in counts]).T
    a, b = (rate.reshape(-1, 1) for rate in np.meshgrid(*[np.linspace(0, 1, 68)] * 2))
    i, j = np.array(counts).T
    chances, truth = binom.pmf(i, passed, a) * binom.pmf(j, failed, b), q * a + (1 - q) * b
    for misses in (lower > truth + 1e-12, upper < truth - 1e-12):
        assert 0.015 < (chances * misses).sum(axis=1).max() <= 0.0225


def test_a_perfect_simulator_gives_the_bound_worked_by_hand():
    # The worst case: the least q, a at the edge of ten successes in ten, and b = 0.
    worst = interval(500, 1000, 0.995)[0] * 0.0225**0.1
    lower, upper = ends((500, 1000), (10, 10), (0, 10))
    assert worst - 0.001 <= lower <= worst
    assert upper == pytest.approx(1 - lower)
    assert lower > interval(10, 20)[0]


def test_a_flattering_simulator_is_corrected():
    sim = {seed: seed % 10 > 0 for seed in range(1000)}
    real = {seed: sim[seed] and seed % 3 == 0 for seed in range(30)} | {5000: True}
    result = prediction_powered(real=real, sim=sim)
    assert result.estimate == pytest.approx(0.9 * 9 / 27)
    assert result.lower < 0.3 < result.upper < 0.6
    assert (result.pairs, result.disagreements, result.unpaired_real) == (30, 18, [5000])
    assert (result.real_only_lower, result.real_only_upper) == interval(10, 31)
