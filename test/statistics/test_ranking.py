import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import quad

from qualification.campaigns import comparing
from qualification.statistics.ranking import Ranking, log_wealth


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (8, 0), (12, 5), (3, 9), (150, 100)])
def test_the_wealth_is_the_mean_likelihood_ratio(wins, losses):
    wanted, _ = quad(lambda p: 2 * (2 * p) ** wins * (2 * (1 - p)) ** losses, 0.5, 1)
    assert math.exp(log_wealth(wins, losses)) == pytest.approx(wanted)


def test_of_two_equal_policies_one_is_named_best_less_often_than_allowed():
    """Exactly, over every order of 400 starts on which they differ."""
    chances, named = np.ones(1), 0.0
    for starts in range(1, 401):
        chances, wins = np.convolve(chances, [0.5, 0.5]), np.arange(starts + 1)
        ahead = np.maximum(log_wealth(wins, starts - wins), log_wealth(starts - wins, wins))
        decided = ahead >= math.log(2 / 0.05)
        named, chances[decided] = named + chances[decided].sum(), 0
    assert 0.02 < named < 0.05


def test_the_best_must_beat_every_other():
    ranking = Ranking(3, 0.95)
    for _ in range(30):
        ranking.add([True, True, False])
    assert ranking.best is None
    for _ in range(9):
        assert ranking.best is None
        ranking.add([False, True, True])
    assert ranking.best == 1


def test_each_that_has_not_had_a_start_is_as_likely_to_go_next(monkeypatch):
    monkeypatch.setattr(comparing, "ranking_of", lambda _: SimpleNamespace(best=None))
    arms = [
        SimpleNamespace(
            name=name, record=None, scoring=SimpleNamespace(starts_used=used, next_seed=7)
        )
        for name, used in zip("abc", (1, 2, 1), strict=True)
    ]
    turns = Counter(comparing.next_of(arms).name for _ in range(2000))
    assert set(turns) == {"a", "c"}
    assert 850 < turns["a"] < 1150
