"""Upright cubes from a cluster of points, though they abut or one hides part of the other.

A cube's height gives its edge. So its top is a square of known size, which is slid and turned
over the plane at that height until it covers what is seen there and nothing that is seen through.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from twinloop_tasks.common.equipment import ItemClass, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.common.items.item_fit import LEAST_ON_SURFACE, SIZE_SLACK_M, LookUp
from twinloop_types.geometry import Array, Pose, unit, yaw_rotation

LEAST_POINTS = 30
_CELL_M = 0.001
_RIM_CELLS = 5
_TURNS_RAD = np.radians(np.arange(0, 90, 9)), np.radians(np.arange(-6, 6.1, 1.5))
"""Coarse, and then fine about the best of those."""
_LEAST_SEEN, _MOST_SEEN_THROUGH = 0.2, 0.08
"""Of the top."""
_MOST_PLAY_M = 0.005


class CubeFit:
    def __init__(
        self, items: ItemClass, table_m: float, camera_m: Array, beyond_m: LookUp, blur_m: float
    ) -> None:
        self._edges_m, self._table_m, self._camera_m = items.box_m, table_m, camera_m
        self._beyond_m, self._blur_m = beyond_m, blur_m

    def cubes(self, points_m: Array, known: Sequence[Item]) -> list[Item] | None:
        """The one or two that, with those known, explain the points, if any do."""
        found: list[Item] = []
        left_m = self._unexplained_m(points_m, known)
        while len(left_m) >= LEAST_POINTS and len(found) < 2:
            if not (cube := self._highest(left_m, [*known, *found])):
                break
            found.append(cube)
            left_m = self._unexplained_m(left_m, [cube])
        return found if len(left_m) <= (1 - LEAST_ON_SURFACE) * len(points_m) else None

    def _unexplained_m(self, points_m: Array, cubes: Sequence[Item]) -> Array:
        for cube in cubes:
            points_m = points_m[_outside_m(cube, points_m).max(axis=1) > 1.2 * self._blur_m]
        return points_m

    def _highest(self, points_m: Array, others: Sequence[Item]) -> Item | None:
        heights_m = points_m[:, 2]
        top_m = points_m[np.abs(np.quantile(heights_m, 0.95) - heights_m) < self._blur_m]
        if not len(top_m):
            return None
        yaw_rad, middle_m = 0.0, (top_m.min(axis=0) + top_m.max(axis=0)) / 2
        reach_m = float(np.linalg.norm(top_m - middle_m, axis=1).max())
        for turns_rad in _TURNS_RAD:
            middle_m[2] = np.median(top_m[:, 2])
            edge_m = float(middle_m[2] - self._table_m)
            if abs(edge_m - np.clip(edge_m, *self._edges_m)) > SIZE_SLACK_M:
                return None
            plane = _Plane(middle_m, min(reach_m, 2 * edge_m) + edge_m)
            evidence = self._evidence(plane, others)
            fits = [plane.best_square(*evidence, edge_m, yaw_rad + turn) for turn in turns_rad]
            _, yaw_rad, middle_m, play_m = max(fits, key=lambda fit: fit[0])
            pose = Pose(middle_m - np.array([0, 0, edge_m / 2]), yaw_rotation(yaw_rad))
            cube, reach_m = Item(ItemKind.BOX, pose, np.full(3, edge_m)), 0.0
            # Its own top, without that of a neighbour of nearly its height.
            on = _outside_m(cube, points_m)[:, :2].max(axis=1) < -self._blur_m
            top_m = points_m[on & (np.abs(heights_m - middle_m[2]) < 2 * self._blur_m)]
            if len(top_m) < LEAST_POINTS / 2:
                return None
        within = _outside_m(cube, plane.points_m)[..., :2].max(axis=-1) < -_CELL_M
        seen, through = (each[within].mean() for each in evidence[:2])
        sure = seen >= _LEAST_SEEN and through <= _MOST_SEEN_THROUGH and play_m <= _MOST_PLAY_M
        # The top of the near wall passes for part of the top.
        away_m = unit(middle_m - self._camera_m) * [1, 1, 0] * 0.6 * self._blur_m
        return replace(cube, pose=pose.shifted(away_m)) if sure else None

    def _evidence(self, plane: "_Plane", others: Sequence[Item]) -> tuple[Array, Array, Array]:
        """Where a surface is seen on the plane, where it is seen through, and where it is taken."""
        points_m = plane.points_m
        beyond_m = self._beyond_m(points_m.reshape(-1, 3)).reshape(points_m.shape[:2])
        off_m = np.full(beyond_m.shape, np.inf)
        for other in others:
            off_m = np.minimum(off_m, _outside_m(other, points_m)[..., :2].max(axis=-1))
        seen = (np.abs(beyond_m) <= self._blur_m) & (off_m > _CELL_M)
        masks = seen, beyond_m > 1.3 * self._blur_m, off_m < -_CELL_M
        return masks[0].astype(np.float32), masks[1].astype(np.float32), masks[2].astype(np.float32)


class _Plane:
    """A level grid about a point."""

    def __init__(self, middle_m: Array, reach_m: float) -> None:
        self._middle_m, self._half = middle_m.copy(), round(reach_m / _CELL_M)
        steps_m = np.arange(-self._half, self._half + 1) * _CELL_M
        xs_m, ys_m = np.meshgrid(steps_m, steps_m)
        self.points_m = middle_m + np.stack([xs_m, ys_m, 0 * xs_m], axis=-1)

    def best_square(
        self, seen: Array, through: Array, taken: Array, edge_m: float, yaw_rad: float
    ) -> tuple[float, float, Array, float]:
        """Its score, yaw and middle, and how far it could slide and score nearly as well.

        Free space around it counts for it, or it could lie across two tops of one height.
        """
        turn = cv2.getRotationMatrix2D((self._half, self._half), float(np.degrees(yaw_rad)), 1.0)

        def covered(values: Array, cells: float) -> np.ndarray:
            weights = np.clip(
                cells / 2 + 0.5 - np.abs(np.arange(-cells // 2, cells // 2 + 2)), 0, 1
            )
            weights = np.trim_zeros(weights).astype(np.float32)
            turned = cv2.warpAffine(values, turn, values.shape)
            return cv2.sepFilter2D(turned, -1, weights, weights, borderType=cv2.BORDER_CONSTANT)

        side = edge_m / _CELL_M
        rim = (through - seen) / 2
        scores = covered(seen - 2 * through - 2 * taken - rim, side)
        scores += covered(rim, side + 2 * _RIM_CELLS)
        rows, columns = np.nonzero(scores >= scores.max() - side / 4)
        local_m = (np.column_stack([columns, rows, 0 * rows + self._half]) - self._half) * _CELL_M
        weights = scores[rows, columns] - scores.max() + side / 4 + 1e-3
        middle_m = self._middle_m + yaw_rotation(yaw_rad) @ np.average(local_m, 0, weights)
        return float(scores.max()), yaw_rad, middle_m, float(np.ptp(local_m, axis=0).max())


def _outside_m(cube: Item, points_m: Array) -> Array:
    """Along each of its axes."""
    return np.abs(cube.pose.inverse().apply(points_m)) - cube.size_m / 2
