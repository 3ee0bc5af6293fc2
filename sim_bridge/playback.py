"""Plays a trajectory as position setpoints: in the plant's controller, and on our side for
controllers that take only positions."""

import numpy as np

from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory, TrajectoryPoint

SETPOINT_DRIVERS = ("forward_position", "joint_state")


class Playback:
    def __init__(self, joints: tuple[str, ...], positions_rad: Array) -> None:
        self.setpoint_rad = positions_rad
        self._joints = joints
        self._points: list[TrajectoryPoint] = []
        self._order = np.arange(len(joints))
        self._clock_s = 0.0

    @property
    def playing(self) -> bool:
        return bool(self._points)

    def start(
        self, trajectory: Trajectory, from_rad: Array, from_rad_s: Array, clock_s: float = 0.0
    ) -> None:
        self._order = np.array([trajectory.names.index(name) for name in self._joints])
        as_sent, self._clock_s = np.argsort(self._order), clock_s
        first = TrajectoryPoint(clock_s, from_rad[as_sent], from_rad_s[as_sent], 0 * from_rad)
        self._points = [first, *trajectory.points]

    def jump(self, positions_rad: Array) -> None:
        self.setpoint_rad, self._points = positions_rad, []

    def advance(self, scaled_step_s: float) -> Array:
        """The position command at the end of this cycle. Speed scaling shortens the step."""
        self._clock_s += scaled_step_s
        points = self._points
        while len(points) > 1 and points[1].time_s <= self._clock_s + 1e-9:
            del points[0]
        if len(points) > 1:
            self.setpoint_rad = _interpolate(points[0], points[1], self._clock_s)[self._order]
        elif points:
            self.setpoint_rad = points.pop().positions_rad[self._order]
        return self.setpoint_rad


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
