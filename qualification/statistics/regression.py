"""Whether a new version of a skill is worse than the old one, on the same seeds."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from scipy.special import bdtr, betaincinv

from qualification.statistics.bounds import check_confidence, upper_bound
from qualification.statistics.comparison import Outcomes
from twinloop_types.errors import InputError
from twinloop_types.text import listed

POWER = 0.8


@dataclass(frozen=True)
class RegressionTest:
    reasons: list[str]
    """Why the new version is a regression. Empty if it is not."""
    pairs: int
    old_successes: int
    new_successes: int
    lost: list[int]
    """Seeds on which only the old version succeeded."""
    gained: list[int]
    new_false_successes: list[int]
    """Seeds on which the new version claimed what the judge denied, and the old one did not."""
    p_value: float
    """Of the exact, one-sided sign test on `lost` and `gained`."""
    confidence: float
    least_lost: int
    """The fewest lost seeds that the test calls a regression, when none is gained."""
    detectable_loss: float | None
    """The least share of scenes whose loss, with none gained, the test finds four times in five.
    None if there are too few seeds to find any."""
    loss_upper_bound: float
    """On the share of all scenes in which only the old version succeeds."""

    @property
    def regression(self) -> bool:
        return bool(self.reasons)


def check_rule(confidence: float, max_lost: int | None) -> None:
    check_confidence(confidence)
    if max_lost is not None and max_lost < 0:
        raise InputError(f"max_lost is {max_lost}. Give 0 or more.")


def regression_test(
    old: Outcomes,
    new: Outcomes,
    new_false_successes: Collection[int] = (),
    confidence: float = 0.95,
    max_lost: int | None = None,
) -> RegressionTest:
    check_rule(confidence, max_lost)
    seeds, risk = sorted(old.keys() & new.keys()), 1 - confidence
    lost = [seed for seed in seeds if old[seed] and not new[seed]]
    gained = [seed for seed in seeds if new[seed] and not old[seed]]
    p_value = float(bdtr(len(gained), len(gained) + len(lost), 0.5)) if lost else 1.0
    least = next(losses for losses in count(1) if 0.5**losses <= risk)
    reasons = {
        f"it newly claims a success that the judge denies (seeds {listed(new_false_successes)})": (
            new_false_successes
        ),
        f"it lost {len(lost)} seeds and gained {len(gained)} (p = {p_value:.2g})": p_value <= risk,
        f"it lost {len(lost)} of the seeds, and at most {max_lost} may be lost": (
            max_lost is not None and len(lost) > max_lost
        ),
    }
    enough = len(seeds) >= least
    return RegressionTest(
        reasons=[reason for reason, holds in reasons.items() if holds],
        pairs=len(seeds),
        old_successes=sum(old[seed] for seed in seeds),
        new_successes=sum(new[seed] for seed in seeds),
        lost=lost,
        gained=gained,
        new_false_successes=sorted(new_false_successes),
        p_value=p_value,
        confidence=confidence,
        least_lost=least,
        detectable_loss=float(betaincinv(least, len(seeds) - least + 1, POWER)) if enough else None,
        loss_upper_bound=upper_bound(len(lost), len(seeds), confidence),
    )
