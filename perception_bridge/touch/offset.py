"""A force sensor's offset, which drifts. Only its slowness and its size tell it from a load."""

import math

import numpy as np

from hardware_profiles.schema import WristSensor
from twinloop_types.geometry import Array

_FIRST_TARE_S = 0.4
_TARE_S = 0.5
_PATIENCE_S = 2.0
"""On an idle, empty tool, a force that could be the offset counts as a load for this long."""
_LEAST_DRIFT_N_S = 0.05
_DRIFT_MARGIN = 1.5
_FOLLOW_S = 0.3
_LOAD_SETTLE_S = 0.4
_TURN_MEMORY_S = 0.15
"""The force is averaged, so it shows a turn about this much later than the joints do."""


class WristOffset:
    """However it is followed, it stays within `max_offset_n` of the zero that a person set."""

    def __init__(self, sensor: WristSensor) -> None:
        self._sensor = sensor
        self._most_n_s = max(_DRIFT_MARGIN * sensor.drift_n_s, _LEAST_DRIFT_N_S)
        self._small_n = sensor.contact_n / 2
        kept_n = None if sensor.zeroed_at_program_start else sensor.offset_n
        self.zero(np.array(kept_n or np.zeros(3)))

    @property
    def known(self) -> bool:
        """False while every force so far has been too large to be the offset."""
        return self._age_s > 0

    def zero(self, force_n: Array) -> None:
        self._zero_n, self._offset_n = force_n.copy(), force_n.copy()
        self._level_n: Array = np.zeros(3)
        """The load after its last quick change. A slow change from there is drift."""
        self._age_s = self._settled_s = self._idle_s = self._turn_n = 0.0

    def removed(self, force_n: Array, elapsed_s: float, turned_rad: float, *, idle: bool) -> Array:
        """The load in a force, which is also used to follow the offset."""
        most_n = self._sensor.max_offset_n
        plausible = math.dist(force_n, self._zero_n) < most_n
        if not self.known:
            if not plausible:
                return force_n - self._zero_n
            self._offset_n, elapsed_s = force_n.copy(), 1e-3
        first = self._age_s < _FIRST_TARE_S
        self._age_s += elapsed_s
        self._follow_turn(force_n, elapsed_s, turned_rad)
        self._offset_n = self._zero_n + _at_most(self._offset_n - self._zero_n, most_n)
        load_n = force_n - self._offset_n
        size_n = math.hypot(*load_n)
        self._idle_s = self._idle_s + elapsed_s if idle and size_n >= self._small_n else 0.0
        tare = idle and (size_n < self._small_n or self._idle_s > _PATIENCE_S)
        if plausible and (first or tare):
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
        self._offset_n += _at_most(drift_n_s, self._most_n_s) * elapsed_s
        return load_n

    def _follow_turn(self, force_n: Array, elapsed_s: float, turned_rad: float) -> None:
        """As much of a change as the tool's turning can explain is offset."""
        self._turn_n *= math.exp(-elapsed_s / _TURN_MEMORY_S)
        self._turn_n += self._sensor.posture_error_n_rad * turned_rad
        explained_n = _at_most(force_n - self._offset_n - self._level_n, self._turn_n)
        self._offset_n += explained_n
        self._turn_n = max(self._turn_n - math.hypot(*explained_n), 0.0)


def _at_most(vector: Array, length: float) -> Array:
    size = math.hypot(*vector)
    return vector if size <= length else vector * (length / size)
