"""Finds the boxes and cups that stand on the table, in one depth frame and only when asked."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hardware_profiles.schema import Profile
from perception_bridge.objects.cube_fit import LEAST_POINTS, CubeFit
from perception_bridge.objects.item_fit import ItemFit
from perception_bridge.rope.arm import ArmShape
from perception_bridge.rope.observer import RopeObserver
from twinloop_types.estimates import ItemsEstimate
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.layout import Item
from twinloop_types.motion import TwinState

LOOK_FOR_S = 1.0
PERIOD_S = 0.125
MAX_CLUSTERS = 16
_PIXEL_M = 0.0012
"""A finer image is thinned to about this, on the table."""
_LEAST_BLUR_M = 0.0025
_FIXTURE_MARGIN_M = 0.006
_LEAST_NEIGHBOURS = 6
_LEAST_POINTS = 100
_JITTER_M = 0.002
"""Two registrations of a camera that has not moved place the work area closer than this."""


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame with what was known when it was taken, so that another thread can work on it."""

    frame: RgbdFrame
    stamp_s: float
    cell_from_camera: Pose
    registered: bool
    cell_from_eyelet: Pose | None
    twin: TwinState | None
    for_cubes: bool = False
    """What could be cubes is taken for cubes."""


class ItemObserver:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._cell = profile, profile.cell
        self._wanted_s = self._looked_s = -math.inf
        self._for_cubes = False
        self._cell_from_camera: Pose | None = None

    def want(self, now_s: float, *, cubes: bool = False) -> None:
        self._wanted_s, self._for_cubes = now_s, cubes

    def shot(
        self, frame: RgbdFrame, stamp_s: float, seen_by: RopeObserver, now_s: float
    ) -> Shot | None:
        """Of a frame that `seen_by` has just observed, if a look is due."""
        wanted = self._cell.maybe_items and now_s - self._wanted_s <= LOOK_FOR_S
        if not wanted or stamp_s - self._looked_s < PERIOD_S:
            return None
        camera, held = seen_by.camera, self._cell_from_camera
        # A run of looks shares one registration, so that what differs between them is motion.
        pose, running = camera.cell_from_camera, stamp_s - self._looked_s < LOOK_FOR_S
        if held and running and self._apart_m(held, pose) < _JITTER_M:
            pose = held
        self._looked_s, self._cell_from_camera = stamp_s, pose if camera.registered else None
        twin = seen_by.twin.state_at(stamp_s + self._profile.camera.max_latency_s / 2)
        return Shot(
            frame,
            stamp_s,
            pose,
            camera.registered,
            camera.cell_from_eyelet,
            twin,
            self._for_cubes,
        )

    def observe(self, shot: Shot) -> ItemsEstimate:
        cell, camera_m = self._cell, shot.cell_from_camera.position_m
        range_m = math.dist(camera_m, self._middle_m)
        pixel_m = range_m / shot.frame.intrinsics.fx_px
        stride = max(int(_PIXEL_M / pixel_m + 0.5), 1)
        noise_m = self._profile.camera.depth_noise_at_1m_m * range_m**2
        blur_m = max(_LEAST_BLUR_M, 2 * noise_m, stride * pixel_m)
        points_m = self._raised_m(shot, stride, 2.5 * blur_m)
        points_m, beyond_m = points_m[~self._known(shot, points_m)], partial(_beyond_m, shot)
        fit = ItemFit(cell.items, cell.table_height_m, camera_m, beyond_m, blur_m)
        cubes: list[Item] = []
        clusters = _clusters(
            points_m, 2 * blur_m, LEAST_POINTS if shot.for_cubes else _LEAST_POINTS
        )
        if shot.for_cubes:
            cube_fit = CubeFit(cell.items, cell.table_height_m, camera_m, beyond_m, blur_m)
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
        return ItemsEstimate(shot.stamp_s, tuple(items), shot.registered)

    @property
    def _middle_m(self) -> Array:
        cell = self._cell
        return np.append(np.mean([cell.work_x_m, cell.work_y_m], axis=1), cell.table_height_m)

    def _apart_m(self, one: Pose, other: Pose) -> float:
        return math.dist((one @ other.inverse()).apply(self._middle_m), self._middle_m)

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _raised_m(self, shot: Shot, stride: int, above_m: float) -> Array:
        """From just above the table to past the tallest item, so that a taller thing shows it."""
        cell, pose, items = self._cell, shot.cell_from_camera, self._cell.items
        rays = shot.frame.intrinsics.every_ray[::stride, ::stride].reshape(-1, 3)
        depths_m = shot.frame.depth_mm[::stride, ::stride].ravel() * 1e-3
        heights_m = rays @ pose.rotation[2] * depths_m + (pose.position_m[2] - cell.table_height_m)
        tallest_m = max(items.box_m[1], items.cup_height_m[1])
        raised = (depths_m > 0) & (heights_m > above_m) & (heights_m < tallest_m + 2 * above_m)
        points_m = pose.apply(rays[raised] * depths_m[raised, None])
        nearest_m = points_m[:, :2].clip(*np.transpose([cell.work_x_m, cell.work_y_m]))
        return points_m[np.abs(points_m[:, :2] - nearest_m).max(axis=1) < tallest_m]

    def _known(self, shot: Shot, points_m: Array) -> Mask:
        """On the arm, the eyelet or an obstacle."""
        boxes = [(each.pose, np.divide(each.size_m, 2)) for each in self._cell.obstacles.values()]
        if shot.cell_from_eyelet:
            eyelet = self._cell.eyelet
            ring_m = eyelet.bore_m[1] / 2 + 2 * eyelet.wire_radius_m
            boxes.append(
                (shot.cell_from_eyelet, np.array([eyelet.wire_radius_m, ring_m, math.inf]))
            )
        known = np.zeros(len(points_m), bool)
        for pose, halves_m in boxes:
            local_m = np.abs(pose.inverse().apply(points_m))
            known |= (local_m < halves_m + _FIXTURE_MARGIN_M).all(axis=1)
        if shot.twin:
            self._arm.place(shot.twin.measured_rad, shot.twin.gap_m, Pose(np.zeros(3), np.eye(3)))
            known |= self._arm.contains(points_m)
        return known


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
