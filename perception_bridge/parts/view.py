"""A depth image of a still scene, placed in the cell, with its table and its noise as measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema import Cell
from perception_bridge.objects.depth import MAD_TO_SIGMA, on_largest_plane, trim_to_plane
from perception_bridge.parts.holders import Holder
from perception_bridge.parts.render import Rendering, Window, render
from twinloop_types.geometry import IDENTITY, Array, Mask, Pose, unit
from twinloop_types.images import Intrinsics, RgbdFrame
from twinloop_types.shapes import Surface

MAX_ERROR_M = 0.025
"""A camera or a fixture that seems further off than this has been moved."""
_MOST_PIXELS = 500_000
_GRID = np.s_[::5, ::5]
"""The pixels in which the table is looked for."""
_LEAST_TABLE_POINTS, _LEAST_TABLE_SHARE = 200, 0.15
_AGREEING, _AGREEING_SIGMAS = 0.005, 3.5
"""Of the range, and of the noise. Frames that differ by more at a pixel saw different things."""
_LEAST_NOISE_M = 0.0002
_SHAPE_ERROR_M = 0.0008
"""Between a thing and its mesh, and what the camera gets wrong over many pixels at once."""
_MEDIAN_GAIN = 0.41
"""What the median of nine pixels leaves of noise that is each pixel's own."""
_WINDOW, _QUIET = (13, 13), 0.25
_FAR_M = 100.0


@dataclass(frozen=True, eq=False)
class View:
    depth_m: Array
    """NaN where there is no reading."""
    intrinsics: Intrinsics
    cell_from_camera: Pose
    table: Array
    """As seen: 1 / depth is `table` · ray."""
    noise_at_1m_m: float
    """Of one pixel."""
    smooth_noise_at_1m_m: float
    """Of the median of nine."""
    background_m: Array
    """The depth of the table and of whatever else is accounted for."""
    holders: tuple[Holder, ...] = ()
    """The things that are accounted for."""

    def sigma_m(self, depth_m: Array) -> Array:
        return self.noise_at_1m_m * _growth(depth_m)

    def tolerance_m(self, depth_m: Array) -> Array:
        """A smoothed depth that is further off than this is of another surface."""
        return 3 * self.smooth_noise_at_1m_m * _growth(depth_m) + _SHAPE_ERROR_M

    @property
    def correlation(self) -> float:
        """By how much more a mean of pixels errs than it would if each had its own noise."""
        return max(self.smooth_noise_at_1m_m / self.noise_at_1m_m / _MEDIAN_GAIN, 1.0) ** 2

    @property
    def up(self) -> Array:
        """The table's normal, in the cell."""
        return -self.cell_from_camera.rotation @ self.table / np.linalg.norm(self.table)

    def heights_m(self, points_m: Array) -> Array:
        """Above the table as it is seen."""
        return (points_m - self.cell_from_camera.position_m) @ self.up + 1 / np.linalg.norm(
            self.table
        )

    def points_m(self, window: Window, where: Mask, depth_m: Array) -> Array:
        """In the cell. `where` and `depth_m` are of the window."""
        rays = self.intrinsics.every_ray[window][where]
        return self.cell_from_camera.apply(rays * depth_m[where, None])

    def range_m(self, points_m: Array) -> Array:
        """The depth of points of the cell."""
        return (points_m - self.cell_from_camera.position_m) @ self.cell_from_camera.rotation[:, 2]

    def pixel_m(self, point_m: Array) -> float:
        """How wide a pixel is there."""
        return float(self.range_m(point_m)) / self.intrinsics.fx_px

    def beyond_m(self, points_m: Array) -> Array:
        """How far past each point the camera sees: NaN in a hole, and -inf outside the image."""
        optical_m = self.cell_from_camera.inverse().apply(points_m)
        columns, rows = np.moveaxis(np.rint(self.intrinsics.pixels(optical_m)).astype(int), -1, 0)
        height, width = self.depth_m.shape
        at, range_m = (rows.clip(0, height - 1), columns.clip(0, width - 1)), optical_m[..., 2]
        seen_m = np.where(self.background_m[at] < range_m, self.background_m[at], self.depth_m[at])
        return np.where((at[0] == rows) & (at[1] == columns), seen_m - range_m, -np.inf)

    def render(self, surface: Surface, pose: Pose) -> Rendering | None:
        return render(surface, self.cell_from_camera.inverse() @ pose, self.intrinsics)

    def denoised(self) -> "View":
        """With the median of nine at each pixel that has a reading. It rounds sharp corners."""
        depth_m = self.background_m + smoothed(self.depth_m - self.background_m)
        depth_m[np.isnan(self.depth_m)] = np.nan
        return replace(self, depth_m=depth_m, noise_at_1m_m=self.smooth_noise_at_1m_m)

    def with_known(self, known: Sequence[Holder]) -> "View":
        view = self.with_background([(each.model.surface, each.pose) for each in known])
        return replace(view, holders=(*self.holders, *known))

    def with_background(self, things: Sequence[tuple[Surface, Pose]]) -> "View":
        background_m = self.background_m.copy()
        for surface, pose in things:
            if seen := self.render(surface, pose):
                np.minimum(background_m[seen.window], seen.depth_m, out=background_m[seen.window])
        return replace(self, background_m=background_m)


