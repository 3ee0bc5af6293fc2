"""Finds the boxes and cups that stand on the table, in one depth frame."""

import math
from functools import cached_property, partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.shots import Shot
from twinloop_tasks.common.equipment import EYELET, Eyelet, ItemClass
from twinloop_tasks.common.items.cube_fit import LEAST_POINTS, CubeFit
from twinloop_tasks.common.items.item import CUBES, Item, bounding_halves_m
from twinloop_tasks.common.items.item_fit import ItemFit
from twinloop_types.entities import OBSTACLE, Sighting
from twinloop_types.estimates import Sightings
from twinloop_types.geometry import Array, Mask, Pose

MAX_CLUSTERS = 16
_PIXEL_M = 0.0012
"""A finer image is thinned to about this, on the table."""
_LEAST_BLUR_M = 0.0025
_FIXTURE_MARGIN_M = 0.006
_FIT_SIGMA_M = 0.0007
_LEAST_NEIGHBOURS = 6
_LEAST_POINTS = 100


def item_observer(profile: Profile) -> "ItemObserver | None":
    return ItemObserver(profile) if ItemClass.maybe(profile.cell) else None


class ItemObserver:
    """Asked for `cubes`, it takes what could be cubes for cubes."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._cell, self._items = profile, profile.cell, ItemClass.of(profile.cell)

    def observe(self, shot: Shot) -> Sightings:
        cell, camera_m = self._cell, shot.cell_from_camera.position_m
        for_cubes = shot.look.observer == CUBES
        range_m = math.dist(camera_m, cell.middle_m)
        pixel_m = range_m / shot.frame.intrinsics.fx_px
        stride = max(int(_PIXEL_M / pixel_m + 0.5), 1)
        noise_m = self._profile.camera.depth_noise_at_1m_m * range_m**2
        blur_m = max(_LEAST_BLUR_M, 2 * noise_m, stride * pixel_m)
        points_m = self._raised_m(shot, stride, 2.5 * blur_m)
        points_m, beyond_m = points_m[~self._known(shot, points_m)], partial(_beyond_m, shot)
        fit = ItemFit(self._items, cell.table_height_m, camera_m, beyond_m, blur_m)
        cubes: list[Item] = []
        clusters = _clusters(points_m, 2 * blur_m, LEAST_POINTS if for_cubes else _LEAST_POINTS)
        if for_cubes:
            cube_fit = CubeFit(self._items, cell.table_height_m, camera_m, beyond_m, blur_m)
            others = []
            for cluster_m in clusters:
                if (more := cube_fit.cubes(cluster_m, cubes)) is None:
                    others.append(cluster_m)
                cubes += more or []
            clusters = others
        found = [*cubes, *map(fit.item, clusters)]
        items = [
            each for each in found if each and cell.in_work_area(each.pose.position_m[None])[0]
        ]
        return Sightings(
            stamp_s=shot.stamp_s,
            observer=shot.look.observer,
            seen=tuple(_sighting(shot, each) for each in items),
            registered=shot.registered,
        )

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _raised_m(self, shot: Shot, stride: int, above_m: float) -> Array:
        """From just above the table to past the tallest item, so that a taller thing shows it."""
        cell, pose, items = self._cell, shot.cell_from_camera, self._items
        rays = shot.frame.intrinsics.every_ray[::stride, ::stride].reshape(-1, 3)
        depths_m = shot.frame.depth_mm[::stride, ::stride].ravel() * 1e-3
        heights_m = rays @ pose.rotation[2] * depths_m + (pose.position_m[2] - cell.table_height_m)
        tallest_m = max(items.box_m[1], items.cup_height_m[1])
        raised = (depths_m > 0) & (heights_m > above_m) & (heights_m < tallest_m + 2 * above_m)
        points_m = pose.apply(rays[raised] * depths_m[raised, None])
        nearest_m = points_m[:, :2].clip(*np.transpose([cell.work_x_m, cell.work_y_m]))
        return points_m[np.abs(points_m[:, :2] - nearest_m).max(axis=1) < tallest_m]

    def _known(self, shot: Shot, points_m: Array) -> Mask:
        """On the arm, the eyelet an obstacle or one of the cell's own entities."""
        boxes = [
            (each.placed, bounding_halves_m(each))
            for each in shot.entities.values()
            if each.pose and (each.kind == OBSTACLE or each.name in self._cell.entities)
        ]
        if (eyelet := Eyelet.maybe(self._cell)) and (pose := shot.entities[EYELET].pose):
            boxes.append((pose, np.array([eyelet.wire_radius_m, eyelet.reach_m, math.inf])))
        known = np.zeros(len(points_m), bool)
        for pose, halves_m in boxes:
            local_m = np.abs(pose.inverse().apply(points_m))
            known |= (local_m < halves_m + _FIXTURE_MARGIN_M).all(axis=1)
        if shot.twin:
            self._arm.place(shot.twin.measured_rad, shot.twin.gap_m, Pose(np.zeros(3), np.eye(3)))
            known |= self._arm.contains(points_m)
        return known


def _sighting(shot: Shot, item: Item) -> Sighting:
    camera = covariance_at(shot.registration.camera, item.pose.position_m)
    sigma_m = math.hypot(worst_sigma(camera[:3, :3]), _FIT_SIGMA_M)
    return Sighting(name=item.shape.value, pose=item.pose, size_m=item.size_m, sigma_m=sigma_m)


def _clusters(points_m: Array, reach_m: float, least_points: int) -> list[Array]:
    """The largest first. A flying pixel has few neighbours, and joins nothing."""
    count = len(points_m)
    if count < least_points:
        return []
    pairs = KDTree(points_m).query_pairs(reach_m, output_type="ndarray")
    dense = np.bincount(pairs.ravel(), minlength=count) >= _LEAST_NEIGHBOURS
    pairs = pairs[dense[pairs].all(axis=1)]
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    labels = connected_components(links, directed=False)[1]
    sizes = np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[:MAX_CLUSTERS]
    return [points_m[labels == label] for label in largest if sizes[label] >= least_points]


def _beyond_m(shot: Shot, points_m: Array) -> Array:
    optical_m, depth_mm = shot.cell_from_camera.inverse().apply(points_m), shot.frame.depth_mm
    at = np.rint(shot.frame.intrinsics.pixels(optical_m).clip(-1, 1e5)).astype(int)
    kept = at.clip(0, np.array(depth_mm.shape[::-1]) - 1)
    seen_mm = depth_mm[kept[:, 1], kept[:, 0]]
    beyond_m = np.where(seen_mm > 0, seen_mm * 1e-3 - optical_m[:, 2], np.nan)
    return np.where((at == kept).all(axis=1), beyond_m, -np.inf)
