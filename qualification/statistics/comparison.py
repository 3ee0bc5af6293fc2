"""Two or more variants, tried on the same seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scipy.special import bdtr

from qualification.statistics.bounds import Estimate, check_counts

Outcomes = Mapping[int, bool]
"""Success, by seed."""


def sign_test(only_a: int, only_b: int) -> float:
    """The exact two-sided p-value, from the seeds on which just one of the two succeeded."""
    check_counts(only_a, only_a + only_b)
    if only_a == only_b:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))


@dataclass(frozen=True)
class Comparison:
    pairs: int
    both: int
    neither: int
    only_a: int
    only_b: int
    p_value: float
    unpaired_a: list[int]
    """Seeds that only A was tried on. They take no part in the test."""
    unpaired_b: list[int]


def compare(a: Outcomes, b: Outcomes) -> Comparison:
    pairs = [(a[seed], b[seed]) for seed in a.keys() & b.keys()]
    only_a, only_b = pairs.count((True, False)), pairs.count((False, True))
    return Comparison(
        pairs=len(pairs),
        both=pairs.count((True, True)),
        neither=pairs.count((False, False)),
        only_a=only_a,
        only_b=only_b,
        p_value=sign_test(only_a, only_b),
        unpaired_a=sorted(a.keys() - b.keys()),
        unpaired_b=sorted(b.keys() - a.keys()),
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is within the level."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


@dataclass(frozen=True)
class Level:
    """One value of a swept factor. In `against_first`, A is the first value and B is this."""

    value: str
    estimate: Estimate
    against_first: Comparison | None
    holm_p_value: float | None


def summarize_sweep(outcomes: Mapping[str, Outcomes], confidence: float = 0.95) -> list[Level]:
    groups = list(outcomes.values())
    comparisons = [compare(groups[0], group) for group in groups[1:]]
    adjusted = holm([comparison.p_value for comparison in comparisons])
    return [
        Level(
            value,
            Estimate.of(sum(group.values()), len(group), confidence),
            comparisons[index - 1] if index else None,
            adjusted[index - 1] if index else None,
        )
        for index, (value, group) in enumerate(outcomes.items())
    ]
