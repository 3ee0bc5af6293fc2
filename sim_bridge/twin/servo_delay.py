"""Measures how late the arm is behind its command, from every motion that it makes."""

import math

from twinloop_types.geometry import Array

_PRIOR_RAD2_S = 0.002
"""The declared delay counts for as much as a very short move."""
_MEMORY_RAD2_S = 2.0
_RANGE_S = (0.0, 0.5)


class ServoDelay:
    """A least-squares fit of each joint's lag to its commanded speed."""

    def __init__(self, declared_s: float) -> None:
        self._lags, self._speeds = _PRIOR_RAD2_S * declared_s, _PRIOR_RAD2_S

    @property
    def delay_s(self) -> float:
        return min(max(self._lags / self._speeds, _RANGE_S[0]), _RANGE_S[1])

    def observe(
        self, command_rad: Array, command_rad_s: Array, measured_rad: Array, elapsed_s: float
    ) -> None:
        weight = float(command_rad_s @ command_rad_s) * elapsed_s
        lag = float((command_rad - measured_rad) @ command_rad_s) * elapsed_s
        if weight and math.isfinite(lag):
            kept = math.exp(-weight / _MEMORY_RAD2_S)
            self._lags, self._speeds = kept * self._lags + lag, kept * self._speeds + weight
