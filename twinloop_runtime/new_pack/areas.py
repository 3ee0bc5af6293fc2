"""Where on a cell's table to start a part and to put it: in reach, in view, and clear."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy import ndimage

from hardware_profiles.entities import cell_entities
from hardware_profiles.reach import arm_reach, pointing_down
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import placed, surface_of
from qualification.tasks.task import bare_scene
from sim_bridge.plant.building import build_world
from sim_bridge.world.robot import robot_spec
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask, heading_rad

_STEP_M, _MOST_STEPS = 0.025, 50
_HALF_RANGES_M = (0.05, 0.025, 0.01)
"""The widest that fits is taken."""
_HAND_M = 0.06
"""Room for the open gripper beside a part."""
_LOW_M, _HIGH_M, _OVERHEAD_M = 0.05, 0.2, 0.4
_BASE_M = 0.3
"""Nearer its own base than this, an arm folds up too tightly to turn its hand."""


@dataclass(frozen=True)
class Area:
    """A square, from which the origin of an entity is drawn."""

    middle_m: Array
    half_m: float


def two_areas(profile: Profile, first_radius_m: float, second_radius_m: float) -> tuple[Area, Area]:
    """For two things that reach so far from their origins. They are near the middle of the room."""
    cell = profile.cell
    step_m = max(_STEP_M, max(np.ptp(cell.work_x_m), np.ptp(cell.work_y_m)) / _MOST_STEPS)
    axes_m = [np.arange(low, high + 1e-9, step_m) for low, high in (cell.work_x_m, cell.work_y_m)]
    points_m = np.stack(np.meshgrid(*axes_m, [cell.table_height_m], indexing="ij"), axis=-1)
    shape, points_m = points_m.shape[:2], points_m.reshape(-1, 3)
    usable = np.ones(len(points_m), bool)
    for test in (_is_clear, _is_seen, _is_reached):
        usable[usable] = test(profile, points_m[usable])
    steps = ndimage.distance_transform_cdt(np.pad(usable.reshape(shape), 1), "chessboard")
    room_m, places_m = (steps[1:-1, 1:-1].ravel() - 0.5) * step_m, points_m[:, :2]
    off_m = np.linalg.norm(places_m - places_m[room_m == room_m.max()].mean(axis=0), axis=1)
    for half_m in _HALF_RANGES_M:
        firsts, seconds = (
            np.flatnonzero(room_m >= half_m + each_m)
            for each_m in (first_radius_m, second_radius_m)
        )
        apart_m = np.abs(places_m[firsts, None] - places_m[seconds]).max(axis=2)
        clear = apart_m >= first_radius_m + second_radius_m + 2 * half_m + _HAND_M
        if clear.any():
            costs = np.where(clear, off_m[firsts, None] ** 2 + off_m[seconds] ** 2, np.inf)
            first, second = np.unravel_index(costs.argmin(), costs.shape)
            return Area(places_m[firsts[first]], half_m), Area(places_m[seconds[second]], half_m)
    raise InputError(
        f"{profile.name} has no room for things {2e3 * first_radius_m:.0f} mm and "
        f"{2e3 * second_radius_m:.0f} mm across: the largest square of its work area that is "
        f"clear, in view and in reach is {2e3 * max(room_m.max(), 0):.0f} mm wide. Check the "
        "meshes' unit, and cell.work_x_m, cell.work_y_m and the camera's pose in the profile."
    )


def _is_clear(profile: Profile, points_m: Array) -> Mask:
    """Of the arm's base, and of the box around each thing that the profile stands on the table."""
    table_m, places_m = profile.cell.table_height_m, points_m[:, :2]
    clear = np.linalg.norm(places_m - profile.cell.base_pose.position_m[:2], axis=1) > _BASE_M
    for entity in cell_entities(profile.cell):
        if entity.pose and entity.shape.solids:
            corners_m = placed(surface_of(entity.shape), entity.pose).vertices_m
            low_m, high_m = corners_m.min(axis=0), corners_m.max(axis=0)
            if high_m[2] > table_m and low_m[2] < table_m + _OVERHEAD_M:
                outside_m = np.maximum(low_m[:2] - places_m, places_m - high_m[:2])
                clear &= outside_m.max(axis=1) > _HAND_M
    return clear


def _is_seen(profile: Profile, points_m: Array) -> Mask:
    """With the arm at home. A carried camera can be brought to wherever the arm reaches."""
    if profile.camera.link:
        return np.ones(len(points_m), bool)
    camera, eye = profile.camera.intrinsics, profile.camera.optical_pose.pose
    pixels = camera.pixels(eye.inverse().apply(points_m))
    inside = (pixels >= 0) & (pixels < (camera.width_px, camera.height_px))
    seen: Mask = inside[:, 0] & inside[:, 1]
    world, hit = build_world(profile, bare_scene(profile, 0, (1, 1))), np.zeros(1, np.int32)
    for index in np.flatnonzero(seen):
        way_m = points_m[index] - eye.position_m
        share = mujoco.mj_ray(world.model, world.data, eye.position_m, way_m, None, 1, -1, hit)
        seen[index] = not 0 <= share < 0.99
    return seen


def _is_reached(profile: Profile, points_m: Array) -> Mask:
    reach = arm_reach(profile, robot_spec(profile).compile())
    home_rad = profile.arm.per_joint("home_rad")
    yaw_rad = heading_rad(reach.tool(home_rad).rotation[:, 1])

    def reaches(point_m: Array) -> bool:
        above_m = point_m + np.outer((_LOW_M, _HIGH_M), (0, 0, 1))
        return all(reach.can_go(home_rad, pointing_down(each, yaw_rad)) for each in above_m)

    return np.array([*map(reaches, points_m)], bool)
