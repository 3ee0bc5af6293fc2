"""From draws of plausible parameters to what a calibration says of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardware_profiles.calibration.document import Calibration, Parameter
from twinloop_types.geometry import Array

COVERAGE = 0.9
SETS = 32
_DIGITS = 6
_IDENTIFIED_SHARE = 0.5


@dataclass(frozen=True)
class Unknown:
    """A parameter, and what is thought possible before any recording is seen."""

    name: str
    low: float
    high: float
    log: bool = False

    def share(self, values: Array) -> Array:
        """0 at `low` and 1 at `high`."""
        scale = np.log if self.log else np.asarray
        span = scale(self.high) - scale(self.low)
        return (scale(values) - scale(self.low)) / (span or 1.0)

    def at(self, shares: Array) -> Array:
        if self.log:
            return self.low * (self.high / self.low) ** shares
        return self.low + (self.high - self.low) * shares


def spread_fields(unknowns: Sequence[Unknown], best: Array, draws: Array) -> dict[str, Any]:
    """A calibration's `format`, `parameters`, `coverage` and `plausible`.

    `draws` has a row for each equally plausible set, and should have many more than are kept.
    """
    tail = (1 - COVERAGE) / 2
    lows, highs = np.quantile(draws, [tail, 1 - tail], axis=0)
    lows, highs = np.minimum(lows, best), np.maximum(highs, best)
    parameters = {
        unknown.name: Parameter(
            value=rounded(value),
            range=(rounded(low), rounded(high)),
            searched=(rounded(unknown.low), rounded(unknown.high)),
            identified=bool(
                np.ptp(unknown.share(np.array([low, high]))) < _IDENTIFIED_SHARE * COVERAGE
            ),
        )
        for unknown, value, low, high in zip(unknowns, best, lows, highs, strict=True)
    }
    kept = draws[kept_rows(len(draws))]
    return {
        "format": Calibration.NEWEST_FORMAT,
        "parameters": parameters,
        "coverage": COVERAGE,
        "plausible": [[rounded(value) for value in each] for each in kept],
    }


def kept_rows(count: int) -> list[int]:
    """Which of so many draws become the plausible sets."""
    return np.linspace(0, count - 1, min(SETS, count)).astype(int).tolist()


def rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def drifted(new: Calibration, previous: Calibration) -> list[str]:
    """The parameters whose two ranges do not meet."""
    return [
        name
        for name, now in new.parameters.items()
        if (then := previous.parameters.get(name))
        and (now.range[0] > then.range[1] or now.range[1] < then.range[0])
    ]
