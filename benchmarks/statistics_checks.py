"""Known answers, coverage and savings: python -m benchmarks.statistics_checks [SIMPLER_FOLDER]

The folder holds success_rates.csv (task, policy, real, sim): the tables in SimplerEnv's
simpler_env/utils/metrics.py (MIT), from X. Li, K. Hsu, J. Gu, K. Pertsch, O. Mees et al.,
"Evaluating Real-World Robot Manipulation Policies in Simulation", arXiv:2405.05941.
"""

import argparse
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom, norm

from qualification.statistics.agreement import agreement
from qualification.statistics.bounds import interval, lower_bound, upper_bound
from qualification.statistics.comparison import sign_test
from qualification.statistics.files import read_rates
from qualification.statistics.planning import FixedDesign, fixed_design, forecast
from qualification.statistics.prediction import predicted_interval
from qualification.statistics.sequential import SequentialRule
from twinloop_types.geometry import Array

SEED = 200_000
DRAWS = 20_000
PREDICTION_DRAWS = 1000
SIM_TRIALS = 1000
LOOKS = 1000
RATES = (0.05, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
DESIGNS = ((0.7, 0.9), (0.8, 0.9), (0.8, 0.95), (0.9, 0.97), (0.9, 0.99), (0.95, 0.99))
"""Thresholds, each with an expected rate."""
SIMULATORS = {
    "exact, 0.5": (0.5, 1.0, 0.0),
    "exact, 0.8": (0.8, 1.0, 0.0),
    "good, 0.5": (0.5, 0.95, 0.05),
    "good, 0.8": (0.8, 0.97, 0.12),
    "good, 0.95": (0.95, 0.99, 0.19),
    "flattering, 0.7": (0.9, 0.77, 0.07),
    "unrelated, 0.8": (0.5, 0.8, 0.8),
}
"""The simulated rate, then the real rates where simulation succeeds and where it fails."""


def known_answers(folder: Path | None) -> dict[str, Any]:
    answers = {
        "lower_18_of_24": lower_bound(18, 24),
        "lower_59_of_59": lower_bound(59, 59),
        "sign_test_1_against_14": sign_test(1, 14),
    }
    for task in ("google_robot_pick_coke_can", "google_robot_move_near") if folder else ():
        assert folder
        rates = read_rates(folder / "success_rates.csv", task)[task]
        result = agreement(real=rates["real"], sim=rates["sim"])
        answers |= {f"{task}_mmrv": result.mmrv, f"{task}_pearson": result.pearson or np.nan}
    return answers


def fixed_coverage(random: np.random.Generator) -> dict[str, float]:
    """The least over rates and sizes, sampled and then summed exactly."""
    sampled, summed = [], []
    for trials in (10, 24, 59, 200):
        counts = range(trials + 1)
        ends = np.array(
            [(lower_bound(k, trials), upper_bound(k, trials), *interval(k, trials)) for k in counts]
        ).T
        for rate in RATES:
            covers = np.array([ends[0] <= rate, ends[1] >= rate, ends[2] <= rate])
            covers[2] &= ends[3] >= rate
            sampled.append(covers[:, random.binomial(trials, rate, DRAWS)].mean(axis=1))
            summed.append(covers @ binom.pmf(counts, trials, rate))
    return {
        f"{name}_{how}": float(least)
        for how, coverages in (("sampled", sampled), ("exact", summed))
        for name, least in zip(("lower", "upper", "two_sided"), np.min(coverages, 0), strict=True)
    }


def sign_test_size(random: np.random.Generator) -> float:
    """The most that equal variants are called different at 5%."""
    test = np.vectorize(cache(sign_test))
    tables = (
        random.multinomial(pairs, [share / 2, share / 2, 1 - share], DRAWS)
        for pairs in (20, 50, 200)
        for share in (0.1, 0.3, 0.5)
    )
    return max(float((test(table[:, 0], table[:, 1]) <= 0.05).mean()) for table in tables)


def tabulated(function: Callable[[int, int], float]) -> Array:
    """By trials, then successes."""
    table = np.zeros((LOOKS + 1, LOOKS + 1))
    for trials in range(LOOKS + 1):
        table[trials, : trials + 1] = [function(k, trials) for k in range(trials + 1)]
    return table


def walks(
    random: np.random.Generator, rate: float
) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    """Indices into such a table, for each campaign after each trial."""
    successes = (random.random((DRAWS, LOOKS), np.float32) < rate).cumsum(axis=1, dtype=np.int16)
    return np.arange(1, LOOKS + 1), successes


def anytime_coverage(random: np.random.Generator) -> dict[str, float]:
    """The least share of campaigns in which a bound holds at every look."""
    rule = SequentialRule(0.9, 0.97)
    lower, upper, naive = map(tabulated, (rule.lower_bound, rule.upper_bound, lower_bound))
    shares = []
    for rate in RATES:
        walk = walks(random, rate)
        holding = lower <= rate, upper >= rate, naive <= rate
        shares.append([holds[walk].all(axis=1).mean() for holds in holding])
    names = "lower", "upper", "fixed_bound_misused"
    return dict(zip(names, np.min(shares, axis=0).tolist(), strict=True))


def curtailed_trials(design: FixedDesign, rate: float) -> float:
    """The mean, if a fixed design is abandoned once its outcome is certain."""
    done = np.arange(design.trials)
    lost = binom.sf(design.failures, done, 1 - rate)
    won = binom.sf(design.trials - design.failures - 1, done, rate)
    return float((1 - lost - won).sum())


def savings(random: np.random.Generator, threshold: float, expected: float) -> dict[str, Any]:
    rule = SequentialRule(threshold, expected)
    power = forecast(rule, expected, LOOKS).qualified
    equal, nominal = (fixed_design(threshold, expected, power=p) for p in (power, rule.power))
    qualifies, decided = (tabulated(test).astype(bool) for test in (rule.qualifies, rule.decided))
    decided[LOOKS] = True
    rates = {}
    for name, rate in {
        "below": threshold - 0.1,
        "threshold": threshold,
        "midway": (threshold + expected) / 2,
        "expected": expected,
        "perfect": 1.0,
    }.items():
        _, successes = walk = walks(random, rate)
        last = decided[walk].argmax(axis=1)
        mean_trials, exact = float(last.mean() + 1), forecast(rule, rate, LOOKS)
        rates[name] = {
            "qualified": float(qualifies[last + 1, successes[np.arange(DRAWS), last]].mean()),
            "qualified_exact": exact.qualified,
            "mean_trials": mean_trials,
            "mean_trials_exact": exact.mean_trials,
            "saved": 1 - mean_trials / equal.trials,
            "saved_against_nominal_power": 1 - mean_trials / nominal.trials,
            "saved_against_curtailed": 1 - mean_trials / curtailed_trials(equal, rate),
        }
    return {
        "threshold": threshold,
        "expected_rate": expected,
        "fixed_trials": equal.trials,
        "fixed_trials_at_nominal_power": nominal.trials,
        "rates": rates,
    }


def prediction(random: np.random.Generator, simulator: str, pairs: int) -> dict[str, Any]:
    q, a, b = SIMULATORS[simulator]
    truth, results = q * a + (1 - q) * b, []
    for _ in range(PREDICTION_DRAWS):
        sim = random.random(SIM_TRIALS) < q
        paired, rest = sim[:pairs], sim[pairs:]
        real = random.random(pairs) < np.where(paired, a, b)
        lower, upper = predicted_interval(
            sim=(int(sim.sum()), SIM_TRIALS),
            real_where_passed=(int(real[paired].sum()), int(paired.sum())),
            real_where_failed=(int(real[~paired].sum()), int(pairs - paired.sum())),
        )
        errors = real.astype(float) - paired
        margin = norm.ppf(0.975) * np.sqrt(rest.var() / len(rest) + errors.var() / pairs)
        normal_covers = abs(rest.mean() + errors.mean() - truth) <= margin
        alone = interval(int(real.sum()), pairs)
        results.append((lower <= truth <= upper, normal_covers, upper - lower, alone[1] - alone[0]))
    names = "coverage", "normal_coverage", "width", "real_only_width"
    means = dict(zip(names, np.mean(results, axis=0).tolist(), strict=True))
    return {"simulator": simulator, "pairs": pairs, **means}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simpler_folder", type=Path, nargs="?")
    folder, random = parser.parse_args().simpler_folder, np.random.default_rng(SEED)
    figures = {
        "known_answers": known_answers(folder),
        "fixed_coverage": fixed_coverage(random),
        "sign_test_size": sign_test_size(random),
        "anytime_coverage": anytime_coverage(random),
        "sequential": [savings(random, *design) for design in DESIGNS],
        "prediction": [prediction(random, name, n) for name in SIMULATORS for n in (10, 20, 30)],
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
