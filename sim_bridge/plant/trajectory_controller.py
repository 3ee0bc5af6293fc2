"""Behaves as ros2_control's joint_trajectory_controller does on its topic, from Jazzy on.

Like the original it checks neither limits nor NaN, and only logs what it rejects.
"""

from itertools import pairwise

import numpy as np

from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory, TrajectoryPoint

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


class TrajectoryController:
    def __init__(self, joints: tuple[str, ...], positions_rad: Array) -> None:
        self._joints = joints
        self._setpoint_rad = positions_rad
        self._points: list[TrajectoryPoint] = []
        self._order = np.arange(len(joints))
        self._clock_s = 0.0

    def receive(
        self, trajectory: Trajectory, measured_rad: Array, measured_rad_s: Array, now_s: float
    ) -> str | None:
        """Replace the running trajectory, starting from the measured state, or say why not."""
        if reason := rejection(trajectory, self._joints, now_s):
            return reason
        self._order = np.array([trajectory.names.index(name) for name in self._joints])
        self._clock_s = now_s - trajectory.start_s if trajectory.start_s else 0.0
        as_sent = np.argsort(self._order)
        start = TrajectoryPoint(
            self._clock_s, measured_rad[as_sent], measured_rad_s[as_sent], 0 * measured_rad
        )
        self._points = [start, *trajectory.points]
        return None

    def advance(self, scaled_step_s: float) -> Array:
        """The position command at the end of this cycle. Speed scaling shortens the step."""
        self._clock_s += scaled_step_s
        points = self._points
        while len(points) > 1 and points[1].time_s <= self._clock_s + 1e-9:
            del points[0]
        if len(points) > 1:
            self._setpoint_rad = _interpolate(points[0], points[1], self._clock_s)[self._order]
        elif points:
            self._setpoint_rad = points.pop().positions_rad[self._order]
        return self._setpoint_rad


def _interpolate(start: TrajectoryPoint, end: TrajectoryPoint, time_s: float) -> Array:
    """Linear on positions alone, cubic with velocities, quintic with accelerations too."""
    span_s = end.time_s - start.time_s
    s = (time_s - start.time_s) / span_s
    rise_rad = end.positions_rad - start.positions_rad
    if not (len(start.velocities_rad_s) and len(end.velocities_rad_s)):
        return start.positions_rad + s * rise_rad
    v0, v1, r = start.velocities_rad_s, end.velocities_rad_s, 1 - s
    if not (len(start.accelerations_rad_s2) and len(end.accelerations_rad_s2)):
        bend_rad = (span_s * s * r * r) * v0 - (span_s * s * s * r) * v1
        return start.positions_rad + s * s * (3 - 2 * s) * rise_rad + bend_rad
    return (
        start.positions_rad
        + s**3 * (10 - 15 * s + 6 * s * s) * rise_rad
        + (span_s * s * r**3 * (1 + 3 * s)) * v0
        - (span_s * r * s**3 * (1 + 3 * r)) * v1
        + (span_s**2 * s * s * r**3 / 2) * start.accelerations_rad_s2
        + (span_s**2 * r * r * s**3 / 2) * end.accelerations_rad_s2
    )
