"""The comparison's error rate, and the starts that it saves: python -m benchmarks.ranking

Starts differ in difficulty, which the policies share, as they would on a cell.
"""

import json
from typing import Any

import numpy as np
from scipy.stats import binom, norm

from qualification.statistics.ranking import Ranking

CAMPAIGNS, MOST_STARTS, CONFIDENCE, SEED = 10_000, 200, 0.95, 960_000
_SHARED = 0.5
"""The correlation of two policies' luck on one start."""
CASES = (
    (0.5, 0.5),
    (0.9, 0.9),
    (0.7, 0.7, 0.7),
    (0.8, 0.8, 0.4),
    (0.9, 0.3),
    (0.9, 0.6),
    (0.8, 0.6),
    (0.9, 0.8),
)


def outcomes(rates: tuple[float, ...], random: np.random.Generator) -> np.ndarray:
    luck = np.sqrt(_SHARED) * random.normal(size=(CAMPAIGNS, MOST_STARTS, 1))
    luck = luck + np.sqrt(1 - _SHARED) * random.normal(size=(CAMPAIGNS, MOST_STARTS, len(rates)))
    return np.asarray(luck < norm.ppf(rates))


def fixed_power(campaigns: np.ndarray) -> np.ndarray:
    """Of the exact two-sided sign test, by its number of starts."""
    wins = (campaigns[..., 0] & ~campaigns[..., 1]).cumsum(axis=1)
    losses = (campaigns[..., 1] & ~campaigns[..., 0]).cumsum(axis=1)
    return np.asarray((binom.sf(wins - 1, wins + losses, 0.5) <= (1 - CONFIDENCE) / 2).mean(axis=0))


def case(rates: tuple[float, ...], random: np.random.Generator) -> dict[str, Any]:
    campaigns, bests, starts = outcomes(rates, random), [], []
    for campaign in campaigns:
        ranking, used = Ranking(len(rates), CONFIDENCE), MOST_STARTS
        for start in np.flatnonzero(
            campaign.any(axis=1) & ~campaign.all(axis=1)
        ):  # Ties say nothing.
            ranking.add(campaign[start])
            if ranking.best is not None:
                used = int(start) + 1
                break
        bests.append(ranking.best)
        starts.append(used)
    right = 0 if rates[0] > max(rates[1:]) else None
    found = {
        "rates": rates,
        "wrong": sum(best not in (None, right) for best in bests) / CAMPAIGNS,
        "mean_starts": np.mean(starts).round(1),
    }
    if right is not None:
        found["right"] = power = bests.count(right) / CAMPAIGNS
        enough = np.flatnonzero(fixed_power(campaigns) >= power)
        found["fixed_starts_of_that_power"] = int(enough[0]) + 1 if len(enough) else None
    return found


if __name__ == "__main__":
    generator = np.random.default_rng(SEED)
    for each in CASES:
        print(json.dumps(case(each, generator)), flush=True)
