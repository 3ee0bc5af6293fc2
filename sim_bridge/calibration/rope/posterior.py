"""One parameter's plausible values, from several measurements of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sim_bridge.calibration.spread import Unknown
from twinloop_types.geometry import Array

_POINTS = 400


@dataclass(frozen=True, eq=False)
class Evidence:
    """The prior is even in the logarithm."""

    unknown: Unknown
    curves: Sequence[Array]
    """Each measurement's log likelihood, over `grid(unknown)`."""
    shared_doubt: float
    """A relative error that all of them have in common, which no repeating averages away."""
    shared_offsets: Sequence[float] = (0.0,)
    """Likewise, but added to the value. Each is as likely as the next."""

    def without(self, index: int) -> "Evidence":
        return replace(self, curves=[*self.curves[:index], *self.curves[index + 1 :]])

    def quantiles(self, shares: Array) -> Array:
        values = grid(self.unknown)
        if not self.curves:
            return self.unknown.at(shares)
        curves = np.array([each - each.max() for each in self.curves])
        total = curves.sum(axis=0)
        # Measurements that disagree by more than they allow are all taken to be that much worse.
        misfit = max(-2 * total.max() / max(len(curves) - 1, 1), 1.0)
        density = np.exp((total - total.max()) / misfit)
        density = gaussian_filter1d(density, self.shared_doubt / np.log(values[1] / values[0]))
        density = np.interp(np.add.outer(self.shared_offsets, values), values, density).mean(axis=0)
        below = np.cumsum(density) - density / 2
        return np.exp(np.interp(shares * density.sum(), below, np.log(values)))

    @property
    def best(self) -> float:
        return float(self.quantiles(np.array([0.5]))[0])


def grid(unknown: Unknown) -> Array:
    return unknown.at(np.linspace(0, 1, _POINTS))
