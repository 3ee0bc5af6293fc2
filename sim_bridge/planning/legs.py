"""The pieces that a path is made of: straight lines for the tool, or in the joints."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.world.turns import whole_turns_rad
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, turn_rad
from twinloop_types.motion import LEAST_SPEED

RANGE_MARGIN_RAD = 0.01
_KNOTS = (4, 8, 16, 32, 64)
_STRAIGHT_M, _STRAIGHT_RAD = 5e-5, 2e-4
_MAX_JUMP_RAD = 0.6
"""Between knots. A longer step may be to another of the arm's postures."""
_KNOT_RAD = 0.2
_SHORTEST_RAD = 1e-6


@dataclass(frozen=True, eq=False)
class Leg:
    curve: CubicSpline
    """The joints and then the tool's position, over the distance gone in the joints."""
    joint_speed_rad_s: float
    tool_speed_m_s: float
    """Infinite if only the joints' limits hold."""
    blend_m: float = 0.0
    """How far before its end the next may take over."""
    line_to: Pose | None = None
    """Where it ends, if it is a straight line for the tool."""

    @property
    def length_rad(self) -> float:
        return float(self.curve.x[-1])

    @property
    def end_rad(self) -> Array:
        return np.asarray(self.curve(self.length_rad)[:-3])


class Legs:
    """Makes them for one arm. What cannot be done raises a FaultError."""

    def __init__(self, profile: Profile, kinematics: Kinematics) -> None:
        self._profile, self._kinematics = profile, kinematics

    def nearest_rad(self, start_rad: Array, goal_rad: Array) -> Array:
        """An endless joint takes the short way round, unless that would wind it out of range."""
        arm = self._profile.arm
        if len(goal_rad) != len(arm.joints):
            raise FaultError(FaultCode.BAD_GOAL, f"give {len(arm.joints)} joint positions")
        turned_rad = goal_rad - whole_turns_rad(self._profile, goal_rad - start_rad)
        low_rad, high_rad = (arm.per_joint("range_rad") + np.array([1, -1]) * RANGE_MARGIN_RAD).T
        goal_rad = np.where(
            (low_rad <= turned_rad) & (turned_rad <= high_rad), turned_rad, goal_rad
        )
        for joint in np.flatnonzero(~((low_rad <= goal_rad) & (goal_rad <= high_rad))):
            message = f"{goal_rad[joint]:.3f} rad is beyond {arm.names[joint]}'s range"
            raise FaultError(FaultCode.UNREACHABLE, message)
        return goal_rad

    def in_joints(
        self, points_rad: list[Array], speed: float, blend_m: float = 0.0, *, paced: bool = False
    ) -> list[Leg]:
        """From each point to the next. If `paced`, the tool's working speed holds too."""
        joint_rad_s, tool_m_s = self._speeds(speed)
        legs = []
        for start_rad, end_rad in pairwise(points_rad):
            knots = 2 + int(np.abs(end_rad - start_rad).max() / _KNOT_RAD)
            curve = self._curve([*np.linspace(start_rad, end_rad, knots)])
            legs.append(Leg(curve, joint_rad_s, tool_m_s if paced else math.inf, blend_m))
        return legs

    def line(self, start_rad: Array, goal: Pose, speed: float, blend_m: float = 0.0) -> Leg:
        """The tool turns about one axis on the way."""
        speeds = self._speeds(speed)
        return Leg(self._line(start_rad, goal), *speeds, blend_m, goal)

    def resumed(self, leg: Leg, start_rad: Array) -> Leg:
        """To the same end, from somewhere on the way."""
        if leg.line_to:
            curve = self._line(start_rad, leg.line_to)
        else:
            curve = self.in_joints([start_rad, leg.end_rad], 1.0)[0].curve
        return Leg(curve, leg.joint_speed_rad_s, leg.tool_speed_m_s, leg.blend_m, leg.line_to)

    def _speeds(self, speed: float) -> tuple[float, float]:
        if not LEAST_SPEED <= speed <= 1:
            message = f"speed is {speed}; give a fraction from 0.01 to 1"
            raise FaultError(FaultCode.BAD_GOAL, message)
        control = self._profile.control
        return speed * control.joint_speed_rad_s, speed * control.tool_speed_m_s

    def _line(self, start_rad: Array, goal: Pose) -> CubicSpline:
        """With as many knots as it takes to be straight between them."""
        if not (np.isfinite(goal.position_m).all() and np.isfinite(goal.rotation).all()):
            raise FaultError(FaultCode.BAD_GOAL, "the tool's pose is not finite")
        for joint, position_rad in zip(self._profile.arm.joints, start_rad, strict=True):
            if not joint.range_rad[0] <= position_rad <= joint.range_rad[1]:
                message = f"{joint.name} is outside its range; bring it back with `twinloop move`"
                raise FaultError(FaultCode.UNREACHABLE, message)
        kinematics = self._kinematics
        start, curve = kinematics.forward(start_rad), None
        for count in _KNOTS:
            shares = np.linspace(0, 1, 2 * count + 1)
            poses, knots_rad = between(start, goal, shares), [start_rad]
            for share, pose in zip(shares[2::2], poses[2::2], strict=True):
                near_rad = curve(share * curve.x[-1])[:-3] if curve else knots_rad[-1]
                knots_rad.append(kinematics.inverse(pose, near_rad))
            if np.abs(np.diff(knots_rad, axis=0)).max() > _MAX_JUMP_RAD:
                curve = None
                continue
            curve = self._curve(knots_rad)
            middles = map(kinematics.forward, curve(shares[1::2] * curve.x[-1])[:, :-3])
            if all(map(_coincide, middles, poses[1::2])):
                return curve
        raise FaultError(FaultCode.UNREACHABLE, "the line passes too near a singular pose")

    def _curve(self, knots_rad: list[Array]) -> CubicSpline:
        length_rad = max(np.linalg.norm(np.diff(knots_rad, axis=0), axis=1).sum(), _SHORTEST_RAD)
        places_m = [self._kinematics.forward(each).position_m for each in knots_rad]
        return CubicSpline(
            np.linspace(0, length_rad, len(knots_rad)), np.hstack([knots_rad, places_m])
        )


def between(start: Pose, end: Pose, shares: Array) -> list[Pose]:
    """On the straight line from one to the other."""
    turn = Rotation.from_matrix(end.rotation @ start.rotation.T).as_rotvec()
    rotations = Rotation.from_rotvec(np.outer(shares, turn)).as_matrix() @ start.rotation
    places_m = start.position_m + np.outer(shares, end.position_m - start.position_m)
    return [*map(Pose, places_m, rotations)]


def _coincide(one: Pose, other: Pose) -> bool:
    near = math.dist(one.position_m, other.position_m) < _STRAIGHT_M
    return near and turn_rad(one.rotation, other.rotation) < _STRAIGHT_RAD
