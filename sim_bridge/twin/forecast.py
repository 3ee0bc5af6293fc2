"""With an actuator calibration: where the arm should be by now, and whether it is."""

import math
from collections import deque

import numpy as np

from hardware_profiles.calibration.actuator import ActuatorCalibration
from hardware_profiles.schema import Profile
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.world.joint_response import STEP_S, Follower
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array
from twinloop_types.signals import JointSample

_YIELD_RAD = 0.005
"""What a joint may give under contact, which logs of free motion do not show."""
_PEAK_MARGIN = 1.5
_JITTER_PERIODS = 2
"""How far off a joint state's time may be, beyond any lateness that has been seen."""
_REMEMBERED_S = 1.0
"""For how long an arm may still be making up for a late message."""
_PATIENCE_TICKS = 3
_SKIP_S, _SKIP_PERIODS = 0.05, 3


class TimedFeedback(RobotFeedback):
    """Also says how punctual the arm's driver is. Of its stamps, only changes are used."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.stamp_s = self.skipped_s = 0.0
        """The latest stamp, and the sum of the gaps between stamps."""
        self._joint = profile.arm.names[0]
        self._skip_s = max(_SKIP_S, _SKIP_PERIODS / profile.arm.state_rate_hz)

    def observe_joints(self, sample: JointSample, now_s: float) -> None:
        super().observe_joints(sample, now_s)
        if sample.stamp_s and self._joint in sample.names:
            if self.stamp_s and (gap_s := sample.stamp_s - self.stamp_s) > self._skip_s:
                self.skipped_s += gap_s
            self.stamp_s = sample.stamp_s

    def age_s(self, now_s: float) -> float:
        """Of the arm's oldest joint state."""
        return now_s - min(self._heard_s[:-1])


def resting_bound_rad(calibration: ActuatorCalibration, joint: str) -> float:
    """How far a still joint may be from all of its predictions. Where in its backlash the motor
    started is not known."""
    backlash_rad = calibration.parameters[f"{joint}.backlash_rad"].range[1]
    return _YIELD_RAD + _PEAK_MARGIN * calibration.peak_error_rad(joint) + backlash_rad / 2


class Forecast:
    """Runs every plausible set on what is commanded, open loop, and expects the arm among them.

    It begins with a motion, since until then the controller's setpoint is not known.
    """

    def __init__(
        self, profile: Profile, calibration: ActuatorCalibration, feedback: TimedFeedback
    ) -> None:
        self._names, self._feedback = profile.arm.names, feedback
        self._period_s = profile.control.period_s
        drawn = (dict(zip(calibration.parameters, s, strict=True)) for s in calibration.plausible)
        sets = [calibration.best, *drawn]
        self._follower = Follower(sets, self._names, calibration.sag_chain, STEP_S)
        self._resting_rad = np.array([resting_bound_rad(calibration, j) for j in self._names])
        self._path_rad: deque[Array] = deque(maxlen=round(_REMEMBERED_S / STEP_S))
        self._ticks: deque[tuple[float, float, float, float]] = deque()
        self._command_rad: Array | None = None
        self._start_rad: Array | None = None
        """Where the arm stood when a motion was sent, for as long as it has not answered."""
        self._unplayed_s, self._strikes = 0.0, 0

    def forget(self) -> None:
        self._command_rad = None

    def begin(self, command_rad: Array) -> None:
        """As the command sets off from rest."""
        self._start_rad = measured_rad = self._feedback.positions_rad
        if self._command_rad is None:
            self._follower.reset(measured_rad)
            self._path_rad.clear()
            self._path_rad.append(measured_rad)
            self._command_rad, self._unplayed_s, self._strikes = command_rad, 0.0, 0

    def check(self, command_rad: Array, elapsed_s: float, now_s: float) -> Fault | None:
        """Speed scaling slows the command and not the servos, so this time is the clock's."""
        late_s = self._late_s(elapsed_s, now_s)
        if elapsed_s > _REMEMBERED_S:
            self.forget()
        if self._command_rad is None:
            return None
        self._play(self._command_rad, command_rad, elapsed_s)
        self._command_rad = command_rad

        measured_rad, predicted_rad = self._feedback.positions_rad, self._follower.positions_rad
        below_rad = predicted_rad.min(axis=0) - measured_rad
        above_rad = measured_rad - predicted_rad.max(axis=0)
        outside_rad = np.maximum(below_rad, above_rad)
        # A late arm is back along its path. An early one is taken to be as far the other way.
        back_rad = np.array(list(self._path_rad)[: -math.ceil(late_s / STEP_S) - 2 : -1])
        back_rad -= self._path_rad[-1]
        early_steps = math.ceil((late_s - self._period_s) / STEP_S)
        shifts_rad = np.vstack([back_rad, -back_rad[: early_steps + 1]])
        timing_rad = np.where(
            above_rad > below_rad, shifts_rad.max(axis=0), -shifts_rad.min(axis=0)
        )
        bounds_rad = self._resting_rad + timing_rad
        start_rad = self._start_rad
        if start_rad is not None and np.abs(measured_rad - start_rad).max() > _YIELD_RAD / 2:
            self._start_rad = None
        self._strikes = self._strikes + 1 if (outside_rad > bounds_rad).any() else 0
        if self._strikes and self._start_rad is not None:
            self.forget()  # It may not have heard yet. The stall check tells, and names the cause.
        if self._strikes < _PATIENCE_TICKS:
            return None
        joint = int((outside_rad - bounds_rad).argmax())
        return Fault(
            FaultCode.DIVERGED,
            f"{self._names[joint]} is {outside_rad[joint]:.3f} rad from where its calibration "
            f"predicts; at most {bounds_rad[joint]:.3f}",
        )

    def _play(self, from_rad: Array, to_rad: Array, elapsed_s: float) -> None:
        self._unplayed_s += elapsed_s
        while self._unplayed_s >= STEP_S - 1e-9:
            self._unplayed_s -= STEP_S
            earlier = self._unplayed_s / max(elapsed_s, 1e-6)
            self._path_rad.append(self._follower.step(to_rad + earlier * (from_rad - to_rad))[0])

    def _late_s(self, elapsed_s: float, now_s: float) -> float:
        """How late the arm may seem, with no fault of its own. It may seem a period less early."""
        feedback, ticks = self._feedback, self._ticks
        tardy_s = max(elapsed_s - self._period_s, 0.0) + feedback.age_s(now_s)
        offset_s = now_s - feedback.stamp_s if feedback.stamp_s else 0.0
        ticks.append((now_s, tardy_s, offset_s, feedback.skipped_s))
        while ticks[0][0] < now_s - _REMEMBERED_S:
            ticks.popleft()
        _, tardies_s, offsets_s, skips_s = zip(*ticks, strict=True)
        # A driver that falls behind or skips time has not been serving the arm either.
        driver_s = max(offsets_s) - min(offsets_s) + skips_s[-1] - skips_s[0]
        late_s = _JITTER_PERIODS * self._period_s + max(*tardies_s, driver_s)
        return float(min(late_s, _REMEMBERED_S)) - 1e-9
