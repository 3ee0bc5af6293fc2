"""A depth image as surfaces: which way each pixel faces, and which pixels may be on a part."""

import itertools
from dataclasses import dataclass, replace

import cv2
import numpy as np

from perception_bridge.objects.depth import fit_plane
from perception_bridge.parts.view import View, smoothed
from twinloop_types.geometry import Array, Mask, unit, units

_SLOPE_NOISE, _MOST_REACH_PX = 0.16, 3
_STEEPEST = 2.0
"""A neighbour that lies off by more than this slope is on another surface."""
_STRIDE, _SEEDS, _GROWINGS, _FLAT = 4, 10, 3, 0.85
_GRID = np.s_[::_STRIDE, ::_STRIDE]
"""The pixels in which planes are looked for."""


@dataclass(frozen=True, eq=False)
class Relief:
    """In the optical frame."""

    depth_m: Array
    """Smoothed within each surface. NaN where there is no reading."""
    normals: Array
    """Zero where there are too few readings, and far from any pixel of `unexplained`."""
    unexplained: Mask
    free_m: Array
    """The camera surely sees this far, even if an edge is a pixel off. Zero in a hole."""
    reach_px: int
    """How far around a pixel its normal is fitted."""

    def points_m(self, view: View, where: Mask) -> Array:
        return view.intrinsics.every_ray[where] * self.depth_m[where, None]


def raised(view: View) -> Mask:
    """What stands out from the view's background."""
    lifts_m, tolerance_m = view.background_m - view.depth_m, view.tolerance_m(view.depth_m)
    return (smoothed(lifts_m) > tolerance_m) & (lifts_m > tolerance_m / 2)


