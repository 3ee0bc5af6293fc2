"""A trajectory that was planned elsewhere, such as by MoveIt, as legs."""

import math
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.legs import Leg, Legs
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import MAX_POINTS, MoveAlong
from twinloop_types.work import Work

_CHORD_RAD, _PACE = 0.0005, 1.5
"""Points are left out while the rest stay this near to them, at a pace within this factor."""
_BLEND_M = 0.01
MOST_PAUSE_S, _STILL_RAD_S = 0.5, 0.002
_MOST_LEGS, _POINTS_A_TICK = 500, 50


def given_legs(profile: Profile, legs: Legs, start_rad: Array, move: MoveAlong) -> Work[list[Leg]]:
    """The first leads from where the arm is, as a trajectory controller's does."""
    count, joints = len(move.times_s), len(profile.arm.joints)
    if not (0 < count <= MAX_POINTS and len(move.positions_rad) == count * joints):
        message = f"give 1 to {MAX_POINTS:,} points, each with a time and {joints} positions"
        raise FaultError(FaultCode.BAD_GOAL, message)
    times_s = np.append(0.0, move.times_s)
    if not (np.isfinite(times_s).all() and times_s[1] >= 0 and (np.diff(times_s[1:]) > 0).all()):
        raise FaultError(FaultCode.BAD_GOAL, "the points' times must rise, from 0 or later")
    points_rad = np.vstack([start_rad, move.positions_rad.reshape(count, joints)])
    kept, found = 0, list[Leg]()
    for index in range(1, count + 1):
        points_rad[index] = legs.nearest_rad(points_rad[index - 1], points_rad[index])
    _refuse_pauses(points_rad, times_s)
    for index in range(1, count + 1):
        if not index % _POINTS_A_TICK:
            yield
        onward = slice(kept, index + 2)
        if index < count and _is_one_leg(points_rad[onward], times_s[onward]):
            continue
        (leg,) = legs.in_joints([points_rad[kept], points_rad[index]], move.speed, _BLEND_M)
        way_rad = float(np.abs(points_rad[index] - points_rad[kept]).max())
        span_s = times_s[index] - times_s[kept]
        timed_rad_s = way_rad / span_s if span_s and way_rad > _CHORD_RAD else math.inf
        found.append(replace(leg, joint_speed_rad_s=min(leg.joint_speed_rad_s, timed_rad_s)))
        kept = index
        if len(found) > _MOST_LEGS:
            message = f"that trajectory has more than {_MOST_LEGS} bends; send it in parts"
            raise FaultError(FaultCode.BAD_GOAL, message)
    return found


def _refuse_pauses(points_rad: Array, times_s: Array) -> None:
    """The twin times the path afresh, and so would set off early."""
    moving = np.abs(np.diff(points_rad, axis=0)).max(axis=1) > _STILL_RAD_S * np.diff(times_s)
    moved_s = np.maximum.accumulate(np.where(moving, times_s[1:], 0.0))
    if (paused := times_s[1:] - moved_s > MOST_PAUSE_S).any():
        message = (
            f"that trajectory pauses at {moved_s[paused][0]:g} s; send each part when it is due"
        )
        raise FaultError(FaultCode.BAD_GOAL, message)


def _is_one_leg(points_rad: Array, times_s: Array) -> bool:
    gone_rad = np.append(0, np.linalg.norm(np.diff(points_rad, axis=0), axis=1).cumsum())
    if gone_rad[-1] < _CHORD_RAD:
        return True
    line_rad = points_rad[0] + np.outer(gone_rad / gone_rad[-1], points_rad[-1] - points_rad[0])
    slowest_s_rad = (np.diff(times_s) / np.maximum(np.diff(gone_rad), _CHORD_RAD)).max()
    even = slowest_s_rad <= _PACE * (times_s[-1] - times_s[0]) / gone_rad[-1]
    return bool(even and np.abs(points_rad - line_rad).max() < _CHORD_RAD)
