"""For controllers that neither interpolate nor time out: plays each trajectory here."""

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.playback import Playback
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.world.turns import whole_turns_rad
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory

_CATCH_UP_PERIODS = 2.5
_REGAIN_S = 0.4


class SetpointPlayer:
    """It stands in for the controller, so its clock is the one that the twin follows.

    That clock slows over a pause in this process, since catching up would be a jump, and then
    gathers speed again. `period_s` is the time between calls, if it is not the profile's.
    """

    def __init__(
        self, profile: Profile, feedback: RobotFeedback, period_s: float | None = None
    ) -> None:
        self._profile, self._feedback = profile, feedback
        self._near_rad = 2 * profile.control.settled_rad
        self._max_rad_s2 = profile.arm.per_joint("max_acceleration_rad_s2")
        self._max_step_s = _CATCH_UP_PERIODS * (period_s or 1 / profile.arm.setpoint_rate_hz)
        self._playback = Playback(profile.arm.names, feedback.positions_rad)
        self._last_s: float | None = None
        self._pace = 1.0
        self._clock = feedback.controller_clock
        self._clock.advance(0.0)

    def start(self, trajectory: Trajectory, now_s: float) -> None:
        """It begins at the twin's last tick. One that the arm could only jump onto is dropped."""
        if self._last_s is not None and self._overslept(now_s - self._last_s):
            self.setpoint_rad(now_s)
        begun_s = self._clock.untaken_s
        ahead = next((p for p in trajectory.points if p.time_s > begun_s), trajectory.points[-1])
        from_rad, measured_rad = self._playback.setpoint_rad, self._feedback.reported_rad
        from_rad = from_rad + whole_turns_rad(self._profile, ahead.positions_rad - from_rad)
        if not self._playback.playing or len(trajectory.points) == 1:
            # An arm that is elsewhere must start from there; otherwise avoid any step.
            gaps_rad = np.abs(np.array([from_rad, measured_rad]) - ahead.positions_rad).max(axis=1)
            from_rad = measured_rad if gaps_rad[0] > gaps_rad[1] + self._near_rad else from_rad
        span_s = max(ahead.time_s - begun_s, 0.0)
        reach_rad = (np.abs(ahead.velocities_rad_s) + self._max_rad_s2 * span_s) * span_s
        if (np.abs(ahead.positions_rad - from_rad) <= reach_rad + self._near_rad).all():
            from_rad_s = ahead.velocities_rad_s - span_s * ahead.accelerations_rad_s2
            self._playback.start(trajectory, from_rad, from_rad_s, begun_s)

    def setpoint_rad(self, now_s: float) -> Array | None:
        """None when there is nothing to send."""
        elapsed_s = 0.0 if self._last_s is None else max(now_s - self._last_s, 0.0)
        self._last_s = now_s
        if self._overslept(elapsed_s) or self._feedback.other_driver:
            self._playback.jump(self._playback.setpoint_rad)
        elif self._playback.playing and elapsed_s > self._max_step_s:
            self._pace = min(self._pace, self._max_step_s / elapsed_s)
        played_s = elapsed_s * self._pace * (self._feedback.speed_scaling or 0.0)
        self._pace = min(self._pace + min(elapsed_s, self._max_step_s) / _REGAIN_S, 1.0)
        self._clock.advance(played_s)
        return self._playback.advance(played_s) if self._playback.playing else None

    def _overslept(self, elapsed_s: float) -> bool:
        """Too long for what we know of the arm to hold still."""
        return elapsed_s > max(self._profile.control.state_timeout_s, self._max_step_s)
