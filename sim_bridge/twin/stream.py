"""Decides what is sent to the arm: the filtered plan, a hold, or nothing."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.command_filter import CommandFilter
from sim_bridge.twin.forecast import Forecast, TimedFeedback
from sim_bridge.twin.servo_delay import ServoDelay
from sim_bridge.twin.sync import SyncMonitor
from sim_bridge.world.turns import shifted
from twinloop_types.faults import Fault
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory, TrajectoryPoint

_SLACK_RAD = 0.015
_SETTLED_S = 0.15
"""A hold starts from the measured pose, so any lag that is left would be a step in the command."""
_STILL_RAD_S = 0.01
_HOLD_S = 0.2
_HOLD_RAD_S = 0.1
"""If the reported pose is wrong, a hold takes the arm there no faster than this."""
_REPEAT_HOLD_S = 0.1


class ArmStream:
    """Any message snaps the arm's setpoint onto the plan, so one goes only to an arm known to be
    on it. Any other is left to the last message, which already ends at rest."""

    def __init__(self, profile: Profile, feedback: TimedFeedback) -> None:
        self._profile, self._feedback = profile, feedback
        self._filter = CommandFilter(profile, feedback.positions_rad)
        self.sync = SyncMonitor(profile, feedback.positions_rad)
        self.delay = ServoDelay(profile.control.servo_delay_s)
        actuator = profile.calibration.actuator
        self._forecast = Forecast(profile, actuator, feedback) if actuator else None
        self._slack_rad = _SLACK_RAD
        self._has_led = self._following = self._astray = self._brake_due = False
        self._hold: Trajectory | None = None
        self._held_s = -math.inf

    @property
    def command_rad(self) -> Array:
        return self._filter.state[0] + self._feedback.offset_rad

    @property
    def at_rest(self) -> bool:
        return self._filter.at_rest and self._feedback.speed_rad_s < _STILL_RAD_S

    @property
    def settled(self) -> bool:
        return self._filter.at_rest and self.sync.settled_s >= _SETTLED_S

    @property
    def given_up(self) -> bool:
        return self._filter.at_rest and self.sync.stall is not None

    @property
    def let_go(self) -> bool:
        """The arm is slower than its lag would make it, so it may be missing our messages."""
        return self.sync.unexplained_rad > self._slack_rad

    def forgive(self) -> None:
        """The arm that seemed to have let go was only slow."""
        self._slack_rad *= 2

    def restart(self, positions_rad: Array | None = None) -> None:
        """Watch afresh; with a pose, from rest there."""
        if positions_rad is not None:
            self._filter.reset(positions_rad - self._feedback.offset_rad)
            if self._forecast:
                self._forecast.forget()
        self.sync = SyncMonitor(self._profile, self.command_rad)

    def advance(self, controller_s: float, elapsed_s: float, now_s: float) -> Fault | None:
        feedback, self._following = self._feedback, False
        self._filter.advance(controller_s)
        speed_rad_s = feedback.speed_rad_s
        fault = self.sync.check(self.command_rad, feedback.positions_rad, speed_rad_s, controller_s)
        sent_rad = feedback.positions_rad - feedback.offset_rad
        self.delay.observe(*self._filter.state[:2], sent_rad, controller_s)
        if self._forecast:
            surprise = self._forecast.check(self.command_rad, elapsed_s, now_s)
            fault = fault or surprise
        self._astray = fault is not None
        return fault

    def follow(self, target_rad: Array, target_rad_s: Array, *, steered: bool = False) -> None:
        if self._forecast and self._filter.at_rest:
            self._forecast.begin(self.command_rad)
        head_for = self._filter.steer if steered else self._filter.follow
        head_for(target_rad - self._feedback.offset_rad, target_rad_s)
        self._has_led = self._following = True

    def brake(self, now_s: float) -> None:
        on_plan = self._feedback.believable(now_s) and not (self.let_go or self._astray)
        if on_plan and not (self._filter.at_rest or self._feedback.stopped or self.sync.stall):
            self._brake_due = True

    def hold(self, now_s: float) -> None:
        """Target the measured pose, so that nothing is left to chase, if it can be believed."""
        feedback = self._feedback
        measured_rad = feedback.positions_rad
        away_rad = float(np.abs(measured_rad - self.command_rad).max())
        near = away_rad <= self._profile.control.max_lag_rad or feedback.stopped
        self._following = self._brake_due = False
        if not (near and feedback.believable(now_s)):
            return
        self.restart(measured_rad)
        if self._has_led:
            still, self._held_s = np.zeros_like(measured_rad), now_s
            point = TrajectoryPoint(
                max(_HOLD_S, away_rad / _HOLD_RAD_S), self._filter.state[0], still, still
            )
            self._hold = Trajectory(self._profile.arm.names, (point,))

    def keep_holding(self, now_s: float) -> None:
        """A stopped robot takes its last trajectory up again when released. It may have missed
        the hold, or have coasted or been jogged since."""
        if self._feedback.stopped and now_s - self._held_s >= _REPEAT_HOLD_S:
            self.hold(now_s)

    def take(self, since_advance_s: float) -> Trajectory | None:
        hold, self._hold = self._hold, None
        feedback, trajectory = self._feedback, hold
        if self._brake_due:
            self._filter.brake()
            self._following, self._brake_due = True, False
        if self._following:
            delay_s = 0.0 if feedback.controller_clock.played_here else since_advance_s
            trajectory = self._filter.trajectory(delay_s, feedback.speed_scaling or 1.0)
        if trajectory is None or feedback.other_driver:
            return None
        return shifted(trajectory, -feedback.turns_rad)  # On the turn that the driver reports.
