"""Whether simulation ranks and rates policies as reality does.

MMRV is from X. Li et al., "Evaluating Real-World Robot Manipulation Policies in Simulation",
arXiv:2405.05941. It is not symmetric, so `real` and `sim` can only be passed by name.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_POLICIES = 1000
_SAME_RATE = 1e-12


@dataclass(frozen=True)
class Agreement:
    """A correlation is None if either side gives every policy the same rate."""

    policies: int
    mmrv: float
    pearson: float | None
    spearman: float | None
    mean_absolute_gap: float
    max_absolute_gap: float
    mean_gap: float
    """Above 0, simulation flatters."""


def mmrv(*, real: Sequence[float], sim: Sequence[float]) -> float:
    """Each policy's largest real gap to one that simulation ranks the wrong way, averaged."""
    if not 2 <= len(real) == len(sim) <= MAX_POLICIES:
        raise InputError(
            f"{len(real)} real and {len(sim)} simulated rates. "
            f"Give one of each for 2 to {MAX_POLICIES} policies."
        )
    if not all(0 <= rate <= 1 for rate in (*real, *sim)):
        raise InputError("A success rate is outside 0 to 1. Give fractions.")
    real_gaps, sim_gaps = np.subtract.outer(real, real), np.subtract.outer(sim, sim)
    violations = np.abs(real_gaps) * ((real_gaps > 0) != (sim_gaps > 0))
    return float(violations.max(axis=1).mean())


def agreement(*, real: Sequence[float], sim: Sequence[float]) -> Agreement:
    violation, gaps = mmrv(real=real, sim=sim), np.subtract(sim, real)
    return Agreement(
        policies=len(real),
        mmrv=violation,
        pearson=_correlation(np.array(real), np.array(sim)),
        spearman=_correlation(rankdata(real), rankdata(sim)),
        mean_absolute_gap=float(np.abs(gaps).mean()),
        max_absolute_gap=float(np.abs(gaps).max()),
        mean_gap=float(gaps.mean()),
    )


def _correlation(a: Array, b: Array) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if min(np.ptp(a), np.ptp(b)) > _SAME_RATE else None
