"""Where a survey touches the table, and how the tool leans there.

An upright touch and a leaning one at the same place tell the tool's length from the table's
height. Leaning another way at each place shows the wrist's joints and the finger gap.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation

_AIMS = np.array([(0.55, 0.3), (0.3, 0.08), (0.85, 0.12), (0.9, 0.55), (0.8, 0.92), (0.3, 0.92)])
"""In the order of the tour: shares of the work area's shorter side, and of its longer."""
_TOWARDS_RAD = np.radians([90, 0, 270, 180, 45, 225])
_YAWS_RAD = np.radians([0, 25, -10, 20, -20, 10])
_OTHER_WAYS_RAD = np.radians(np.add([0, 45, -45, 90, -90, 135, -135, 180], 15))
"""Askew, so that it is sure which corner of the fingertips touches."""
_LEANS_RAD = np.radians([14, 45, 32])
_GRID_M, _APART_M, _MOST_TRIED = 0.025, 0.12, 8
_HOVER_M, _FURTHEST_M = 0.1, 4.0
PLACES = len(_AIMS)
_DOWN = np.diag([1.0, -1.0, -1.0])


def candidates(
    profile: Profile, number: int, taken_m: list[Array], is_bare: Callable[[Array], bool]
) -> Iterator[Array]:
    """For one place of the tour, in x and y: the nearest to its aim first."""
    spans_m = np.array([profile.cell.work_x_m, profile.cell.work_y_m])
    sides_m = np.ptp(spans_m, axis=1)
    aim_m = spans_m[:, 0] + sides_m * (
        _AIMS[number] if sides_m[0] <= sides_m[1] else _AIMS[number, ::-1]
    )
    step_m = max(min(_GRID_M, sides_m.min() / 8), sides_m.max() / 100, 1e-3)
    grid_m = np.reshape(
        np.meshgrid(*(np.arange(low, high, step_m) for low, high in spans_m)), (2, -1)
    ).T
    apart_m, tried_m = min(_APART_M, sides_m.min() / 3), list[Array]()
    for place_m in grid_m[np.linalg.norm(grid_m - aim_m, axis=1).argsort()]:
        if (
            all(math.dist(place_m, each_m) > apart_m for each_m in taken_m)
            and all(math.dist(place_m, each_m) > apart_m / 2 for each_m in tried_m)
            and is_bare(place_m)
        ):
            tried_m.append(place_m)
            yield place_m
            if len(tried_m) == _MOST_TRIED:
                return


def reach_m(profile: Profile, kinematics: Kinematics) -> float:
    """How far from its base the upright tool can hover, less some room to lean."""
    joints_rad, base_m = profile.arm.per_joint("home_rad"), profile.cell.base_pose.pose.position_m
    home = kinematics.forward(joints_rad)
    out_m = (home.position_m - base_m)[:2]
    rotation, far_m = yaw_rotation(heading_rad(home.rotation[:, 0])) @ _DOWN, math.hypot(*out_m)
    with suppress(FaultError):
        while far_m < _FURTHEST_M:
            place_m = base_m[:2] + (far_m + _GRID_M) * unit(out_m)
            tool = Pose(np.append(place_m, profile.cell.table_height_m + _HOVER_M), rotation)
            joints_rad, far_m = kinematics.inverse(tool, joints_rad), far_m + _GRID_M
    return far_m - _GRID_M


def rotations(profile: Profile, home: Pose, number: int, place_m: Array) -> tuple[list[Array], ...]:
    """Of the tool: those that are almost upright, and those that lean, each the best first."""
    base_m = profile.cell.base_pose.pose.position_m[:2]
    swung_rad = heading_rad(place_m - base_m) - heading_rad(home.position_m[:2] - base_m)
    down = yaw_rotation(heading_rad(home.rotation[:, 0]) + swung_rad + _YAWS_RAD[number]) @ _DOWN
    axes = [yaw_rotation(each_rad)[:, 1] for each_rad in _TOWARDS_RAD[number] + _OTHER_WAYS_RAD]
    upright, steep, less = (
        [down @ Rotation.from_rotvec(by_rad * axis).as_matrix() for axis in axes]
        for by_rad in _LEANS_RAD
    )
    return upright, steep + less
