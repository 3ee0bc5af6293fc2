"""Finds the eyelet among depth points, for the camera to be registered on."""

import numpy as np

from hardware_profiles.schema import Cell
from perception_bridge.parts.fitting import Matches, best_motion
from perception_bridge.parts.view import MAX_ERROR_M
from twinloop_tasks.common.equipment import Eyelet
from twinloop_types.geometry import Array, units

_SHIFTS, _STEPS = [0, 1, 2], 8
_SIGMA_M, _SURFACE_M = 0.0007, 0.0025
_MIN_EYELET_POINTS = 25
_MIN_INLIER_SHARE = 0.7


def eyelet_offset(
    points_m: Array, sight: Array, cell: Cell, reach_m: float, noise_m: float
) -> Array | None:
    """Where the ring and its post are seen, in the frame of where they are declared.

    `noise_m` is that of each point, along the line of `sight`.
    """
    points_m = points_m[np.linalg.norm(points_m, axis=1) < reach_m]
    if len(points_m) < _MIN_EYELET_POINTS:
        return None
    eyelet, median_m = Eyelet.of(cell), np.append(np.median(points_m[:, :2], axis=0), 0)
    # Seen edge-on, its far side is hidden, and its middle lies behind that of the points.
    starts_m = (np.zeros(3), median_m, median_m + eyelet.nominal_radius_m * sight * [1, 1, 0])
    fits = (_fitted(points_m, sight, eyelet, noise_m, each) for each in starts_m)
    return min(filter(None, fits), key=lambda fit: fit[0], default=(0.0, None))[1]


def _fitted(
    points_m: Array, sight: Array, eyelet: Eyelet, noise_m: float, middle_m: Array
) -> tuple[float, Array] | None:
    """How badly it fits, and its middle."""
    wire_m, bore_m = eyelet.wire_radius_m, eyelet.nominal_radius_m
    least_m, most_m = np.divide(eyelet.bore_m, 2)
    # The wire's axis first: a fit to its surface alone can settle on the far side of it.
    for seen_m, radius_m in ((points_m + np.pi / 4 * wire_m * sight, 0.0), (points_m, wire_m)):
        for _ in range(_STEPS):
            x, y, z = (local_m := seen_m - middle_m).T
            outwards, ring_m = units(local_m * [0, 1, 1]), bore_m + wire_m
            to_ring_m = local_m - ring_m * outwards
            to_post_m = np.c_[x, y, np.maximum(z + ring_m, 0)]
            on_ring = np.vecdot(to_ring_m, to_ring_m) < np.vecdot(to_post_m, to_post_m)
            gaps_m = np.where(on_ring[:, None], to_ring_m, to_post_m)
            normals, errors_m = units(gaps_m), np.linalg.norm(gaps_m, axis=1) - radius_m
            growth = (on_ring * np.vecdot(normals, outwards))[:, None]
            sigmas_m = np.hypot(_SIGMA_M, noise_m * (normals @ sight))
            matches = Matches(seen_m, normals, errors_m, sigmas_m)
            motion = best_motion(matches, middle_m, _SHIFTS, growth=growth)[0]
            middle_m = middle_m + motion[:3]
            bore_m = np.clip(bore_m + motion[6], least_m - _SIGMA_M, most_m + _SIGMA_M)
    on = np.abs(errors_m) < np.maximum(_SURFACE_M, 2 * sigmas_m)
    if on.mean() < _MIN_INLIER_SHARE or np.linalg.norm(middle_m) > MAX_ERROR_M:
        return None
    return float(np.log1p(np.square(errors_m / np.hypot(_SIGMA_M, noise_m))).sum()), middle_m
