"""What a camera gets wrong apart from its pose, and frames with that taken out."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from hardware_profiles.depth_warp import declared_warp
from hardware_profiles.schema import Camera, Cell
from perception_bridge.objects.depth import MAD_TO_SIGMA
from perception_bridge.parts.view import View
from twinloop_types.geometry import Array
from twinloop_types.images import Intrinsics, RgbdFrame

_TILES = (40, 30)
"""Across and down. The warp is measured on the mean of each, and interpolated between them."""
_WARP_AT_1M_M, _WARP_SPAN, _MODES = 0.001, 0.28, 7
"""The prior on the warp: its size, and the share of the image over which it changes."""
_LEAST_TILE_NOISE_M = 0.0001
_ROUNDS, _OUTLIER_SIGMAS = 6, 3.5


@dataclass(frozen=True, eq=False)
class Optics:
    depth_scale: float = 1.0
    """Depth reads this many times too far."""
    focal_scale: float = 1.0
    """The focal length is this many times the calibrated one."""
    warp_at_1m_m: Array | None = None
    """By tile: how much too far depth reads at 1 m. It grows with the square of the range."""

    @classmethod
    def declared(cls, camera: Camera) -> "Optics":
        """What a survey has written into the profile."""
        if not (camera.depth_scale or camera.focal_scale or camera.depth_warp_at_1m_m):
            return cls()
        return cls(camera.depth_scale or 1.0, camera.focal_scale or 1.0, declared_warp(camera))

    def corrected(self, frame: RgbdFrame) -> RgbdFrame:
        """Its depth is in floats, since rounding it again would leave steps across the table."""
        if self.warp_at_1m_m is None:
            return frame
        height, width = frame.depth_mm.shape
        depth_mm = frame.depth_mm.astype(np.float32)
        depth_mm /= self._per_mm(width, height) * depth_mm + np.float32(self.depth_scale)
        lens = _zoomed(frame.intrinsics, round(self.focal_scale, 4))
        return replace(frame, depth_mm=depth_mm, intrinsics=lens)

    def _per_mm(self, width: int, height: int) -> Array:
        if (size := (width, height)) not in self._resized:
            assert self.warp_at_1m_m is not None
            per_mm = (self.warp_at_1m_m * self.depth_scale * 1e-3).astype(np.float32)
            self._resized[size] = np.asarray(cv2.resize(per_mm, size), np.float32)
        return self._resized[size]

    @cached_property
    def _resized(self) -> dict[tuple[int, int], Array]:
        return {}


@dataclass(frozen=True, eq=False)
class Warp:
    """What makes the table look other than flat. Any part that keeps planes flat is not in it."""

    at_1m_m: Array
    sigma_at_1m_m: Array
    """By tile. It is large where the table is not seen."""

    def sigma_m(self, view: View, point_m: Array) -> float:
        """Of the depth of a point of the cell."""
        lens, optical_m = view.intrinsics, view.cell_from_camera.inverse().apply(point_m)
        tile = lens.pixels(optical_m) / [lens.width_px, lens.height_px] * _TILES
        column, row = tile.astype(int).clip(0, np.subtract(_TILES, 1))
        return float(self.sigma_at_1m_m[row, column] * optical_m[2] ** 2)


@lru_cache(maxsize=4)
def tile_rays(lens: Intrinsics) -> Array:
    across, down = (
        (np.arange(count) + 0.5) * size / count - 0.5
        for count, size in zip(_TILES, (lens.width_px, lens.height_px), strict=True)
    )
    return lens.rays(*np.meshgrid(across, down))


def warp_of(view: View, cell: Cell) -> Warp:
    """A Gaussian process through the table's tiles, grown outwards from the work area's."""
    rays, modes = tile_rays(view.intrinsics).reshape(-1, 3), _modes()
    further_m = 1 / view.background_m - 1 / view.depth_m
    read = np.isfinite(further_m)
    sums_m, shares = (
        cv2.resize(each.astype(np.float32), _TILES, interpolation=cv2.INTER_AREA).ravel()
        for each in (np.where(read, further_m, 0), read)
    )
    further_m, ahead = sums_m / np.maximum(shares, 1e-6), rays @ view.table > 0
    on_table_m = view.cell_from_camera.apply(rays / np.maximum(rays @ view.table, 1e-3)[:, None])
    work, usable = ahead & cell.in_work_area(on_table_m), ahead & (shares > 0.5)
    basis, prior = np.c_[rays, modes], np.eye(3 + modes.shape[1])
    # Much of the work area may be covered, so the first choice is by the view's own plane.
    on = work & usable & (np.abs(further_m) < 3 * view.noise_at_1m_m)
    fitted_m, covariance = np.zeros(len(rays)), prior
    for _ in range(_ROUNDS if on.any() else 0):
        errors_m = np.abs(further_m - fitted_m)
        noise_m = max(MAD_TO_SIGMA * np.median(errors_m[on]), _LEAST_TILE_NOISE_M)
        on = usable & (errors_m < _OUTLIER_SIGMAS * noise_m)
        covariance = np.linalg.inv(basis[on].T @ basis[on] / noise_m**2 + prior)
        fitted_m = basis @ (covariance @ (basis[on].T @ further_m[on])) / noise_m**2
    # The same tiles every time, so that what is left to the other landmarks stays the same.
    fitted_m -= rays @ np.linalg.lstsq(rays[work], fitted_m[work])[0]
    sigmas_m = np.sqrt(np.vecdot(basis @ covariance, basis))
    return Warp(fitted_m.reshape(_TILES[::-1]), sigmas_m.reshape(_TILES[::-1]))


@lru_cache(maxsize=1)
def _modes() -> Array:
    """The prior's leading eigenfunctions at each tile, each scaled by its standard deviation."""
    by_axis = []
    for count in _TILES[::-1]:
        places = np.arange(count) / count / _WARP_SPAN
        values, vectors = np.linalg.eigh(np.exp(-np.square(places[:, None] - places) / 2))
        by_axis.append(vectors[:, -_MODES:] * np.sqrt(values[-_MODES:]))
    return _WARP_AT_1M_M * np.kron(*by_axis)


@lru_cache(maxsize=4)
def _zoomed(lens: Intrinsics, scale: float) -> Intrinsics:
    return replace(lens, fx_px=lens.fx_px * scale, fy_px=lens.fy_px * scale)
