import pytest
from scipy.stats import binomtest, pearsonr, spearmanr

from qualification.statistics.agreement import agreement, mmrv
from qualification.statistics.comparison import compare, holm, sign_test
from twinloop_types.errors import InputError


def test_the_sign_test():
    assert sign_test(1, 14) == sign_test(14, 1) == pytest.approx(2 * (1 + 15) / 2**15)
    assert sign_test(0, 0) == 1
    for only_a in range(12):
        assert sign_test(only_a, 7) == pytest.approx(binomtest(only_a, only_a + 7).pvalue)


def test_trials_are_paired_by_seed_and_not_by_order():
    result = compare({1: True, 2: False, 3: True, 9: True}, {7: False, 3: True, 2: True, 1: False})
    assert (result.pairs, result.both, result.only_a, result.only_b) == (3, 1, 1, 1)
    assert (result.unpaired_a, result.unpaired_b) == ([9], [7])


def test_holms_adjustment():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_mmrv_weighs_a_wrong_rank_by_the_real_gap_and_takes_its_arguments_by_name():
    # Only the first two are ranked wrongly. They are 0.6 apart for real, and 0.03 in simulation.
    real, sim = [0.9, 0.3, 0.1], [0.5, 0.53, 0.2]
    assert mmrv(real=real, sim=sim) == pytest.approx((0.6 + 0.6 + 0) / 3)
    assert mmrv(real=sim, sim=real) == pytest.approx((0.03 + 0.03 + 0) / 3)
    for function in (mmrv, agreement):
        with pytest.raises(TypeError, match="positional"):
            function(real, sim)


def test_correlations_and_gaps():
    real, sim = [0.9, 0.3, 0.3, 0.1], [0.5, 0.6, 0.2, 0.2]
    result = agreement(real=real, sim=sim)
    assert result.pearson == pytest.approx(pearsonr(real, sim).statistic)
    assert result.spearman == pytest.approx(spearmanr(real, sim).statistic)
    gaps = result.mean_absolute_gap, result.max_absolute_gap, result.mean_gap
    assert gaps == pytest.approx((0.225, 0.4, -0.025))


def test_a_simulator_that_tells_nothing_apart_has_no_correlation():
    result = agreement(real=[0.2, 0.8], sim=[0.1, 0.1])
    assert (result.pearson, result.spearman, result.mmrv) == (None, None, pytest.approx(0.3))


@pytest.mark.parametrize(("real", "sim"), [([1], [1]), ([0, 1], [0, 1, 1]), ([0, 90], [0, 1])])
def test_rates_that_cannot_be_ranked_are_refused(real, sim):
    with pytest.raises(InputError):
        agreement(real=real, sim=sim)
