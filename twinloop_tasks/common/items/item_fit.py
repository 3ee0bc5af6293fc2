"""An upright box or cup of unknown size, from a cluster of points in the cell's frame."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from twinloop_tasks.common.equipment import ItemClass, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_types.geometry import Array, Mask, Pose, unit, yaw_rotation

LookUp = Callable[[Array], Array]
"""How far beyond each point the camera sees: NaN in a hole, and -inf outside the image."""

SIZE_SLACK_M = 0.004
_RIM_M = 0.006
"""The thickest wall of a cup."""
_LEAST_POINTS = 30
LEAST_ON_SURFACE = 0.9
_MOST_WRONG = 0.08
_YAWS_RAD = np.radians(np.arange(90))
_AROUND_RAD = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_AROUND_RAD), np.sin(_AROUND_RAD)])
_SQUARE = _CIRCLE / np.abs(_CIRCLE).max(axis=1, keepdims=True)


class ItemFit:
    def __init__(
        self, items: ItemClass, table_m: float, camera_m: Array, beyond_m: LookUp, blur_m: float
    ) -> None:
        """`blur_m` is how far from its surface a good point may lie."""
        self._items, self._table_m, self._camera_m = items, table_m, camera_m
        self._beyond_m, self._blur_m = beyond_m, blur_m

    def item(self, points_m: Array) -> Item | None:
        """None unless it is of the class, stands upright, and is seen whole."""
        heights_m = points_m[:, 2]
        below_m = np.quantile(heights_m, 0.97) - heights_m
        top_m, wall_m = points_m[below_m < self._blur_m], points_m[below_m > 2 * self._blur_m]
        if min(len(top_m), len(wall_m)) < _LEAST_POINTS:
            return None
        for fit in (self._box, self._cup):
            item = fit(top_m, wall_m[:, :2])
            if (
                item
                and self._in_class(item)
                and self._explains(item, points_m)
                and self._whole(item)
            ):
                return item
        return None

    def _box(self, top_m: Array, wall_m: Array) -> Item:
        """The tightest rectangle around its top, then each side that is seen laid on its wall."""
        turned = (top_m[:, :2] @ [1, 1j])[None] * np.exp(-1j * _YAWS_RAD)[:, None]
        ends_m = np.quantile([turned.real, turned.imag], [0.01, 0.99], axis=2)
        best = (ends_m[1] - ends_m[0]).prod(axis=0).argmin()
        ends_m, rotation = ends_m[..., best], yaw_rotation(_YAWS_RAD[best])
        ends_m += np.array([[-1], [1]]) * self._blur_m / 3  # The outermost pixels lie inside.
        axes = rotation[:2, :2]
        towards, local_m = unit(self._camera_m[:2] @ axes - ends_m.mean(axis=0)), wall_m @ axes
        for axis in np.flatnonzero(np.abs(towards) > 0.3):
            end = int(towards[axis] > 0)
            on = np.abs(local_m[:, axis] - ends_m[end, axis]) < 1.5 * self._blur_m
            if on.sum() >= _LEAST_POINTS:
                ends_m[end, axis] = np.median(local_m[on, axis])
        middle_m, top_at_m = axes @ ends_m.mean(axis=0), float(np.median(top_m[:, 2]))
        return self._standing(ItemKind.BOX, middle_m, rotation, ends_m[1] - ends_m[0], top_at_m)

    def _cup(self, rim_m: Array, wall_m: Array) -> Item | None:
        """By the near half of its outside. The far half is its inside, often a cluster apart."""
        mean_m = wall_m.mean(axis=0)
        around_m, towards = wall_m - mean_m, unit(self._camera_m[:2] - mean_m)
        design = np.column_stack([2 * around_m, np.ones(len(around_m))])
        circle_m = np.linalg.lstsq(design, (around_m**2).sum(axis=1))[0]
        circle_m[2] = np.sqrt(circle_m[2] + circle_m[:2] @ circle_m[:2])
        near_m = around_m[(around_m - circle_m[:2]) @ towards > 0]
        if len(near_m) < max(_LEAST_POINTS, len(wall_m) / 3):
            return None
        circle_m = least_squares(
            lambda guess_m: np.linalg.norm(near_m - guess_m[:2], axis=1) - guess_m[2],
            circle_m,
            loss="cauchy",
            f_scale=self._blur_m / 3,
            x_scale=0.001,
            ftol=1e-4,
        ).x
        sides_m, top_at_m = np.full(2, 2 * circle_m[2]), float(np.quantile(rim_m[:, 2], 0.6))
        return self._standing(ItemKind.CUP, mean_m + circle_m[:2], np.eye(3), sides_m, top_at_m)

    def _standing(
        self, shape: ItemKind, middle_m: Array, rotation: Array, sides_m: Array, top_at_m: float
    ) -> Item:
        pose = Pose(np.append(middle_m, (self._table_m + top_at_m) / 2), rotation)
        return Item(shape, pose, np.append(sides_m, top_at_m - self._table_m))

    def _in_class(self, item: Item) -> bool:
        items, box = self._items, item.shape is ItemKind.BOX
        ranges_m = [items.box_m] * 3 if box else [*[items.cup_diameter_m] * 2, items.cup_height_m]
        return bool(
            np.abs(item.size_m - item.size_m.clip(*np.transpose(ranges_m))).max() < SIZE_SLACK_M
        )

    def _explains(self, item: Item, points_m: Array) -> bool:
        local_m = item.pose.inverse().apply(points_m)
        if item.shape is ItemKind.BOX:
            off_m = np.abs((np.abs(local_m) - item.size_m / 2).max(axis=1))
        else:
            out_m = np.hypot(*local_m[:, :2].T) - item.size_m[0] / 2
            above_floor_m = local_m[:, 2] + item.size_m[2] / 2 - _RIM_M
            off_m = np.maximum(out_m, np.minimum(-out_m - _RIM_M, above_floor_m))
        return bool((off_m < self._blur_m).mean() >= LEAST_ON_SURFACE)

    def _whole(self, item: Item) -> bool:
        """The camera sees into a cup and through nothing, and no edge of the top is hidden."""
        outline = _SQUARE if item.shape is ItemKind.BOX else _CIRCLE
        halves_m, blur_m = item.size_m / 2, self._blur_m

        def beyond_ring_m(out_m: float, up_m: float) -> Array:
            ring_m = np.column_stack(
                [outline * (halves_m[:2] + out_m), np.full(len(outline), up_m)]
            )
            return self._beyond_m(item.pose.apply(ring_m))

        def rare(wrong: Mask) -> bool:
            return bool(wrong.mean() <= _MOST_WRONG)

        box = item.shape is ItemKind.BOX
        top_m = halves_m[2] - blur_m * (1 if box else 2)
        inside_m = [beyond_ring_m(-blur_m, up_m) for up_m in (top_m, 3 * blur_m - halves_m[2])]
        around_m = [beyond_ring_m(out * blur_m, halves_m[2]) for out in (1, 3)]
        is_open = (beyond_ring_m(-halves_m[:2].min() / 2, halves_m[2]) > 2 * blur_m).mean() > 0.25
        return (
            is_open != box
            and all(rare(each_m > 2 * blur_m + (0 if box else _RIM_M)) for each_m in inside_m)
            and all(rare(each_m < -3 * blur_m) for each_m in around_m)
        )
