"""Follows the profile's boxes from frame to frame, keeping their names and their axes."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hardware_profiles.schema import Profile
from perception_bridge.objects.box import MOST_PIXELS, BoxEstimate, BoxFinder
from perception_bridge.parts.clusters import LEAST_PIXELS, clusters
from perception_bridge.parts.view import View, view_of
from twinloop_types.geometry import Pose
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
        view = view_of([frame], cell_from_camera, self._cell, most_pixels=MOST_PIXELS)
        if view is None:
            return {}
        found: dict[str, BoxEstimate] = {}
        for size_m, names in self._names_by_size.items():
            boxes = [
                box
                for box in self._boxes(view, size_m, names, search)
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
        self, view: View, size_m: tuple[float, ...], names: list[str], search: bool
    ) -> list[BoxEstimate]:
        """Where they were, which is quick; the whole work area only if one is not there."""
        finder, boxes = BoxFinder(view, size_m), list[BoxEstimate]()
        for name in names:
            box = finder.fit(self._last[name]) if name in self._last else None
            if box and not any(other.holds(box.pose.position_m) for other in boxes):
                boxes.append(box)
        if not search or len(boxes) == len(names):
            return boxes
        low_m = (each[view.heights_m(each) < MAX_HEIGHT_M] for each in clusters(view, self._cell))
        return finder.search([each for each in low_m if len(each) >= LEAST_PIXELS], boxes)

    def _cost(self, name: str, box: BoxEstimate) -> float:
        last = self._last.get(name)
        expected_m = last.position_m if last else self._cell.objects[name].near_m
        if expected_m is None:
            return _UNKNOWN_COST - 0.01 * box.seen
        # By the root, one box that stayed and one that went far beat two that each went halfway.
        return float(np.sqrt(np.linalg.norm(box.pose.position_m - expected_m)))