def without_wide_planes(view: View, relief: Relief, diameter_m: float) -> Relief:
    """For a view with no background: tables, floors and walls are too wide to be on the part."""
    rays, depth_m = view.intrinsics.every_ray[_GRID], relief.depth_m[_GRID]
    left, normals = relief.unexplained[_GRID].copy(), relief.normals[_GRID]
    tolerance_m, unexplained = view.tolerance_m(depth_m), relief.unexplained.copy()
    points_m, tried = rays * depth_m[..., None], ~left
    for seed in itertools.product(*(range(_SEEDS // 2, size, _SEEDS) for size in left.shape)):
        on = np.zeros_like(left)
        on[tuple(slice(max(at - 3, 0), at + 4) for at in seed)] = not tried[seed]
        on &= left
        for _ in range(_GROWINGS):
            if on.sum() < 30:
                break
            plane = fit_plane(rays[on], depth_m[on].astype(float))
            flat = left & (np.abs(points_m @ plane - 1) * depth_m < tolerance_m)
            flat &= normals @ -unit(plane) > _FLAT
            labels = cv2.connectedComponents(flat.view(np.uint8), connectivity=4)[1]
            on = flat & (labels == labels[seed])
        else:
            tried |= on
            cell_m2 = np.linalg.norm(plane) * (_STRIDE / view.intrinsics.fx_px) ** 2
            if (depth_m[on] ** 3).sum() * cell_m2 > diameter_m**2:
                left &= ~on
                around = cv2.dilate(on.view(np.uint8), np.ones((3, 3), np.uint8))
                near = around.repeat(_STRIDE, 0).repeat(_STRIDE, 1) > 0
                at = np.nonzero(near[: len(unexplained), : unexplained.shape[1]] & unexplained)
                off_m = 1 / (view.intrinsics.every_ray[at] @ plane) - relief.depth_m[at]
                unexplained[at] = np.abs(off_m) > view.tolerance_m(relief.depth_m[at])
    return replace(relief, unexplained=unexplained)


def relief_of(view: View, unexplained: Mask) -> Relief:
    depth_m, lens = view.depth_m.astype(np.float32), view.intrinsics
    read_m = np.where(depth_m > 0, depth_m, np.inf)
    free_m = np.asarray(cv2.erode(read_m, np.ones((3, 3), np.uint8)), np.float32)
    free_m[~(depth_m > 0)] = 0
    normals = np.zeros((*depth_m.shape, 3), np.float32)
    if not unexplained.any():
        return Relief(depth_m, normals, unexplained, free_m, 1)
    range_m = np.asarray(np.median(depth_m[unexplained]))
    noise_px = view.sigma_m(range_m) * view.correlation**0.5 * lens.fx_px / range_m
    reach_px = next(
        (r for r in (1, 2) if noise_px < _SLOPE_NOISE * np.sqrt(_moment(r))), _MOST_REACH_PX
    )
    left, top, width, height = cv2.boundingRect(unexplained.view(np.uint8))
    window = np.s_[top : top + height, left : left + width]
    across, down, depth_m[window] = _fitted(view, window, reach_px)
    rays = lens.every_ray[window]
    across, down = across * lens.fx_px, down * lens.fy_px
    ahead = depth_m[window] + across * rays[..., 0] + down * rays[..., 1]
    facing = units(np.stack([across, down, -ahead], axis=-1).reshape(-1, 3))
    normals[window] = np.nan_to_num(facing).reshape(rays.shape)
    return Relief(depth_m, normals, unexplained & normals.any(axis=2), free_m, reach_px)


def thinned(points_m: Array, normals: Array, step_m: float) -> np.ndarray:
    """The indices of one point in each voxel, and of one more for each way that it faces."""
    cells = np.floor((points_m - points_m.min(axis=0)) / step_m).astype(np.int64)
    axes = np.abs(normals).argmax(axis=1)
    ways = 2 * axes + (normals[np.arange(len(axes)), axes] > 0)
    voxels = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, owners, counts = np.unique(6 * voxels + ways, return_inverse=True, return_counts=True)
    middles = np.argsort(owners, kind="stable")[counts.cumsum() - (counts + 1) // 2]
    # A few stray points are noise, or the corner of a voxel that the surface only grazes.
    return middles[counts >= np.quantile(counts, 0.9) / 4]


def _moment(reach_px: int) -> int:
    """The sum of a square window's squared offsets along one axis."""
    return (2 * reach_px + 1) ** 2 * reach_px * (reach_px + 1) // 3


def _fitted(view: View, window: tuple[slice, slice], reach_px: int) -> tuple[Array, Array, Array]:
    """A plane through each pixel's neighbours: its slopes for each pixel, and its depth."""
    own_m = view.depth_m[window].astype(np.float32)
    padded_m = np.pad(view.depth_m.astype(np.float32), reach_px, constant_values=np.nan)
    noise_m = (3 * view.sigma_m(own_m)).astype(np.float32)
    rise_m = own_m * np.float32(_STEEPEST / view.intrinsics.fx_px)
    sums = np.zeros((9, *own_m.shape), np.float32)
    for v, u in itertools.product(range(-reach_px, reach_px + 1), repeat=2):
        gaps_m = padded_m[reach_px + v :, reach_px + u :][window] - own_m
        near = np.abs(gaps_m) < noise_m + rise_m * (u * u + v * v) ** 0.5
        weights, gaps_m = near.astype(np.float32), np.where(near, gaps_m, np.float32(0))
        terms = zip(
            [weights] * 6 + [gaps_m] * 3, (1, u, v, u * u, u * v, v * v, 1, u, v), strict=True
        )
        for total, (values, factor) in zip(sums, terms, strict=True):
            cv2.scaleAdd(values, factor, total, total)
    with np.errstate(divide="ignore", invalid="ignore"):
        u_, v_, uu, uv, vv, z, uz, vz = sums[1:] / sums[0]
        uu, uv, vv, uz, vz = uu - u_ * u_, uv - u_ * v_, vv - v_ * v_, uz - u_ * z, vz - v_ * z
        spread = uu * vv - uv * uv
        enough = (sums[0] > (2 * reach_px + 1) ** 2 / 3) & (spread > 0.01)
        spread[~enough] = np.nan
        across, down = (uz * vv - vz * uv) / spread, (vz * uu - uz * uv) / spread
    return across, down, np.where(enough, own_m + z - across * u_ - down * v_, own_m)
