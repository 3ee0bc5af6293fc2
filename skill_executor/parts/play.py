"""How far a part that lies on the floor of a pocket can shift and turn between its walls."""

import itertools
import math

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from hardware_profiles.fits import CLOSE_M, fit_of
from hardware_profiles.shapes.surfaces import Samples
from hardware_profiles.shapes.visible import surface_of
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.shapes import Shape

SEATED_M = 0.0005
"""A part that is pushed into a close hole counts as home within this."""
_SLAB_M = (0.0003, 0.002)
"""Above the part's foot. Walls must stand there."""
_SHIFT_STEP_M, _SHIFT_STEPS = 0.0005, 10
_TURN_STEP_RAD, _TURN_STEPS = 0.01, 15


def play(part: Shape, holder: Shape, holder_from_part: Pose) -> tuple[float, float] | None:
    """The most that its origin can shift, and that it can turn; None if no walls hold it."""
    fit = fit_of(surface_of(part), surface_of(holder), holder_from_part.inverse())
    if fit and 0 <= fit.clearance_m < CLOSE_M and (gaps_m := fit.gaps_m).max() < 2 * CLOSE_M:
        # The widest gap bounds a shift, and a lean or a turn until the part touches at both ends.
        turn_rad = gaps_m.max() / min(fit.mouth_m - fit.foot_m, np.abs(fit.end_m).max())
        lever_m = math.hypot(*fit.middle_m, fit.foot_m)
        return math.hypot(gaps_m.max() + turn_rad * lever_m, SEATED_M), float(turn_rad)
    own_m, walls_m = holder_from_part.apply(_points_m(part)), _points_m(holder)
    low_m, high_m = own_m[:, 2].min() + np.array(_SLAB_M)
    own_m, walls_m = (
        each_m[(each_m[:, 2] > low_m) & (each_m[:, 2] < high_m), :2] for each_m in (own_m, walls_m)
    )
    try:
        middle_m = own_m[ConvexHull(own_m).vertices].mean(axis=0)
        lines = ConvexHull(own_m - middle_m).equations
    except (QhullError, ValueError):
        return None
    walls_m = walls_m - middle_m
    walls_m = walls_m[(walls_m @ lines[:, :2].T + lines[:, 2]).max(axis=1) < 0.015]
    walls_m = walls_m[:: len(walls_m) // 150 + 1]
    steps = range(-_SHIFT_STEPS, _SHIFT_STEPS + 1)
    shifts_m = _SHIFT_STEP_M * np.array(list(itertools.product(steps, steps)))
    lever_m, most_m, most_rad = holder_from_part.position_m[:2] - middle_m, -1.0, 0.0
    # A pose that is free has one on this grid that is in the walls by no more than this.
    slack_m = _SHIFT_STEP_M / math.sqrt(2) + _TURN_STEP_RAD / 2 * np.abs(own_m - middle_m).max()
    for step in range(-_TURN_STEPS, _TURN_STEPS + 1):
        turn = yaw_rotation(step * _TURN_STEP_RAD)[:2, :2]
        normals = lines[:, :2] @ turn.T
        outside_m = (walls_m @ normals.T + lines[:, 2]) - (shifts_m @ normals.T)[:, None]
        free_m = shifts_m[outside_m.max(axis=2).min(axis=1, initial=1.0) > -slack_m]
        if not len(free_m):
            continue
        if np.abs(free_m).max() > (_SHIFT_STEPS - 0.5) * _SHIFT_STEP_M:
            return None
        most_m = max(most_m, np.linalg.norm(free_m + turn @ lever_m - lever_m, axis=1).max())
        most_rad = max(
            most_rad, abs(step) * _TURN_STEP_RAD if abs(step) < _TURN_STEPS else math.inf
        )
    if most_m < 0 or math.isinf(most_rad):
        return None
    return float(most_m) + _SHIFT_STEP_M, most_rad + _TURN_STEP_RAD / 2


def _points_m(shape: Shape) -> Array:
    return Samples(surface_of(shape), 30_000).points_m
