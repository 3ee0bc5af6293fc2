"""Two cubes in line with a target."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene, Stream, random_stream
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.layout import Item, Shape

GAP_M = (0.02, 0.06)
"""Clear, along the line of the cubes' middles."""
TURN_RAD = math.radians(15)
TARGET_M = (0.05, 0.2)
BEARING_RAD = math.radians(10)
CUBE_FRICTION = (0.3, 0.8)
_HAND_M = 0.07
"""Behind the first cube's middle."""
_IN_VIEW_M = 0.06
"""Around the way of the cubes' middles, so that they are seen whole."""
_LINES = 1000


def lay_cubes(profile: Profile, scene: Scene, clear: Callable[[Array], bool]) -> Scene | None:
    """None if there is no room. Only the line's direction is drawn again for want of it."""
    cell, items, random = profile.cell, profile.cell.items, random_stream(scene.seed, Stream.TASK)
    target_m = np.array([*map(float, scene.goal.values()), cell.table_height_m])
    edges_m, masses_kg = random.uniform(*items.box_m, 2), random.uniform(*items.mass_kg, 2)
    pad_friction, friction = random.uniform(*items.pad_friction), random.uniform(*CUBE_FRICTION)
    turns_rad, bearing_rad = (
        random.uniform(-1, 1, 2) * TURN_RAD,
        random.uniform(-1, 1) * BEARING_RAD,
    )
    apart_m = random.uniform(*GAP_M) + edges_m @ (np.cos(turns_rad) + np.abs(np.sin(turns_rad))) / 2
    distance_m = random.uniform(*TARGET_M)
    for _ in range(_LINES):
        line_rad = random.uniform(0, math.tau)
        along = yaw_rotation(line_rad)[:, 0]
        struck_m = target_m - distance_m * yaw_rotation(line_rad + bearing_rad)[:, 0]
        first_m = struck_m - apart_m * along
        way_m = np.vstack([np.linspace(first_m, struck_m, 8), np.linspace(struck_m, target_m, 12)])
        swept_m = np.vstack([first_m - _HAND_M * along, way_m])
        if clear(swept_m) and cell.in_work_area(swept_m).all() and _in_view(profile, way_m):
            break
    else:
        return None
    first, struck = (
        Item(Shape.BOX, Pose(at_m + np.array([0, 0, edge_m / 2]), turn), np.full(3, edge_m))
        for at_m, edge_m, turn in zip(
            (first_m, struck_m), edges_m, map(yaw_rotation, line_rad + turns_rad), strict=True
        )
    )
    return replace(
        scene,
        item=first,
        item_mass_kg=float(masses_kg[0]),
        struck=struck,
        struck_mass_kg=float(masses_kg[1]),
        struck_friction=friction,
        pad_friction=pad_friction,
    )


def _in_view(profile: Profile, places_m: Array) -> bool:
    if not (camera := profile.maybe_camera):
        return True
    around_m = _IN_VIEW_M * np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (0, 1)])
    optical_m = camera.optical_pose.pose.inverse().apply(np.vstack(places_m[:, None] + around_m))
    lens = camera.intrinsics
    pixels = lens.pixels(optical_m)
    inside = (pixels >= 0) & (pixels < [lens.width_px, lens.height_px])
    return bool(inside.all() and (optical_m[:, 2] > 0).all())
