"""Tests that each give one number: a pull to slip, and a twist."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import linregress

from twinloop_types.geometry import Array, Mask

_SMOOTH_S = 0.15
_LEAST_SHARE = 0.4
"""Of the greatest pull. Under it, the sensors' offsets decide the ratio."""
_SLIDING_SHARE = 0.85


@dataclass(frozen=True, eq=False, kw_only=True)
class Pull:
    name: str
    times_s: Array
    pulls_n: Array
    grips_n: Array
    """Of one pad."""
    offset_n: float = 0.0
    """How far the sensors may have drifted."""

    @cached_property
    def ratios(self) -> Array:
        """The friction that it takes to hold, which can rise only until the rope slips."""
        period_s = float(np.median(np.diff(self.times_s)))
        size = int(min(_SMOOTH_S / period_s, len(self.times_s) / 4)) // 2 * 2 + 1
        loaded = (self.pulls_n > _LEAST_SHARE * self.pulls_n.max()) & (self.grips_n > 0)
        ratios = np.where(loaded, self.pulls_n / (2 * np.maximum(self.grips_n, 1e-9)), 0.0)
        return median_filter(ratios, size, mode="nearest")

    @cached_property
    def slipping(self) -> Mask:
        return self.ratios >= _SLIDING_SHARE * self.ratios.max()

    @property
    def value(self) -> float:
        """Under a steady grip, a pull that collapses has broken away at its peak."""
        steady = np.ptp(self.grips_n[self.slipping]) < 0.02 * self.grips_n[self.slipping].max()
        after = self.slipping[self.ratios.argmax() :].sum()
        if steady and self._fell and after < self.slipping.sum() / 2:
            return float(self.ratios.max())
        return float(np.median(self.ratios[self.slipping]))

    @property
    def doubt(self) -> float:
        """Relative to the value."""
        scatter = np.std(self.ratios[self.slipping]) / self.value
        return float(np.hypot(scatter, self.offset_n / np.median(self.grips_n[self.slipping])))

    @property
    def has_slipped(self) -> bool:
        """The ratio rose and stopped, and the pull fell or the test went on as long again."""
        first = int(self.slipping.argmax())
        rising_s = (
            self.times_s[first] - self.times_s[np.argmax(self.ratios > self.ratios.max() / 2)]
        )
        went_on = self.times_s[-1] - self.times_s[first] > rising_s
        return first > 0 and bool(self._fell or went_on)

    @property
    def _fell(self) -> bool:
        return bool(self.pulls_n[-1] < _SLIDING_SHARE * self.pulls_n.max())


@dataclass(frozen=True, eq=False, kw_only=True)
class Twist:
    name: str
    rates_rad_m: Array
    """The turn between the clamps, over the length between them."""
    torques_nm: Array

    @property
    def value(self) -> float:
        return float(linregress(self.rates_rad_m, self.torques_nm).slope)

    @property
    def doubt(self) -> float:
        return float(linregress(self.rates_rad_m, self.torques_nm).stderr / abs(self.value))


def log_likelihood(test: Pull | Twist, values: Array) -> Array:
    return -np.square(np.log(values / test.value) / max(test.doubt, 0.01)) / 2
