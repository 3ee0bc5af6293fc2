"""Follows the profile's boxes from frame to frame, keeping their names and their axes."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hardware_profiles.schema import Profile
from perception_bridge.objects.box import BoxEstimate, BoxFinder
from perception_bridge.objects.depth import find_support
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.images import RgbdFrame

MAX_HEIGHT_M = 0.4
"""Above the table, for a box that is not yet being followed."""
_UNKNOWN_COST = 10.0
"""More than any distance's, so that a name with a place to go by chooses first."""


class BoxObserver:
    def __init__(self, profile: Profile) -> None:
        self._cell = profile.cell
        self._last: dict[str, Pose] = {}
        self._names_by_size: dict[tuple[float, ...], list[str]] = {}
        for name, box in profile.cell.objects.items():
            self._names_by_size.setdefault(box.size_m, []).append(name)

    def observe(
        self, frame: RgbdFrame, cell_from_camera: Pose, *, search: bool = True
    ) -> dict[str, BoxEstimate]:
        """The boxes that this frame shows, in the cell's frame. The others are left out.

        Without `search`, each is looked for only where it last was.
        """
        support = find_support(frame.depth_mm, frame.intrinsics, cell_from_camera.rotation[2])
        if support is None:
            return {}
        found: dict[str, BoxEstimate] = {}
        for size_m, names in self._names_by_size.items():
            finder = BoxFinder(frame.depth_mm, frame.intrinsics, support, size_m)
            boxes = [
                box
                for box in self._boxes(finder, names, cell_from_camera, search)
                if not any(other.holds(box.pose.position_m) for other in found.values())
            ]
            costs = [[self._cost(name, box) for box in boxes] for name in names]
            for row, column in zip(*linear_sum_assignment(costs), strict=True):
                last = self._last.get(names[row])
                found[names[row]] = boxes[column].turned_towards(
                    last.rotation if last else np.eye(3)
                )
        self._last |= {name: box.pose for name, box in found.items()}
        return found

    def _boxes(
        self, finder: BoxFinder, names: list[str], cell_from_camera: Pose, search: bool
    ) -> list[BoxEstimate]:
        """Where they were, which is quick; the whole work area only if one is not there."""
        camera_from_cell, boxes = cell_from_camera.inverse(), list[BoxEstimate]()
        for name in names:
            box = finder.fit(camera_from_cell @ self._last[name]) if name in self._last else None
            if box and not any(other.holds(box.pose.position_m) for other in boxes):
                boxes.append(box)
        if search and len(boxes) < len(names):
            boxes = finder.search(
                lambda points_m: self._allowed(cell_from_camera.apply(points_m)), boxes
            )
        return [box.seen_from(cell_from_camera) for box in boxes]

    def _allowed(self, points_m: Array) -> Mask:
        low = points_m[:, 2] < self._cell.table_height_m + MAX_HEIGHT_M
        return low & self._cell.in_work_area(points_m)

    def _cost(self, name: str, box: BoxEstimate) -> float:
        last = self._last.get(name)
        expected_m = last.position_m if last else self._cell.objects[name].near_m
        if expected_m is None:
            return _UNKNOWN_COST - 0.01 * box.seen
        # By the root, one box that stayed and one that went far beat two that each went halfway.
        return float(np.sqrt(np.linalg.norm(box.pose.position_m - expected_m)))
