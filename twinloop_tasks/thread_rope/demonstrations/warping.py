"""One phase of a demonstration, warped onto the scene as it now is."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Profile
from twinloop_learning.demonstrations.demonstration import Track, arc_at_m
from twinloop_learning.demonstrations.phases import Kind
from twinloop_tasks.common.equipment import Eyelet
from twinloop_tasks.thread_rope.demonstrations.insertion import INSERT
from twinloop_tasks.thread_rope.demonstrations.registration import (
    Spline,
    eyelet_landmarks_m,
    rope_landmarks_m,
)
from twinloop_tasks.thread_rope.demonstrations.script import Passage, Script
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation

_TIGHT, _LOOSE = 1e-5, 1.0
_NEAR_GRIP_M = 0.05
_LINED_UP_M = 0.01
"""An insertion has joined its warped path by this far, which is before the tip meets the ring."""
_LEAST_TRAVEL_M = 0.002
_FREE_GAP_M = 0.02
"""Fingers this much wider than the rope take no account of its thickness."""


@dataclass(frozen=True, eq=False)
class Situation:
    tool: Pose
    rope_m: Array
    """Tip first."""
    diameter_m: float
    eyelet: Pose


def warped(script: Script, passage: Passage, now: Situation, profile: Profile) -> Track:
    """It begins where the tool is. Its gaps are commands."""
    knots = passage.knots
    if passage.kind in (Kind.CLOSE, Kind.OPEN):
        positions_m, turns_rad = _moved_whole(knots, now.tool)
    else:
        spline = _registered(script, passage, now, profile)
        positions_m = spline.points_m(knots.positions_m)
        turns_rad = spline.turns_rad(knots.positions_m, knots.rotations[:, :, 1])
        if passage.kind == INSERT:
            positions_m = positions_m + _for_this_tip_m(script, passage, now, turns_rad)
        left = _left_of_start(knots, _LINED_UP_M if passage.kind == INSERT else np.inf)
        positions_m = positions_m + left[:, None] * (now.tool.position_m - positions_m[0])
        turns_rad = turns_rad + left * wrap_rad(_turn_to_rad(knots, now.tool) - turns_rad[0])
    gaps_m = knots.gaps_m * (passage.kind not in (Kind.CARRY, INSERT))
    if gaps_m.any():
        near = np.clip(1 - (gaps_m - script.held_gap_m) / _FREE_GAP_M, 0, 1)
        gaps_m = gaps_m + near * (now.diameter_m - script.held_gap_m)
    if passage.kind == Kind.CLOSE:
        gaps_m[knots.gaps_m <= knots.gaps_m[-1]] = 0.0
    return Track(knots.times_s, positions_m, _yawed(turns_rad, knots.rotations), gaps_m)


def _registered(script: Script, passage: Passage, now: Situation, profile: Profile) -> Spline:
    """A reach is bound to the rope that it will grip. A rope that is carried goes with the hand,
    so then it is the eyelet that binds."""
    eyelets = script.eyelet, now.eyelet
    radius_m = Eyelet.of(profile.cell).bore_m[1] / 2
    ropes_m = rope_landmarks_m((passage.rope_m, now.rope_m), eyelets, radius_m)
    rings_m = [eyelet_landmarks_m(each) for each in eyelets]
    rope_slack, ring_slack = np.full(len(ropes_m[0]), _LOOSE), np.full(len(rings_m[0]), _TIGHT)
    if passage.kind == Kind.REACH:
        from_grip_m = np.linalg.norm(ropes_m[0] - passage.knots.positions_m[-1], axis=1)
        rope_slack, ring_slack[:] = _TIGHT * (1 + (from_grip_m / _NEAR_GRIP_M) ** 4), _LOOSE
    from_m, to_m = map(np.vstack, zip(ropes_m, rings_m, strict=True))
    return Spline(from_m, to_m, np.append(rope_slack, ring_slack), profile.cell.table_height_m)


def _for_this_tip_m(script: Script, passage: Passage, now: Situation, turns_rad: Array) -> Array:
    """Ropes droop and lie in the fingers differently. These shifts, across the bore's axis, put
    the part of this rope that is at the ring where the demonstration had its own."""
    knots = passage.knots
    to_ring_m = np.maximum(-script.eyelet.inverse().apply(knots.positions_m)[:, 0], 0)
    shown_m, held_m = (
        tool.inverse().apply(
            polyline.point_at(rope_m, arc_at_m(rope_m, tool.position_m) - to_ring_m)
        )
        for tool, rope_m in ((knots.pose(0), passage.rope_m), (now.tool, now.rope_m))
    )
    shifts_m = np.einsum("nij,nj->ni", _yawed(turns_rad, knots.rotations), shown_m - held_m)
    axis = now.eyelet.rotation[:, 0]
    return np.asarray(shifts_m - np.outer(shifts_m @ axis, axis))


def _left_of_start(knots: Track, most_m: float) -> Array:
    """The share of the tool's first offset that remains. It goes with level travel, so that a
    hand still rises and descends straight."""
    gone_m = polyline.arc_lengths_m(knots.positions_m * [1, 1, 0])
    return np.asarray(np.maximum(1 - gone_m / np.clip(gone_m[-1], _LEAST_TRAVEL_M, most_m), 0))


def _moved_whole(knots: Track, tool: Pose) -> tuple[Array, Array]:
    turn_rad = _turn_to_rad(knots, tool)
    moved = Pose(tool.position_m, yaw_rotation(turn_rad))
    return moved.apply(knots.positions_m - knots.positions_m[0]), np.full(len(knots), turn_rad)


def _turn_to_rad(knots: Track, tool: Pose) -> float:
    return heading_rad(tool.rotation[:, 1]) - float(knots.headings_rad[0])


def _yawed(turns_rad: Array, rotations: Array) -> Array:
    return np.asarray(Rotation.from_rotvec(np.outer(turns_rad, [0, 0, 1])).as_matrix() @ rotations)
