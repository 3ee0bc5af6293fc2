"""Corrects the camera's pose against two things whose place is known: table and eyelet.

A calibration that is 5 mm and half a degree off misplaces the rope by more than the bore's
clearance. After this, the rope is seen in the same frame as the eyelet's declared pose.
"""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Cell
from twinloop_types.geometry import Array, Mask, Pose, unit
from twinloop_types.images import RgbdFrame

MAX_ERROR_M = 0.025
"""A larger correction means that something has moved, and is not made."""
_TABLE_STRIDE_PX = 10
_MIN_TABLE_POINTS = 200
_ABOVE_TABLE_M = 0.007
_SURFACE_M = 0.0025
_MIN_EYELET_POINTS = 25
_MIN_INLIER_SHARE = 0.7


def register(
    frame: RgbdFrame, usable: Mask, cell_from_camera: Pose, cell: Cell, cell_from_eyelet: Pose
) -> Pose | None:
    """The corrected camera pose, or None if the table or the eyelet is not where it should be."""
    rows, columns = np.nonzero(usable[::_TABLE_STRIDE_PX, ::_TABLE_STRIDE_PX])
    grid_m = back_project(frame, rows * _TABLE_STRIDE_PX, columns * _TABLE_STRIDE_PX)
    levelling = _level(cell_from_camera.apply(grid_m), cell)
    if levelling is None:
        return None
    levelled = levelling @ cell_from_camera
    reach_m = cell.eyelet.bore_m[1] / 2 + 2 * cell.eyelet.wire_radius_m + MAX_ERROR_M
    centre_m = levelled.inverse().apply(cell_from_eyelet.position_m)
    around_m = levelled.apply(_points_around(frame, usable, centre_m, reach_m))
    around_m = around_m[around_m[:, 2] > cell.table_height_m + _ABOVE_TABLE_M]
    eyelet_from_cell = cell_from_eyelet.inverse()
    sight = -unit(eyelet_from_cell.apply(levelled.position_m))
    offset_m = _eyelet_offset(eyelet_from_cell.apply(around_m), sight, cell, reach_m)
    if offset_m is None:
        return None
    # The table has already fixed the height, and more exactly than the eyelet is declared.
    return levelled.shifted(-(cell_from_eyelet.rotation @ offset_m) * [1, 1, 0])


def back_project(frame: RgbdFrame, rows: np.ndarray, columns: np.ndarray) -> Array:
    return frame.intrinsics.rays(columns, rows) * (frame.depth_mm[rows, columns, None] * 1e-3)


def _level(points_m: Array, cell: Cell) -> Pose | None:
    """The small motion that lays the seen table on the declared one."""
    points_m = points_m[cell.in_work_area(points_m)]
    heights_m = points_m[:, 2] - cell.table_height_m
    middle_m = np.array([np.mean(cell.work_x_m), np.mean(cell.work_y_m), cell.table_height_m])
    design = np.column_stack([points_m[:, :2] - middle_m[:2], np.ones(len(points_m))])
    plane = np.zeros(3)
    for band_m in (MAX_ERROR_M, 0.008, 0.004):
        on_table = np.abs(heights_m - design @ plane) < band_m
        if on_table.sum() < max(_MIN_TABLE_POINTS, len(points_m) / 2):
            return None
        plane = np.linalg.lstsq(design[on_table], heights_m[on_table], rcond=None)[0]
    slope_x, slope_y, lift_m = plane
    rotation = Rotation.from_rotvec([-slope_y, slope_x, 0]).as_matrix()
    return Pose(middle_m - rotation @ (middle_m + np.array([0, 0, lift_m])), rotation)


def _points_around(frame: RgbdFrame, usable: Mask, centre_m: Array, reach_m: float) -> Array:
    camera = frame.intrinsics
    if centre_m[2] <= reach_m:
        return np.empty((0, 3))
    column, row = camera.pixels(centre_m)
    half_px = 1.5 * camera.fx_px * reach_m / centre_m[2]
    top, bottom, left, right = (
        max(int(edge), 0)
        for edge in (row - half_px, row + half_px, column - half_px, column + half_px)
    )
    rows, columns = np.nonzero(usable[top:bottom, left:right])
    return back_project(frame, rows + top, columns + left)


def _eyelet_offset(points_m: Array, sight: Array, cell: Cell, reach_m: float) -> Array | None:
    """Where the ring and its post are seen, in the frame of where they are declared."""
    points_m = points_m[np.linalg.norm(points_m, axis=1) < reach_m]
    if len(points_m) < _MIN_EYELET_POINTS:
        return None
    wire_m = cell.eyelet.wire_radius_m

    def off_wire_m(guess: Array, seen_m: Array, radius_m: float) -> Array:
        x, y, z = (seen_m - guess[:3]).T
        ring_m = guess[3] + wire_m
        to_ring_m = np.hypot(x, np.hypot(y, z) - ring_m)
        to_post_m = np.hypot(np.hypot(x, y), np.maximum(z + ring_m, 0))
        return np.asarray(np.minimum(to_ring_m, to_post_m) - radius_m)

    # The wire's axis first: a fit to its surface alone can settle on the far side of it.
    guess = [*np.median(points_m[:, :2], axis=0), 0, cell.eyelet.nominal_radius_m]
    for target in ((points_m + np.pi / 4 * wire_m * sight, 0.0), (points_m, wire_m)):
        fit = least_squares(
            off_wire_m, guess, args=target, loss="soft_l1", f_scale=0.001, x_scale=0.001, ftol=1e-3
        )
        guess = fit.x
    least_m, most_m = cell.eyelet.bore_m
    fits = (
        (np.abs(fit.fun) < _SURFACE_M).mean() >= _MIN_INLIER_SHARE
        and least_m / 2 - _SURFACE_M < fit.x[3] < most_m / 2 + _SURFACE_M
        and np.linalg.norm(fit.x[:3]) < MAX_ERROR_M
    )
    return np.asarray(fit.x[:3]) if fits else None
