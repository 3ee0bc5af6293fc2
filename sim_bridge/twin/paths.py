"""Rest-to-rest paths for the twin's arm, as joint setpoints over the path's own time."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
import ruckig
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Profile
from sim_bridge.twin.kinematics import Kinematics
from sim_bridge.world.turns import whole_turns_rad
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import LEAST_SPEED, MoveJoints, MoveTool

_ACCELERATION_SHARE = 0.5
"""Of the joints' limit, so that the command filter has some left to track with."""
_RAMP_S = 0.12
_MAX_JUMP_RAD = 0.2
_KNOTS = 8
_SWEEP_RAD = 0.01
"""At full reach, the tool moves about 10 mm in this."""


_Limit = tuple[float, float, float]
"""A distance, and the greatest speed and acceleration over it."""


class Path(ABC):
    knots_rad: list[Array]
    """Poses at even shares of the way, between which the path is nearly straight in the joints."""

    def __init__(self, limits: list[_Limit]) -> None:
        self._limits = limits
        self.slow([], 0.0, 0.0)

    def slow(
        self, stretches: list[tuple[float, float, float]], before_s: float, after_s: float
    ) -> list[tuple[float, float]]:
        """Times it anew, and returns when each stretch begins and ends.

        Each is from one share to another, at most so many shares a second. The path rests for
        `before_s` before one, and for `after_s` after whatever leads up to it, and after it.
        """
        self._legs: list[tuple[float, float, float, _Timing]] = []
        self.duration_s, spans_s, share = 0.0, [], 0.0

        def go(end: float, rate: float = math.inf) -> None:
            limits = [(whole * (end - share), v, a) for whole, v, a in self._limits]
            timing = _Timing([*limits, (1.0, rate / (end - share), math.inf)])
            self._legs.append((self.duration_s, share, end, timing))
            self.duration_s += timing.duration_s

        for start, end, rate in stretches:
            if start > share:
                go(start)
                self.duration_s += after_s
            share, self.duration_s = start, self.duration_s + before_s
            go(end, rate)
            spans_s.append((self._legs[-1][0], self.duration_s))
            share, self.duration_s = end, self.duration_s + after_s
        if share < 1:
            go(1.0)
        return spans_s

    def share(self, time_s: float) -> float:
        """Of the way, from 0 to 1."""
        for start_s, start, end, timing in reversed(self._legs):
            if time_s >= start_s:
                return start + (end - start) * timing.at(time_s - start_s)
        return 0.0

    @abstractmethod
    def near_rad(self, share: float) -> Array:
        """The pose there, to a small fraction of a millimetre."""

    def setpoint_rad(self, time_s: float) -> Array:
        return self.near_rad(self.share(time_s))


def sweep(knots_rad: list[Array]) -> list[Array]:
    """Poses close enough together to check a path by."""
    poses_rad = [knots_rad[0]]
    for start_rad, end_rad in pairwise(knots_rad):
        steps = int(np.abs(end_rad - start_rad).max() / _SWEEP_RAD) + 1
        poses_rad.extend(np.linspace(start_rad, end_rad, steps + 1)[1:])
    return poses_rad


class _Timing:
    """Progress from 0 to 1."""

    def __init__(self, limits: list[_Limit]) -> None:
        request = ruckig.InputParameter(1)
        acceleration = min(most / max(distance, 1e-4) for distance, _, most in limits)
        request.current_position, request.target_position = [0.0], [1.0]
        request.max_velocity = [min(most / max(distance, 1e-4) for distance, most, _ in limits)]
        request.max_acceleration, request.max_jerk = [acceleration], [acceleration / _RAMP_S]
        self._curve = ruckig.Trajectory(1)
        ruckig.Ruckig(1).calculate(request, self._curve)
        self.duration_s = float(self._curve.duration)

    def at(self, time_s: float) -> float:
        return float(self._curve.at_time(min(time_s, self.duration_s))[0][0])


def _joint_limits(profile: Profile, travel_rad: Array, speed_rad_s: float) -> list[_Limit]:
    return [
        (
            abs(distance_rad),
            min(speed_rad_s, joint.max_velocity_rad_s / 2),
            _ACCELERATION_SHARE * joint.max_acceleration_rad_s2,
        )
        for distance_rad, joint in zip(travel_rad.tolist(), profile.arm.joints, strict=True)
    ]


