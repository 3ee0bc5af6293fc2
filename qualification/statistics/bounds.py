"""Exact (Clopper-Pearson) bounds on a success rate, for a number of trials fixed beforehand."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

from scipy.special import betaincinv

from twinloop_types.errors import InputError

MAX_TRIALS = 10**9
Key = TypeVar("Key", bound=Hashable)


def check_fraction(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"The {name} is {value}. Give a fraction above 0 and below 1.")


def check_confidence(confidence: float) -> None:
    if not 0.5 <= confidence < 1:
        raise InputError(
            f"The confidence is {confidence}. Give a fraction from 0.5 to below 1, such as 0.95."
        )


def check_counts(successes: int, trials: int) -> None:
    if not 0 <= successes <= trials <= MAX_TRIALS:
        raise InputError(
            f"{successes} successes in {trials} trials. Give at most {MAX_TRIALS:,} trials, "
            "and successes from 0 to their number."
        )


def lower_bound(successes: int, trials: int, confidence: float = 0.95) -> float:
    """One-sided. Not valid if the outcomes decided when to stop: see `SequentialRule`."""
    check_counts(successes, trials)
    check_confidence(confidence)
    if not successes:
        return 0.0
    return float(betaincinv(successes, trials - successes + 1, 1 - confidence))


def upper_bound(successes: int, trials: int, confidence: float = 0.95) -> float:
    """One-sided."""
    check_counts(successes, trials)
    return 1 - lower_bound(trials - successes, trials, confidence)


def interval(successes: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Two-sided: each end takes half of the risk."""
    check_confidence(confidence)
    each = (1 + confidence) / 2
    return lower_bound(successes, trials, each), upper_bound(successes, trials, each)


def least_trials(threshold: float, confidence: float, failures: int = 0) -> int:
    """The fewest trials whose lower bound reaches the threshold with that many failures."""
    check_fraction("threshold", threshold)
    check_counts(0, failures)
    trials = bisect_left(
        range(MAX_TRIALS + 1),
        True,
        lo=failures,
        key=lambda trials: lower_bound(trials - failures, trials, confidence) >= threshold,
    )
    if trials > MAX_TRIALS:
        raise InputError(f"A threshold of {threshold} needs over {MAX_TRIALS:,} trials. Lower it.")
    return trials


@dataclass(frozen=True)
class Estimate:
    """`lower` and `upper` are each one-sided. `rate` is None without trials."""

    successes: int
    trials: int
    rate: float | None
    lower: float
    upper: float

    @classmethod
    def of(cls, successes: int, trials: int, confidence: float = 0.95) -> Self:
        lower = lower_bound(successes, trials, confidence)
        upper = upper_bound(successes, trials, confidence)
        return cls(successes, trials, successes / trials if trials else None, lower, upper)


def by_slice(
    outcomes: Iterable[tuple[Key, bool]], confidence: float = 0.95, *, jointly: bool = False
) -> dict[Key, Estimate]:
    """In order of appearance. `jointly`: all the lower bounds hold at once (Bonferroni)."""
    check_confidence(confidence)
    counts = Counter(outcomes)
    names = dict.fromkeys(name for name, _ in counts)
    if jointly and names:
        confidence = 1 - (1 - confidence) / len(names)
    return {
        name: Estimate.of(counts[name, True], counts[name, True] + counts[name, False], confidence)
        for name in names
    }
