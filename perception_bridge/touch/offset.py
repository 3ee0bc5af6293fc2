"""A force sensor's offset, which drifts. Only its slowness tells it from a load."""

import math

import numpy as np

from hardware_profiles.schema import WristSensor
from twinloop_types.geometry import Array

_FIRST_TARE_S = 0.4
_TARE_S = 0.5
_MAX_TARE_N = 8.0
"""Even on an idle, empty tool, a sudden force above this is a load."""
_PATIENCE_S = 2.0
"""A smaller one counts as a load for this long."""
_LEAST_DRIFT_N_S = 0.05
_DRIFT_MARGIN = 1.5
_FOLLOW_S = 0.3
_LOAD_SETTLE_S = 0.4


class WristOffset:
    def __init__(self, sensor: WristSensor) -> None:
        self._most_n_s = max(_DRIFT_MARGIN * sensor.drift_n_s, _LEAST_DRIFT_N_S)
        self._small_n = sensor.contact_n / 2
        self._offset_n: Array = np.zeros(3)
        self._level_n = np.zeros(3)
        """The load after its last quick change. A slow change from there is drift."""
        self._age_s = self._settled_s = self._idle_s = 0.0

    def removed(self, force_n: Array, elapsed_s: float, *, idle: bool) -> Array:
        """The load in a force, which is also used to follow the offset."""
        first = self._age_s < _FIRST_TARE_S
        if first and not self._age_s:
            self._offset_n, elapsed_s = force_n.copy(), 1e-3
        self._age_s += elapsed_s
        load_n = force_n - self._offset_n
        size_n = math.hypot(*load_n)
        self._idle_s = self._idle_s + elapsed_s if idle and size_n >= self._small_n else 0.0
        tare = idle and (size_n < self._small_n or self._idle_s > _PATIENCE_S)
        if size_n < _MAX_TARE_N and (first or tare):
            self._offset_n += min(elapsed_s / min(self._age_s, _TARE_S), 1.0) * load_n
            self._level_n = np.zeros(3)
            return force_n - self._offset_n if first else load_n
        if size_n < self._small_n:
            self._level_n, self._settled_s = np.zeros(3), 0.0
        elif math.dist(load_n, self._level_n) > self._small_n:
            self._settled_s = self._age_s + _LOAD_SETTLE_S
        if self._age_s < self._settled_s:
            self._level_n = load_n
        drift_n_s = (load_n - self._level_n) / _FOLLOW_S
        too_fast = max(math.hypot(*drift_n_s) / self._most_n_s, 1.0)
        self._offset_n += drift_n_s / too_fast * elapsed_s
        return load_n