def _check_speed(speed: float) -> None:
    if not LEAST_SPEED <= speed <= 1:
        raise FaultError(FaultCode.BAD_GOAL, f"speed is {speed}; give a fraction from 0.01 to 1")


class JointPath(Path):
    def __init__(self, profile: Profile, start_rad: Array, move: MoveJoints) -> None:
        _check_speed(move.speed)
        joints = profile.arm.joints
        if len(move.positions_rad) != len(joints):
            raise FaultError(FaultCode.BAD_GOAL, f"give {len(joints)} joint positions")
        # An endless joint takes the short way round, unless that would wind it out of its range.
        nearest_rad = move.positions_rad - whole_turns_rad(profile, move.positions_rad - start_rad)
        low_rad, high_rad = profile.arm.per_joint("range_rad").T
        inside = (low_rad + 0.01 <= nearest_rad) & (nearest_rad <= high_rad - 0.01)
        goal_rad = np.where(inside, nearest_rad, move.positions_rad)
        for joint, position_rad in zip(joints, goal_rad, strict=True):
            if not joint.range_rad[0] + 0.01 <= position_rad <= joint.range_rad[1] - 0.01:
                raise FaultError(
                    FaultCode.UNREACHABLE, f"{position_rad:.3f} rad is beyond {joint.name}'s range"
                )
        self._start_rad, self._travel_rad = start_rad, goal_rad - start_rad
        self.knots_rad = [start_rad, goal_rad]
        speed_rad_s = move.speed * profile.control.joint_speed_rad_s
        super().__init__(_joint_limits(profile, self._travel_rad, speed_rad_s))

    def near_rad(self, share: float) -> Array:
        return self._start_rad + share * self._travel_rad


class ToolPath(Path):
    """A straight line, turning about one axis."""

    def __init__(
        self, profile: Profile, kinematics: Kinematics, start_rad: Array, move: MoveTool
    ) -> None:
        _check_speed(move.speed)
        control, goal = profile.control, move.cell_from_tool
        if not (np.isfinite(goal.position_m).all() and np.isfinite(goal.rotation).all()):
            raise FaultError(FaultCode.BAD_GOAL, "the tool's pose is not finite")
        for joint, position_rad in zip(profile.arm.joints, start_rad, strict=True):
            if not joint.range_rad[0] <= position_rad <= joint.range_rad[1]:
                message = f"{joint.name} is outside its range; bring it back with `twinloop move`"
                raise FaultError(FaultCode.UNREACHABLE, message)
        self._kinematics, self._last_rad = kinematics, start_rad
        self._start = kinematics.forward(start_rad)
        self._travel_m = goal.position_m - self._start.position_m
        self._turn_rad = Rotation.from_matrix(goal.rotation @ self._start.rotation.T).as_rotvec()
        self.knots_rad = [start_rad]
        for knot in range(1, _KNOTS + 1):  # Refuse what is out of reach before moving.
            self.knots_rad.append(kinematics.inverse(self._pose(knot / _KNOTS), self.knots_rad[-1]))
        self._guess_rad = CubicSpline(np.linspace(0, 1, _KNOTS + 1), self.knots_rad)
        # Timed as if the joints turned throughout as fast as on their busiest stretch.
        travel_rad = _KNOTS * np.abs(np.diff(self.knots_rad, axis=0)).max(axis=0)
        line = (
            float(np.linalg.norm(self._travel_m)),
            move.speed * control.tool_speed_m_s,
            control.tool_acceleration_m_s2,
        )
        joints = _joint_limits(profile, travel_rad, move.speed * control.joint_speed_rad_s)
        super().__init__([line, *joints])

    def near_rad(self, share: float) -> Array:
        return np.asarray(self._guess_rad(share))

    def setpoint_rad(self, time_s: float) -> Array:
        share = self.share(time_s)
        # From the spline through the knots, the pose is usually exact enough already.
        next_rad = self._kinematics.inverse(self._pose(share), self.near_rad(share))
        if np.abs(next_rad - self._last_rad).max() > _MAX_JUMP_RAD:
            raise FaultError(FaultCode.UNREACHABLE, "the line passes too near a singular pose")
        self._last_rad = next_rad
        return next_rad

    def _pose(self, fraction: float) -> Pose:
        turn = Rotation.from_rotvec(fraction * self._turn_rad).as_matrix()
        return Pose(self._start.position_m + fraction * self._travel_m, turn @ self._start.rotation)
