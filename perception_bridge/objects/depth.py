"""A depth image as rays and ranges, with the plane that things stand on.

A plane is the vector `p` for which 1/z = p · ray. Fitting it is then linear, and weighs each
pixel rightly for a camera whose error grows with the square of the range.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from twinloop_types.geometry import Array, Mask, unit
from twinloop_types.images import Intrinsics

MAD_TO_SIGMA = 1.4826
MIN_NOISE_M = 0.0004
"""Rounding to millimetres gives nearly this much."""
_PLANE_POINTS = 3000
_PLANE_TRIES = 60
_PLANE_BAND = 0.006
"""Of the range."""
_MIN_PLANE_POINTS = 100
_MIN_PLANE_SHARE = 0.15
_MAX_SLOPE_RAD = np.radians(10)


@dataclass(frozen=True, eq=False)
class Support:
    plane: Array
    range_m: float
    """The median depth at which it is seen."""
    noise_m: float
    """Of one pixel's depth at that range."""

    @property
    def up(self) -> Array:
        return -unit(self.plane)

    def heights_m(self, points_m: Array) -> Array:
        return (1 - points_m @ self.plane) / np.linalg.norm(self.plane)

    def sigma_m(self, depths_m: Array) -> Array:
        return self.noise_m * np.maximum(depths_m / self.range_m, 1) ** 2


class DepthView:
    """Every `stride`-th pixel of an image. A depth is NaN where there is no reading."""

    def __init__(
        self, depth_mm: np.ndarray, intrinsics: Intrinsics, support: Support, stride: int
    ) -> None:
        kept_mm = depth_mm[::stride, ::stride]
        self.depths_m = np.where(kept_mm > 0, kept_mm * 1e-3, np.nan)
        self.rays, self.support = _rays(intrinsics, stride), support
        self.pitch = stride / min(intrinsics.fx_px, intrinsics.fy_px)
        """From one ray to the next, at z = 1."""
        self._intrinsics, self._stride = intrinsics, stride

    def pixels(self, optical_m: Array) -> Array:
        return self._intrinsics.pixels(optical_m) / self._stride

    def look_up(self, optical_m: Array) -> tuple[Array, Array]:
        """The depth and the ray of the pixel nearest to each point; NaN outside the image."""
        height, width = self.depths_m.shape
        at = np.rint(np.nan_to_num(self.pixels(optical_m), nan=-1).clip(-1, 1e5)).astype(int)
        columns, rows = at[..., 0].clip(0, width - 1), at[..., 1].clip(0, height - 1)
        inside = (columns == at[..., 0]) & (rows == at[..., 1]) & (optical_m[..., 2] > 0)
        return np.where(inside, self.depths_m[rows, columns], np.nan), self.rays[rows, columns]


@lru_cache(maxsize=8)
def _rays(intrinsics: Intrinsics, stride: int) -> Array:
    rows, columns = np.mgrid[: intrinsics.height_px : stride, : intrinsics.width_px : stride]
    rays = intrinsics.rays(columns.ravel().astype(float), rows.ravel().astype(float))
    return rays.reshape(*rows.shape, 3)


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


def find_support(
    depth_mm: np.ndarray, intrinsics: Intrinsics, up: Array | None = None
) -> Support | None:
    """The plane that most of the image shows, among those that face `up` if that is given."""
    stride = max(round(np.sqrt(depth_mm.size / _PLANE_POINTS)), 1)
    kept_mm = depth_mm[::stride, ::stride]
    rays, depths_m = _rays(intrinsics, stride)[kept_mm > 0], kept_mm[kept_mm > 0] * 1e-3
    if len(rays) < _MIN_PLANE_POINTS:
        return None
    if (on := on_largest_plane(rays, depths_m, up)) is None:
        return None
    plane, kept, noise = trim_to_plane(rays, depths_m, on)
    range_m = float(np.median(depths_m[kept]))
    return Support(plane, range_m, noise * range_m**2)
