"""Follows a policy's rows within the working speeds, on a clock that waits for the arm."""

import math
from collections import deque

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.timeline import Timeline
from twinloop_types.geometry import Array

BRAKING = 0.7
"""The share of the accelerations that a stop counts on."""
_AHEAD_S = 0.1
"""It heads for where the rows will be so much later. That joins chunks, and smooths their noise."""
_STEERING_S = 0.025
_BEHIND_M, _WAITS_M = 0.002, 0.006
"""The clock slows once the arm is so far behind, and stands so much further on."""
_LEVER_M, _STILL_RAD_S = 0.2, 1e-3
_FREE = np.zeros(3)


class Pursuit:
    def __init__(self, profile: Profile, start_rad: Array, speed: float) -> None:
        self._control, self._speed, arm = profile.control, speed, profile.arm
        self.positions_rad, self.speeds_rad_s = start_rad, 0 * start_rad
        self.timeline, self.clock_s = Timeline.still(start_rad), 0.0
        self.levers: Array = np.zeros((3, len(start_rad)))
        """How the joints move the tool. Until it is given, only the joints' limits hold."""
        most_rad_s = 0.8 * arm.per_joint("max_velocity_rad_s")
        self._max_rad_s = np.minimum(profile.control.joint_speed_rad_s, most_rad_s)
        self._max_rad_s2 = arm.per_joint("max_acceleration_rad_s2") / 2
        self._recent: deque[tuple[float, float]] = deque([(0.0, 0.0)], maxlen=250)
        self._age_s = self._lag_s = 0.0

    @property
    def played_s(self) -> float:
        """The clock as it was when the arm was sent where it now is."""
        ages_s, clocks_s = np.transpose(self._recent)
        return float(np.interp(self._age_s - self._lag_s, ages_s, clocks_s))

    @property
    def ran_out(self) -> bool:
        return self.clock_s >= self.timeline.end_s

    @property
    def still(self) -> bool:
        return bool(np.abs(self.speeds_rad_s).max() < _STILL_RAD_S)

    def wanted_rad_s(self, *, stopping: bool = False) -> Array:
        """For the next period. It can always stop at the end of the rows that have been checked."""
        ahead_s, wanted_rad_s = self.clock_s + _AHEAD_S * self._speed, 0 * self.speeds_rad_s
        if not stopping:
            way_rad = self.timeline.at(ahead_s) - self.positions_rad
            left_rad = np.linalg.norm(self.timeline.steps_rad(ahead_s), axis=1).sum()
            ways = 1 + left_rad / max(math.hypot(*way_rad), 1e-9)
            stops_s = math.sqrt(self._ramp_s(way_rad) / (2 * BRAKING * ways))
            wanted_rad_s = way_rad / max(self._takes_s(way_rad), _AHEAD_S, stops_s)
        change_rad_s = wanted_rad_s - self.speeds_rad_s
        periods = self._ramp_s(change_rad_s) / self._control.period_s
        return self.speeds_rad_s + change_rad_s / max(periods, 1)

    def paced_s(self, elapsed_s: float) -> float:
        """A late tick is not made up for."""
        return min(max(elapsed_s, self._control.period_s / 100), 2 * self._control.period_s)

    def move(self, velocity_rad_s: Array, paced_s: float) -> tuple[Array, Array]:
        """The position and velocity to steer the robot by."""
        self.speeds_rad_s = velocity_rad_s / max(self._takes_s(velocity_rad_s), 1)
        last_rad, step_rad = self.positions_rad, self.speeds_rad_s * paced_s
        self.positions_rad = last_rad + step_rad
        return last_rad, step_rad / max(paced_s, self._control.period_s)

    def pace(self, yielding: Array = _FREE) -> float:
        """Of the clock, up to 1. To fall short along `yielding` is not to be behind."""
        behind_rad = self.timeline.at(self.clock_s) - self.positions_rad
        behind_m = self.levers @ behind_rad
        turned_m = max(_LEVER_M * np.abs(behind_rad).max() - math.hypot(*behind_m), 0.0)
        behind_m = behind_m - yielding * (yielding @ behind_m)
        speeds = self.speeds_rad_s
        speed_m_s = max(math.hypot(*self.levers @ speeds), _LEVER_M * np.abs(speeds).max())
        late_m = math.hypot(*behind_m, turned_m) - _BEHIND_M - _AHEAD_S * speed_m_s
        return float(min(max(1 - late_m / _WAITS_M, 0.0), 1.0))

    def wind(self, pace: float, paced_s: float, servo_delay_s: float) -> None:
        later_s = min(self.clock_s + pace * self._speed * paced_s, self.timeline.end_s)
        self.clock_s, self._age_s = max(later_s, self.clock_s), self._age_s + paced_s
        self._lag_s = _STEERING_S + servo_delay_s + self._control.period_s
        self._recent.append((self._age_s, self.clock_s))

    def _takes_s(self, way_rad: Array) -> float:
        by_tool_s = math.hypot(*self.levers @ way_rad) / self._control.tool_speed_m_s
        return max(by_tool_s, float(np.abs(way_rad / self._max_rad_s).max())) / self._speed

    def _ramp_s(self, change_rad_s: Array) -> float:
        by_tool_s = math.hypot(*self.levers @ change_rad_s) / self._control.tool_acceleration_m_s2
        return max(by_tool_s, float(np.abs(change_rad_s / self._max_rad_s2).max()))
