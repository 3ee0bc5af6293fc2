"""The steel things that stand on the table."""

from itertools import pairwise

import mujoco
import numpy as np

from hardware_profiles.schema import Cell
from sim_bridge.world.markers import add_marker
from twinloop_types.geometry import Pose

_RING_SIDES = 16
_STEEL_RGBA = [0.33, 0.42, 0.5, 1]
_STEEL_FRICTION = 0.3

Point = tuple[float, float, float]


def add_eyelet(spec: mujoco.MjSpec, cell: Cell, pose: Pose, bore_radius_m: float) -> None:
    """The ring's sides touch the bore's circle from outside."""
    wire_m = cell.eyelet.wire_radius_m
    corner_m = (bore_radius_m + wire_m) / np.cos(np.pi / _RING_SIDES)
    angles_rad = np.linspace(0, 2 * np.pi, _RING_SIDES + 1)
    corners_m = [(0, corner_m * np.sin(a), -corner_m * np.cos(a)) for a in angles_rad]
    post_m = (corners_m[0], (0, 0, cell.table_height_m - pose.position_m[2]))
    body = spec.worldbody.add_body(name="eyelet", pos=pose.position_m, quat=pose.quat_wxyz)
    for start_m, end_m in [*pairwise(corners_m), post_m]:
        _add_wire(body, wire_m, start_m, end_m)
    for marker in cell.eyelet.markers or ():
        # An eyelet that stands lower than declared must not take its markers under the table.
        sunk_m = max(cell.table_height_m - pose.apply(marker.pose.position_m)[2], 0.0)
        add_marker(body, marker, marker.pose.shifted(np.array([0, 0, sunk_m])))


def add_clip(spec: mujoco.MjSpec, cell: Cell, number: int, pose: Pose) -> None:
    """Each cheek is a wire staple."""
    clips = cell.clips
    wire_m = clips.wire_radius_m
    end_m, top_m = clips.length_m / 2 - wire_m, clips.height_m - wire_m
    body = spec.worldbody.add_body(name=f"clip {number}", pos=pose.position_m, quat=pose.quat_wxyz)
    for y_m in (clips.slot_m / 2 + wire_m, -clips.slot_m / 2 - wire_m):
        corners_m = [(-end_m, y_m, 0), (-end_m, y_m, top_m), (end_m, y_m, top_m), (end_m, y_m, 0)]
        for start_m, stop_m in pairwise(corners_m):
            _add_wire(body, wire_m, start_m, stop_m)


def _add_wire(body: mujoco.MjsBody, radius_m: float, start_m: Point, end_m: Point) -> None:
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        size=[radius_m, 0, 0],
        fromto=[*start_m, *end_m],
        rgba=_STEEL_RGBA,
        friction=[_STEEL_FRICTION, 0, 0],
        priority=1,
    )
