"""A tool's path as a joint trajectory: at the script's pace, or slower where the profile's
speeds demand it."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from twinloop_learning.demonstrations.demonstration import Track
from twinloop_types import polyline
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array

_MOST_STEP_M, _MOST_STEP_RAD = 0.025, 0.15
_MOST_JUMP_RAD = 0.5
_LEAST_STEP_S = 0.004


def paced(
    path: Track, from_rad: Array, kinematics: Kinematics, profile: Profile
) -> tuple[Track, Array]:
    """The path with its new times, and the joints at each. Raises FaultError if out of reach."""
    path, control = _divided(path), profile.control
    joints_rad = [from_rad]
    for row in range(1, len(path)):
        if control.workspace and control.workspace.outside_m(path.positions_m[row]):
            raise FaultError(FaultCode.UNREACHABLE, "the path leaves control.workspace")
        joints_rad.append(kinematics.inverse(path.pose(row), joints_rad[-1]))
    turns_rad = abs(np.diff(joints_rad, axis=0))
    if turns_rad.max() > _MOST_JUMP_RAD:
        raise FaultError(FaultCode.UNREACHABLE, "the path passes too near a singular pose")
    most_rad_s = np.minimum(control.joint_speed_rad_s, profile.arm.per_joint("max_velocity_rad_s"))
    steps_m = np.diff(polyline.arc_lengths_m(path.positions_m))
    steps_s = np.max(
        [
            np.maximum(np.diff(path.times_s), _LEAST_STEP_S),
            steps_m / control.tool_speed_m_s,
            (turns_rad / most_rad_s).max(axis=1),
        ],
        axis=0,
    )
    steps_s = _eased_s(steps_m, steps_s, control.tool_acceleration_m_s2)
    times_s = np.append(0.0, np.cumsum(steps_s))
    return Track(times_s, path.positions_m, path.rotations, path.gaps_m), np.array(joints_rad)


def _divided(path: Track) -> Track:
    """Until a straight line in the joints is one for the tool too."""
    rotations, rows = Rotation.from_matrix(path.rotations), np.arange(len(path))
    sizes = np.maximum(
        np.diff(polyline.arc_lengths_m(path.positions_m)) / _MOST_STEP_M,
        (rotations[1:] * rotations[:-1].inv()).magnitude() / _MOST_STEP_RAD,
    )
    ends = np.append(0, np.cumsum(sizes.astype(int) + 1))
    places = np.interp(np.arange(ends[-1] + 1), ends, rows)
    times_s, gaps_m, *xyz_m = (
        np.interp(places, rows, column)
        for column in (path.times_s, path.gaps_m, *path.positions_m.T)
    )
    return Track(times_s, np.transpose(xyz_m), Slerp(rows, rotations)(places).as_matrix(), gaps_m)


def _eased_s(steps_m: Array, steps_s: Array, most_m_s2: float) -> Array:
    """Longer where the tool could not otherwise gather or shed its speed, from rest to rest."""
    steps_s = steps_s.copy()
    for order in (range(len(steps_m)), reversed(range(len(steps_m)))):
        speed_m_s = 0.0
        for at in order:
            reached_m_s = np.sqrt(speed_m_s**2 + 2 * most_m_s2 * steps_m[at])
            steps_s[at] = max(steps_s[at], (reached_m_s - speed_m_s) / most_m_s2)
            pace_m_s = steps_m[at] / steps_s[at]
            speed_m_s = min(reached_m_s, max(2 * pace_m_s - speed_m_s, pace_m_s))
    return steps_s
