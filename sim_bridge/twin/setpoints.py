"""For controllers that neither interpolate nor time out: plays each trajectory here."""

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.playback import Playback
from sim_bridge.twin.feedback import RobotFeedback
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory

_MAX_PAUSE_S = 0.05
"""After a longer pause in this process, catching up would be a jump."""


class SetpointPlayer:
    def __init__(self, profile: Profile, feedback: RobotFeedback) -> None:
        self._feedback, self._near_rad = feedback, 2 * profile.control.settled_rad
        self._playback = Playback(profile.arm.names, feedback.positions_rad)
        self._last_s = 0.0

    def start(self, trajectory: Trajectory, now_s: float) -> None:
        last_rad, measured_rad = self._playback.setpoint_rad, self._feedback.reported_rad
        # A hold for an arm that is elsewhere must start from the arm; otherwise avoid any step.
        from_rad = (
            last_rad if np.abs(last_rad - measured_rad).max() < self._near_rad else measured_rad
        )
        self._playback.start(trajectory, from_rad, 0 * from_rad)
        self._last_s = now_s

    def setpoint_rad(self, now_s: float) -> Array | None:
        """None when there is nothing to send."""
        elapsed_s, self._last_s = now_s - self._last_s, now_s
        if elapsed_s > _MAX_PAUSE_S or self._feedback.other_driver:
            self._playback.jump(self._playback.setpoint_rad)
        if not self._playback.playing:
            return None
        return self._playback.advance(elapsed_s * (self._feedback.speed_scaling or 0.0))
