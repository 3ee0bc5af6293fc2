"""Tells an arm that is merely behind from one that has stalled or gone elsewhere."""

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array

_PACE_PER_S = 4.0
"""How fast the twin's pace may change, so that the command filter can keep to the path."""


class SyncMonitor:
    """Watches one motion, or one rest, from the pose where it began."""

    def __init__(self, profile: Profile, start_rad: Array, now_s: float) -> None:
        self.pace = 1.0
        """The rate of the twin's time: 1 while the arm keeps up, 0 while the twin waits."""
        self.lag_rad = 0.0
        self._control, self._names = profile.control, profile.arm.names
        self._low_rad = self._high_rad = self._progress_rad = start_rad
        self._progress_s = self._last_s = now_s

    def check(self, command_rad: Array, measured_rad: Array, now_s: float) -> Fault | None:
        control = self._control
        lags_rad = np.abs(command_rad - measured_rad)
        self.lag_rad, laggard = float(lags_rad.max()), self._names[int(lags_rad.argmax())]
        room = (control.wait_lag_rad - self.lag_rad) / (control.wait_lag_rad - control.slow_lag_rad)
        change = _PACE_PER_S * max(now_s - self._last_s, 0.0)
        self.pace += min(max(min(max(room, 0.0), 1.0) - self.pace, -change), change)
        self._last_s = now_s

        # However late it is, a joint stays among the positions that it has been sent.
        self._low_rad = np.minimum(self._low_rad, command_rad)
        self._high_rad = np.maximum(self._high_rad, command_rad)
        strays_rad = np.maximum(self._low_rad - measured_rad, measured_rad - self._high_rad)
        if strays_rad.max() > control.max_stray_rad:
            joint = self._names[int(strays_rad.argmax())]
            return Fault(
                FaultCode.DIVERGED,
                f"{joint} is {strays_rad.max():.3f} rad from anywhere that it was sent",
            )
        if self.lag_rad > control.max_lag_rad:
            return Fault(FaultCode.DIVERGED, f"{laggard} is {self.lag_rad:.3f} rad from the twin")

        gained_rad = np.abs(command_rad - self._progress_rad) - lags_rad
        if self.lag_rad <= control.settled_rad or gained_rad.max() > control.settled_rad:
            self._progress_rad, self._progress_s = measured_rad, now_s
        return None

    def stall(self, now_s: float) -> Fault | None:
        if now_s - self._progress_s <= self._control.stall_timeout_s:
            return None
        return Fault(
            FaultCode.ARM_STALLED,
            f"the arm is {self.lag_rad:.4f} rad short of its command and has come no nearer for "
            f"{self._control.stall_timeout_s} s; is its controller active?",
        )