def view_of(
    frames: Sequence[RgbdFrame],
    cell_from_camera: Pose,
    cell: Cell,
    standing: Sequence[tuple[Surface, Pose]] = (),
    most_pixels: int = _MOST_PIXELS,
    within_m: float = MAX_ERROR_M,
) -> View | None:
    """None if the table is not where it should be. What is `standing` is not taken for it."""
    intrinsics, depth_m = _averaged(frames, most_pixels)
    covered = np.zeros(depth_m.shape, bool)
    for surface, pose in standing:
        if seen := render(surface, cell_from_camera.inverse() @ pose, intrinsics):
            covered[seen.window] |= np.isfinite(seen.depth_m)
    rays, depths_m = intrinsics.every_ray[_GRID], depth_m[_GRID].astype(float)
    points_m = cell_from_camera.apply(rays * depths_m[..., None])
    on = cell.in_work_area(points_m.reshape(-1, 3)).reshape(points_m.shape[:2]) & ~covered[_GRID]
    on &= np.abs(points_m[..., 2] - cell.table_height_m) < within_m
    if on.sum() < _LEAST_TABLE_POINTS:
        return None
    if (found := _table(rays[on], depths_m[on], cell_from_camera.rotation[2])) is None:
        return None
    table, on[on] = found
    return _view(depth_m, intrinsics, cell_from_camera, table, on)


def view_without_cell(frame: RgbdFrame, most_pixels: int) -> View | None:
    """Its table is the largest plane, if there is one. Its frame has z up, and x to the right."""
    intrinsics, depth_m = _averaged([frame], most_pixels)
    on = np.isfinite(depth_m[_GRID])
    rays, depths_m = intrinsics.every_ray[_GRID][on], depth_m[_GRID][on].astype(float)
    if on.sum() < _LEAST_TABLE_POINTS or (flat := on_largest_plane(rays, depths_m, None)) is None:
        return None
    table, on[on], _ = trim_to_plane(rays, depths_m, flat)
    up = -unit(table)
    ahead = unit(np.cross(up, [1, 0, 0]))
    pose = Pose(np.zeros(3), np.array([np.cross(ahead, up), ahead, up]))
    return _view(depth_m, intrinsics, pose, table, on)


def bare_view(frame: RgbdFrame) -> View:
    """In the optical frame, with no table and nothing accounted for."""
    lens, depth_m = _averaged([frame], _MOST_PIXELS)
    # The smoothest windows show the noise alone.
    on = np.isfinite(depth_m)
    known = cv2.blur(on.astype(np.float32), _WINDOW).clip(1e-6)
    nearness = cv2.blur(np.nan_to_num(1 / depth_m), _WINDOW) / known
    errors_m = np.nan_to_num((depth_m - 1 / nearness.clip(1e-6)) / _growth(depth_m))
    full = known >= min(0.9, np.quantile(known[on], 0.5))
    noise, smooth = (
        float(np.quantile((cv2.blur(each**2, _WINDOW) / known)[full], _QUIET).clip(0) ** 0.5)
        for each in (errors_m, smoothed(errors_m))
    )
    noise = max(noise, _LEAST_NOISE_M)
    return View(depth_m, lens, IDENTITY, np.zeros(3), noise, smooth, np.full_like(depth_m, _FAR_M))


def _growth(depth_m: Array) -> Array:
    """Of the noise, from that at 1 m. Near by, rounding to millimetres keeps it from shrinking."""
    return np.maximum(depth_m, 0.7) ** 2


def _view(depth_m: Array, lens: Intrinsics, pose: Pose, table: Array, on: Mask) -> View:
    """`on` marks the table's points on the grid, from which the noise is measured."""
    nearness = (lens.every_ray.reshape(-1, 3) @ table).astype(np.float32)
    background_m = 1 / np.maximum(nearness, 0.01).reshape(depth_m.shape)
    errors_m, squares_m2 = depth_m - background_m, _growth(depth_m[_GRID][on])
    noises = [
        max(MAD_TO_SIGMA * float(np.median(np.abs(each[_GRID][on] / squares_m2))), least)
        for each, least in ((errors_m, _LEAST_NOISE_M), (smoothed(errors_m), 0.0))
    ]
    return View(depth_m, lens, pose, table, noises[0], noises[1], background_m)


