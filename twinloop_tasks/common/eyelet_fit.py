"""Finds the eyelet among depth points, for the camera to be registered on."""

import numpy as np
from scipy.optimize import least_squares

from hardware_profiles.schema import Cell
from perception_bridge.parts.view import MAX_ERROR_M
from twinloop_tasks.common.equipment import Eyelet
from twinloop_types.geometry import Array

_SURFACE_M = 0.0025
_MIN_EYELET_POINTS = 25
_MIN_INLIER_SHARE = 0.7


def eyelet_offset(points_m: Array, sight: Array, cell: Cell, reach_m: float) -> Array | None:
    """Where the ring and its post are seen, in the frame of where they are declared."""
    points_m = points_m[np.linalg.norm(points_m, axis=1) < reach_m]
    if len(points_m) < _MIN_EYELET_POINTS:
        return None
    wire_m = Eyelet.of(cell).wire_radius_m

    def off_wire_m(guess: Array, seen_m: Array, radius_m: float) -> Array:
        x, y, z = (seen_m - guess[:3]).T
        ring_m = guess[3] + wire_m
        to_ring_m = np.hypot(x, np.hypot(y, z) - ring_m)
        to_post_m = np.hypot(np.hypot(x, y), np.maximum(z + ring_m, 0))
        return np.asarray(np.minimum(to_ring_m, to_post_m) - radius_m)

    # The wire's axis first: a fit to its surface alone can settle on the far side of it.
    guess = [*np.median(points_m[:, :2], axis=0), 0, Eyelet.of(cell).nominal_radius_m]
    for target in ((points_m + np.pi / 4 * wire_m * sight, 0.0), (points_m, wire_m)):
        fit = least_squares(
            off_wire_m, guess, args=target, loss="soft_l1", f_scale=0.001, x_scale=0.001, ftol=1e-3
        )
        guess = fit.x
    least_m, most_m = Eyelet.of(cell).bore_m
    fits = (
        (np.abs(fit.fun) < _SURFACE_M).mean() >= _MIN_INLIER_SHARE
        and least_m / 2 - _SURFACE_M < fit.x[3] < most_m / 2 + _SURFACE_M
        and np.linalg.norm(fit.x[:3]) < MAX_ERROR_M
    )
    return np.asarray(fit.x[:3]) if fits else None
