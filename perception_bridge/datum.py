"""Corrects the camera's pose against two things whose place is known: the table and the datum.

A calibration that is 5 mm and half a degree off misplaces what is seen by more than most tasks
allow. After this, all is seen in the same frame as the datum's declared pose.
"""

import numpy as np

from hardware_profiles.schema import Cell
from perception_bridge.landmarks import by_table
from perception_bridge.parts.view import MAX_ERROR_M, view_of
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Mask, Pose, unit
from twinloop_types.images import RgbdFrame

_ABOVE_TABLE_M = 0.007


def register(
    frame: RgbdFrame, usable: Mask, cell_from_camera: Pose, cell: Cell, datum: Entity
) -> Pose | None:
    """The corrected camera pose, or None if the table or the datum is not where it should be."""
    if (view := view_of([frame], cell_from_camera, cell)) is None:
        return None
    levelled = by_table(view, cell.middle_m).as_pose @ cell_from_camera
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
    at = rows + top, columns + left
    return camera.every_ray[at] * (frame.depth_mm[at][:, None] * 1e-3)
