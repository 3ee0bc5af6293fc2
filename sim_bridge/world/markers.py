"""Printed markers, as thin tiles that a camera sees and nothing touches."""

import mujoco
import numpy as np

from hardware_profiles.schema.cell import Marker
from twinloop_types.geometry import Pose
from twinloop_types.markers import black_cells

_LAYER_M = 1e-5
_PAPER_RGBA, _INK_RGBA = [0.95, 0.95, 0.95, 1], [0.06, 0.06, 0.06, 1]


def add_marker(parent: mujoco.MjsBody, marker: Marker, parent_from_marker: Pose) -> None:
    """With a white margin of one cell."""
    # A body of its own: rays skip whatever lies outside the bounds of a body's colliding geoms.
    body = parent.add_body(pos=parent_from_marker.position_m, quat=parent_from_marker.quat_wxyz)
    cells = black_cells(marker.dictionary, marker.id)
    cell_m, half_m = marker.size_m / len(cells), marker.size_m / 2

    def tile(centre_m: list[float], halves_m: list[float], rgba: list[float]) -> None:
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=centre_m,
            size=[*halves_m, _LAYER_M],
            rgba=rgba,
            contype=0,
            conaffinity=0,
            mass=0,
        )

    tile([0, 0, 0], [half_m + cell_m] * 2, _PAPER_RGBA)
    for row, black in enumerate(cells):
        for start, stop in np.flatnonzero(np.diff(black, prepend=False, append=False)).reshape(
            -1, 2
        ):
            centre_m = [(start + stop) / 2 * cell_m - half_m, half_m - (row + 0.5) * cell_m]
            tile([*centre_m, _LAYER_M], [(stop - start) / 2 * cell_m, cell_m / 2], _INK_RGBA)
