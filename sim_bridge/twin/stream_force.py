"""The force on the tool while a policy moves it, less the sensor's offset and a part's weight."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.touch_sense import TouchSense
from twinloop_types.geometry import UP, Array, Pose, turn_rad

_TARE_S = 0.12
_WEIGHS, _MOST_WEIGHT = 0.15, 0.5
"""A share for each tick; and of `max_load_n`, beyond which it is a snag."""
_DRIFTS = 0.01


class StreamForce:
    def __init__(self, profile: Profile, tare: Array | None) -> None:
        """`tare` is given for a tool that is pressed on already."""
        self._given = tare
        self._profile, self._wrist = profile, profile.maybe_wrist
        self.tared, self.laden = not self._wrist, False
        self.wrench: Array = np.zeros(6)
        """On the tool and about it, in the cell's axes."""
        self.pushing_n: Array = np.zeros(3)
        """Zeros, unless it is surely a contact."""
        self._readings: list[Array] = []
        self._began_s, self._weight_n = math.inf, 0.0
        self._offset: Array = np.zeros(6)

    def feel(self, sense: TouchSense, tool: Pose, now_s: float) -> None:
        """Once a tick. Raises FaultError if the wrist is silent."""
        self.laden, self._began_s = not sense.empty_handed, min(self._began_s, now_s)
        since_s = now_s - self._began_s
        if not self._wrist or (since_s < _TARE_S / 2 and not sense.hears(now_s)):
            return
        reading = sense.reading(tool, now_s)
        if not self.tared:
            self._readings.append(reading)
            mean = np.mean(self._readings[len(self._readings) // 3 :], axis=0)
            self._tare = self._offset = mean if self._given is None else self._given
            self.tared, self._tared_at = since_s >= _TARE_S, tool
            return
        self.wrench = sense.in_cell(reading - self._tare, tool, tool.position_m)
        force_n = sense.in_cell(reading - self._offset, tool, tool.position_m)[:3]
        control = self._profile.control
        # A part that is lifted pulls down, and one that was held at the start may be let go.
        weight_n = min(max(-force_n[2], 0.0), _MOST_WEIGHT * control.max_load_n) * self.laden
        self._weight_n = (
            max(self._weight_n + _WEIGHS * (weight_n - self._weight_n), self._weight_n) * self.laden
        )
        force_n = force_n + self._weight_n * UP
        turned_rad = turn_rad(tool.rotation, self._tared_at.rotation)
        touched = (
            math.hypot(*force_n) > control.touch_n + self._wrist.posture_error_n_rad * turned_rad
        )
        self.pushing_n = force_n * touched
        if not (touched or self.laden):  # The offset changes with time, and with the tool's turn.
            self._offset = self._offset + _DRIFTS * (reading - self._offset)
