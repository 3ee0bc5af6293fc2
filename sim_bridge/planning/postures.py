"""The arm's different ways of putting the tool at a pose."""

import math
from collections.abc import Sequence

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import RANGE_MARGIN_RAD
from sim_bridge.planning.search import Search
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.work import Work

_GUESSES, _ENOUGH = 14, 4
_SPREAD_RAD = (0.5, 2.0)
"""Of the first guesses about the start, and of the last."""
_ALIKE_RAD, _MUCH_FURTHER_RAD = 0.3, 1.5


def postures_at(
    profile: Profile,
    kinematics: Kinematics,
    search: Search,
    start_rad: Array,
    poses: Sequence[Pose],
    seed: int,
) -> Work[list[Array]]:
    """Clear ones, the nearest first, and none that is much further than that.

    If there is none, it raises the objection to the nearest that there was.
    """
    low_rad, high_rad = (
        profile.arm.per_joint("range_rad") + np.array([2, -2]) * RANGE_MARGIN_RAD
    ).T
    random, found_rad, refusals = np.random.default_rng(seed), list[Array](), []

    def distance_rad(posture_rad: Array) -> float:
        return float(np.abs(posture_rad - start_rad).max())

    guesses_rad = [start_rad, profile.arm.per_joint("home_rad")]
    guesses_rad += [random.normal(start_rad, each) for each in np.linspace(*_SPREAD_RAD, _GUESSES)]
    for guess_rad in guesses_rad:
        for pose in poses:
            yield
            distance = math.inf
            try:
                posture_rad = kinematics.inverse(pose, guess_rad.clip(low_rad, high_rad))
                turned_rad = start_rad + (posture_rad - start_rad + math.pi) % math.tau - math.pi
                fits = kinematics.turns & (low_rad < turned_rad) & (turned_rad < high_rad)
                distance = distance_rad(posture_rad := np.where(fits, turned_rad, posture_rad))
                search.check_goal(posture_rad)
            except FaultError as error:
                refusals.append((distance, error.fault))
                continue
            if all(np.abs(posture_rad - each).max() > _ALIKE_RAD for each in found_rad):
                found_rad.append(posture_rad)
        if len(found_rad) >= (1 if guess_rad is start_rad else _ENOUGH):
            break
    if not found_rad:
        fault = min(refusals, key=lambda each: each[0])[1]
        raise FaultError(fault.code, fault.message)
    found_rad.sort(key=distance_rad)
    furthest_rad = distance_rad(found_rad[0]) + _MUCH_FURTHER_RAD
    return [each for each in found_rad if distance_rad(each) <= furthest_rad]
