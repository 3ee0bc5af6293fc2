"""Endless joints, whose angles mean the same a whole turn apart."""

from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory


def whole_turns_rad(profile: Profile, differences_rad: Array) -> Array:
    """The part of each difference that is whole turns of an endless joint."""
    endless = [joint.continuous for joint in profile.arm.joints]
    if not any(endless):
        return np.zeros(len(endless))
    return np.where(endless, 2 * np.pi * np.rint(differences_rad / (2 * np.pi)), 0.0)


def shifted(trajectory: Trajectory, offsets_rad: Array) -> Trajectory:
    if not offsets_rad.any():
        return trajectory
    points = (replace(p, positions_rad=p.positions_rad + offsets_rad) for p in trajectory.points)
    return replace(trajectory, points=tuple(points))
