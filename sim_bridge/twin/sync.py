"""Tells an arm that is merely behind from one that has let go, stalled or gone elsewhere."""

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array

_PACE_PER_S = 4.0
"""How fast the twin's pace may change, so that the command filter can keep to the path."""
_SERVO_LAG_S = (0.04, 1.0)
_MOVING_RAD_S = 0.1


class SyncMonitor:
    """Watches one motion, or one rest, from the pose where it began. Time is the controller's."""

    def __init__(self, profile: Profile, start_rad: Array) -> None:
        self.pace = 1.0
        """The rate of the twin's time: 1 while the arm keeps up, 0 while the twin waits."""
        self.lag_rad = 0.0
        self.unexplained_rad = 0.0
        """The lag beyond twice what the arm's speed has so far needed."""
        self._control, self._names = profile.control, profile.arm.names
        self._deadband_rad = profile.arm.per_joint("deadband_rad")
        self._low_rad = self._high_rad = self._progress_rad = start_rad
        self._idle_s = 0.0
        self.settled_s = 0.0
        """For how long the arm has been on its command."""
        self._servo_lag_s = _SERVO_LAG_S[1]

    def short_rad(self, command_rad: Array, measured_rad: Array) -> Array:
        """How much nearer each joint could be expected to come."""
        return np.maximum(np.abs(command_rad - measured_rad) - self._deadband_rad, 0.0)

    def check(
        self, command_rad: Array, measured_rad: Array, speed_rad_s: float, elapsed_s: float
    ) -> Fault | None:
        control = self._control
        lags_rad = self.short_rad(command_rad, measured_rad)
        self.lag_rad = float(lags_rad.max())
        room = (control.wait_lag_rad - self.lag_rad) / (control.wait_lag_rad - control.slow_lag_rad)
        change = _PACE_PER_S * elapsed_s
        self.pace += min(max(min(max(room, 0.0), 1.0) - self.pace, -change), change)

        if speed_rad_s > _MOVING_RAD_S:
            needed_s = max(self.lag_rad / speed_rad_s, _SERVO_LAG_S[0])
            self._servo_lag_s = min(self._servo_lag_s, needed_s)
        self.unexplained_rad = self.lag_rad - 2 * self._servo_lag_s * speed_rad_s

        gained_rad = self.short_rad(command_rad, self._progress_rad) - lags_rad
        self._idle_s += elapsed_s
        self.settled_s = self.settled_s + elapsed_s if self.lag_rad <= control.settled_rad else 0.0
        if self.lag_rad <= control.settled_rad or gained_rad.max() > control.settled_rad / 4:
            self._progress_rad, self._idle_s = measured_rad, 0.0

        # However late it is, a joint stays among the positions that it has been sent.
        self._low_rad = np.minimum(self._low_rad, command_rad)
        self._high_rad = np.maximum(self._high_rad, command_rad)
        strays_rad = np.maximum(self._low_rad - measured_rad, measured_rad - self._high_rad)
        for errors_rad, most_rad, where in (
            (strays_rad, control.max_stray_rad, "anywhere that it was sent"),
            (lags_rad, control.max_lag_rad, "its command"),
        ):
            if errors_rad.max() > most_rad:
                joint = self._names[int(errors_rad.argmax())]
                message = f"{joint} is {errors_rad.max():.3f} rad from {where}"
                return Fault(FaultCode.DIVERGED, message)
        return None

    @property
    def stall(self) -> Fault | None:
        if self._idle_s <= self._control.stall_timeout_s:
            return None
        return Fault(
            FaultCode.ARM_STALLED,
            f"the arm is {self.lag_rad:.4f} rad short of its command and has come no nearer for "
            f"{self._control.stall_timeout_s} s; is its controller active?",
        )
