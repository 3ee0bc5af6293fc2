"""Corrects the camera's pose against two things whose place is known: the table and the datum.

A calibration that is 5 mm and half a degree off misplaces what is seen by more than most tasks
allow. After this, all is seen in the same frame as the datum's declared pose.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Cell
from perception_bridge.parts.view import MAX_ERROR_M
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Mask, Pose, unit
from twinloop_types.images import RgbdFrame

_TABLE_STRIDE_PX = 10
_MIN_TABLE_POINTS = 200
_ABOVE_TABLE_M = 0.007


def register(
    frame: RgbdFrame, usable: Mask, cell_from_camera: Pose, cell: Cell, datum: Entity
) -> Pose | None:
    """The corrected camera pose, or None if the table or the datum is not where it should be."""
    rows, columns = np.nonzero(usable[::_TABLE_STRIDE_PX, ::_TABLE_STRIDE_PX])
    grid_m = back_project(frame, rows * _TABLE_STRIDE_PX, columns * _TABLE_STRIDE_PX)
    levelling = _level(cell_from_camera.apply(grid_m), cell)
    if levelling is None:
        return None
    levelled = levelling @ cell_from_camera
    cell_from_datum, reach_m = datum.placed, datum.top_m + MAX_ERROR_M
    centre_m = levelled.inverse().apply(cell_from_datum.position_m)
    around_m = levelled.apply(_points_around(frame, usable, centre_m, reach_m))
    around_m = around_m[around_m[:, 2] > cell.table_height_m + _ABOVE_TABLE_M]
    datum_from_cell = cell_from_datum.inverse()
    sight = -unit(datum_from_cell.apply(levelled.position_m))
    seen_offset_m = shipped("landmarks")[datum.name].load()
    offset_m = seen_offset_m(datum_from_cell.apply(around_m), sight, cell, reach_m)
    if offset_m is None:
        return None
    # The table has already fixed the height, and more exactly than the datum is declared.
    return levelled.shifted(-(cell_from_datum.rotation @ offset_m) * [1, 1, 0])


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
