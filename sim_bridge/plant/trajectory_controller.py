"""Behaves as ros2_control's joint_trajectory_controller does on its topic, from Jazzy on.

Like the original it checks neither limits nor NaN, and only logs what it rejects.
"""

from itertools import pairwise

import numpy as np

from sim_bridge.playback import Playback
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory

_AT_REST_RAD_S = float(np.finfo(np.float32).eps)


def rejection(trajectory: Trajectory, joints: tuple[str, ...], now_s: float) -> str | None:
    """Why the controller would drop this message, or None."""
    names, points = trajectory.names, trajectory.points
    if sorted(names) != sorted(joints):
        return f"its joints {list(names)} are not the controller's {list(joints)}"
    if not points:
        return "it has no points"
    if (np.abs(points[-1].velocities_rad_s) > _AT_REST_RAD_S).any():
        return "its last point has a velocity"
    if trajectory.start_s != 0 and trajectory.start_s + points[-1].time_s < now_s:
        return "it ends in the past"
    if any(later.time_s <= earlier.time_s for earlier, later in pairwise(points)):
        return "its times do not strictly increase"
    for index, point in enumerate(points):
        optional = {len(point.velocities_rad_s), len(point.accelerations_rad_s2)}
        if len(point.positions_rad) != len(names) or optional - {0, len(names)}:
            return f"the arrays of point {index} do not match its joints"
        if point.has_effort:
            return f"point {index} has efforts, and this controller commands positions"
    return None


class TrajectoryController(Playback):
    def receive(
        self, trajectory: Trajectory, measured_rad: Array, measured_rad_s: Array, now_s: float
    ) -> str | None:
        """Replace the running trajectory, starting from the measured state, or say why not."""
        if reason := rejection(trajectory, self._joints, now_s):
            return reason
        clock_s = now_s - trajectory.start_s if trajectory.start_s else 0.0
        self.start(trajectory, measured_rad, measured_rad_s, clock_s)
        return None
