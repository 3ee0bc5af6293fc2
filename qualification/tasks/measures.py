"""What judges measure of a rope and of a part."""

import math
from typing import Any

import numpy as np

from sim_bridge.plant.truth import Truth
from sim_bridge.world.outlines import listed
from twinloop_types.geometry import Array, Pose, turn_rad

STILL_M, STILL_RAD = 0.0005, 0.02


def crossings(points_m: Array, centre_m: Array, axis: Array) -> tuple[Array, Array, Array, float]:
    """Where a rope meets a plane: from its centre, along the rope, and which way; its length."""
    from_centre_m = points_m - centre_m
    beyond_m, edges_m = from_centre_m @ axis, np.diff(from_centre_m, axis=0)
    lengths_m = np.linalg.norm(edges_m, axis=1)
    at = np.flatnonzero((beyond_m[:-1] > 0) != (beyond_m[1:] > 0))
    shares = beyond_m[at] / (beyond_m[at] - beyond_m[at + 1])
    arcs_m = np.cumsum(lengths_m)[at] - (1 - shares) * lengths_m[at]
    hits_m = from_centre_m[at] + shares[:, None] * edges_m[at]
    return hits_m, arcs_m, np.sign(edges_m[at] @ axis), float(lengths_m.sum())


def let_go(truth: Truth) -> str | None:
    return "the robot still touches the rope" if truth.robot_touches_rope else None


def in_bore_m(
    points_m: Array, centre_m: Array, axis: Array, radius_m: float
) -> tuple[Array, float]:
    """How far along the rope each of its passes through the bore is; and its length."""
    hits_m, arcs_m, _, length_m = crossings(points_m, centre_m, axis)
    return arcs_m[np.linalg.norm(hits_m, axis=1) < radius_m], length_m


def has_moved(pose: Pose, before: Pose) -> bool:
    apart_m = math.dist(pose.position_m, before.position_m)
    return apart_m > STILL_M or turn_rad(pose.rotation, before.rotation) > STILL_RAD


def rope_report(start: Truth, end: Truth) -> dict[str, Any]:
    """For a trial's `truth`."""
    return {
        "start_rope_points_m": listed(start.rope_points_m, 6),
        "rope_points_m": listed(end.rope_points_m, 6),
        "peak_tension_n": listed(end.peak_tension_n, 6),
        "anchor_pull_n": listed(end.anchor_pull_n, 6),
    }