def _table(rays: Array, depths_m: Array, up: Array) -> tuple[Array, Mask] | None:
    """The largest level plane and its points, unless that is a plate with the table around it."""
    if (on := on_largest_plane(rays, depths_m, up)) is None:
        return None
    plane, on, noise = trim_to_plane(rays, depths_m, on)
    lower = rays @ plane - 1 / depths_m > 4 * noise
    if lower.mean() > _LEAST_TABLE_SHARE:
        plane, on, _ = trim_to_plane(rays, depths_m, lower)
    return plane, on


def smoothed(errors_m: Array) -> Array:
    """The median of nine, in which a hole counts as no error. It removes flying pixels, and the
    line of errors along an edge that is one pixel off."""
    filled_m = cv2.patchNaNs(np.array(errors_m, np.float32), 0)
    return np.asarray(cv2.medianBlur(filled_m, 3), np.float32)


def averaged(frames: Sequence[RgbdFrame]) -> RgbdFrame:
    """The last, with the mean at each pixel of the readings that are near their median."""
    return replace(frames[-1], depth_mm=_mean_mm([each.depth_mm for each in frames]))


def noise_of(frame: RgbdFrame, view: View) -> float:
    """At 1 m, of one of the frames that make a view, where the view sees the table."""
    stride = round(len(frame.depth_mm) / len(view.depth_m))
    own_m, mean_m = frame.depth_mm[::stride, ::stride][_GRID] * 1e-3, view.depth_m[_GRID]
    table_m = view.background_m[_GRID]
    on = (own_m > 0) & (np.abs(mean_m - table_m) < 4 * view.sigma_m(table_m))
    errors_m = np.abs(own_m - table_m)[on] / table_m[on] ** 2
    return max(MAD_TO_SIGMA * float(np.median(errors_m)) if on.any() else 0, view.noise_at_1m_m)


def _averaged(frames: Sequence[RgbdFrame], most_pixels: int) -> tuple[Intrinsics, Array]:
    """In metres, with NaN in the holes. A large image is thinned."""
    lens = frames[0].intrinsics
    stride = int(np.ceil(np.sqrt(frames[0].depth_mm.size / most_pixels)))
    depth_mm = _mean_mm([frame.depth_mm[::stride, ::stride] for frame in frames])
    depth_m = np.where(depth_mm > 0, depth_mm / np.float32(1e3), np.nan)
    return _thinned(lens, stride) if stride > 1 else lens, depth_m


def _mean_mm(depths_mm: Sequence[np.ndarray]) -> NDArray[np.float32]:
    layers = [np.asarray(each, np.float32) for each in depths_mm]
    if len(layers) == 1:
        return layers[0]
    agreeing = max(_AGREEING, _AGREEING_SIGMAS * _scatter(layers[0][_GRID], layers[1][_GRID]))
    for done in range(len(layers) - 1, 0, -1):  # Much faster than a sort along so short an axis.
        for at in range(done):
            low, high = layers[at : at + 2]
            layers[at : at + 2] = np.minimum(low, high), np.maximum(low, high)
    # Holes are zeros, and have gone to the front.
    median = layers[len(layers) // 2]
    for holes in range(2 - len(layers) % 2, len(layers), 2):
        median = np.where(layers[holes - 1] == 0, layers[(len(layers) + holes) // 2], median)
    total, count = np.zeros_like(median), np.zeros_like(median)
    for layer in layers:
        agrees = np.abs(layer - median) < agreeing * median
        total += layer * agrees
        count += agrees
    return np.asarray(total / np.maximum(count, 1), np.float32)


def _scatter(one_mm: Array, other_mm: Array) -> float:
    """The noise of one frame, as a share of the range."""
    both = (one_mm > 0) & (other_mm > 0)
    shares = np.abs(one_mm[both] / other_mm[both] - 1)
    return MAD_TO_SIGMA * float(np.median(shares)) / 2**0.5 if len(shares) else 0.0


@lru_cache(maxsize=4)
def _thinned(lens: Intrinsics, stride: int) -> Intrinsics:
    return replace(
        lens,
        width_px=-(-lens.width_px // stride),
        height_px=-(-lens.height_px // stride),
        **{name: getattr(lens, name) / stride for name in ("fx_px", "fy_px", "cx_px", "cy_px")},
    )
