"""Planes in a depth image.

A plane is the vector `p` for which 1/z = p · ray. Fitting it is then linear, and weighs each
pixel rightly for a camera whose error grows with the square of the range.
"""

import numpy as np

from twinloop_types.geometry import Array, Mask

MAD_TO_SIGMA = 1.4826
MIN_NOISE_M = 0.0004
"""Rounding to millimetres gives nearly this much."""
_PLANE_TRIES = 60
_PLANE_BAND = 0.006
"""Of the range."""
_MIN_PLANE_POINTS = 100
_MIN_PLANE_SHARE = 0.15
_MAX_SLOPE_RAD = np.radians(10)


def fit_plane(rays: Array, depths_m: Array) -> Array:
    return np.linalg.solve(rays.T @ rays + 1e-12 * np.eye(3), rays.T @ (1 / depths_m))


def trim_to_plane(rays: Array, depths_m: Array, on: Mask) -> tuple[Array, Mask, float]:
    """From a first choice of points: their plane, the points on it, and the noise in 1/z."""
    floor = MIN_NOISE_M / np.median(depths_m[on]) ** 2
    for _ in range(4):
        plane = fit_plane(rays[on], depths_m[on])
        errors = np.abs(rays @ plane - 1 / depths_m)
        noise = max(MAD_TO_SIGMA * np.median(errors[on]), floor)
        on = errors < 3 * noise
    return plane, on, float(noise)


def on_largest_plane(rays: Array, depths_m: Array, up: Array | None) -> Mask | None:
    """Roughly, from seeded triples of points."""
    triples = np.random.default_rng(0).integers(len(rays), size=(4 * _PLANE_TRIES, 3))
    triples = triples[np.abs(np.linalg.det(rays[triples])) > 1e-6]
    planes = np.linalg.solve(rays[triples], 1 / depths_m[triples, None])[..., 0]
    if up is not None:
        planes = planes[-planes @ up > np.cos(_MAX_SLOPE_RAD) * np.linalg.norm(planes, axis=1)]
    on = np.abs(planes[:_PLANE_TRIES] @ (rays.T * depths_m) - 1) < _PLANE_BAND
    counts = on.sum(axis=1)
    if counts.max(initial=0) < max(_MIN_PLANE_POINTS, _MIN_PLANE_SHARE * len(rays)):
        return None
    return on[counts.argmax()]
