"""Upright boxes, cups and cubes of unknown size: guessed from their tops, and fitted like parts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from hardware_profiles.shapes.primitives import cylinder_shape
from hardware_profiles.shapes.visible import joined, placed, surface_of
from perception_bridge.objects.box_guesses import RIM, UNIT_BOX, guess_boxes
from perception_bridge.parts.alignment import measure, stretched
from perception_bridge.parts.clusters import LEAST_PIXELS
from perception_bridge.parts.evidence import Evidence, weigh
from perception_bridge.parts.view import View
from twinloop_tasks.common.equipment import ItemClass, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_types.geometry import IDENTITY, Array, Pose, heading_rad, units, yaw_rotation
from twinloop_types.shapes import Surface

_UNITS = {ItemKind.BOX: UNIT_BOX, ItemKind.CUP: surface_of(cylinder_shape(1.0, 1.0))}
_RIMS = {ItemKind.BOX: RIM, ItemKind.CUP: np.c_[units(RIM[:, :2]) / 2, RIM[:, 2]]}
_SIDES, _EDGE, _DIAMETER_AND_HEIGHT = np.eye(3), np.ones((3, 1)), np.eye(2)[[0, 0, 1]]
_SIZE_SLACK_M, _MOST_SIGMA_M, _LEAST_BLUR_M = 0.004, 0.0015, 0.0025
_QUIET_M, _BETTER_CHI2 = 0.0018, 60.0
_LEAST_POINTS, _MOST_UNEXPLAINED, _MOST_HIDDEN = 100, 0.1, 0.08
_LEAST_SEEN, _MOST_THROUGH = 0.14, 0.05
"""Of one face of a cube, were it square to the camera."""


class ItemFit:
    def __init__(self, view: View, items: ItemClass, middle_m: Array) -> None:
        self._view, self._items, self._pixel_m = view, items, view.pixel_m(middle_m)
        range_m = view.range_m(middle_m)
        self.rough = view.denoised() if view.sigma_m(range_m) > _QUIET_M else view
        """For clusters and guesses, which go by single points. A fit averages noise by itself."""
        self._blur_m = max(_LEAST_BLUR_M, self._pixel_m, 2 * float(self.rough.sigma_m(range_m)))
        """How far from its surface a good point may lie."""

    def items(self, clusters_m: Sequence[Array], cubes: bool) -> list[Item]:
        """With `cubes`, what could be cubes is taken for cubes."""
        found, others_m = list[Item](), []
        for cluster_m in clusters_m:
            more = self._cubes(cluster_m, found) if cubes else None
            found += more or []
            others_m += [cluster_m] if more is None else []
        # A cup's inside may be a cluster apart, and things that overlap in the image may be one.
        for cluster_m in others_m:
            while len(left_m := self._left_m(found, cluster_m)) >= _LEAST_POINTS:
                if (item := self._item(left_m)) is None or not self._is_apart(item, found):
                    break
                found.append(item)
        return found

    def _item(self, points_m: Array) -> Item | None:
        """The highest, if it is of the class, stands upright, and is seen whole."""
        height_m, top_m = self._top(points_m)
        if len(top_m) < LEAST_PIXELS:
            return None
        *middle_m, square_m2 = np.linalg.lstsq(
            np.c_[2 * top_m[:, :2], np.ones(len(top_m))], np.square(top_m[:, :2]).sum(axis=1)
        )[0]
        across_m = 2 * np.sqrt(square_m2 + np.dot(middle_m, middle_m)) + self._blur_m
        cup = self._standing(ItemKind.CUP, middle_m, 0.0, [across_m, across_m, height_m])
        if self._in_class(cup, slacks=2) and (outside := self._without_inside(cup)):
            fit = self._fitted(outside, cup, _DIAMETER_AND_HEIGHT)
        else:
            box = self._box_under(top_m, height_m)
            fit = self._fitted(self._view, box, _SIDES) if self._in_class(box, slacks=2) else None
        whole = fit and not fit[1].objection(fixed=False) and self._is_whole(fit[0])
        return fit[0] if fit and whole else None

    def _cubes(self, cluster_m: Array, known: Sequence[Item]) -> list[Item] | None:
        """The one or two that, with those known, explain the cluster, if any do."""
        guesses: list[list[Item]] = []
        left_m = self._left_m(known, cluster_m)
        while len(left_m) >= LEAST_PIXELS and len(guesses) < 2 and (more := self._highest(left_m)):
            guesses.append(more)
            left_m = self._left_m(more[:1], left_m)
        found = list(known)
        for at, ranked in enumerate(guesses, 1):
            # The other is put in the background, or its top would draw this one's wall to it.
            others = [*found, *(each[0] for each in guesses[at:])]
            view = self._view.with_background([(_surface(each), each.pose) for each in others])
            found += islice(filter(None, (self._cube(view, each, found) for each in ranked)), 1)
        explained = len(self._left_m(found, cluster_m)) <= _MOST_UNEXPLAINED * len(cluster_m)
        cubes = found[len(known) :]
        return cubes if explained and not self._is_bar(cluster_m, cubes) else None

    def _is_bar(self, cluster_m: Array, cubes: Sequence[Item]) -> bool:
        """Whether one box, longer than any item, explains the cluster better than these do."""
        height_m, top_m = self._top(cluster_m)
        if not cubes or len(top_m) < LEAST_PIXELS:
            return False
        view, guess = self._view, self._box_under(top_m, height_m)
        if guess.size_m.max() < self._items.box_m[1] + 2 * _SIZE_SLACK_M:
            return False
        bar = measure(view, UNIT_BOX, guess.size_m, guess.pose, _SIDES, standing=True)
        as_bar = bar and view.render(stretched(UNIT_BOX, bar.size_m), bar.pose)
        as_cubes = view.render(joined(placed(_surface(e), e.pose) for e in cubes), IDENTITY)
        if not (as_bar and as_cubes):
            return False
        return weigh(view, as_bar).gain > weigh(view, as_cubes).gain + _BETTER_CHI2

    def _box_under(self, top_m: Array, height_m: float) -> Item:
        middle_m, sides_m, yaw_deg = cv2.minAreaRect(top_m[:, :2].astype(np.float32))
        size_m = [*np.subtract(sides_m, self._blur_m / 3), height_m]  # Noise widens it.
        return self._standing(ItemKind.BOX, middle_m, np.radians(yaw_deg), size_m)

    def _highest(self, points_m: Array) -> list[Item]:
        """Guesses at the highest cube, whose height gives its edge."""
        edge_m, top_m = self._top(points_m)
        least_m, most_m = np.add(self._items.box_m, [-_SIZE_SLACK_M, _SIZE_SLACK_M])
        if len(top_m) < LEAST_PIXELS or not least_m < edge_m < most_m:
            return []
        return [
            self._standing(
                ItemKind.BOX, pose.position_m, heading_rad(pose.rotation[:, 0]), [edge_m] * 3
            )
            for pose in guess_boxes(self.rough, np.eye(3)[2], top_m, np.full(3, edge_m))
        ]

    def _cube(self, view: View, guess: Item, others: Sequence[Item]) -> Item | None:
        if (fit := self._fitted(view, guess, _EDGE)) is None:
            return None
        (cube, evidence), face_px = fit, (fit[0].size_m[0] / self._pixel_m) ** 2
        seen = evidence.seen > _LEAST_SEEN * face_px and evidence.through < _MOST_THROUGH * face_px
        return cube if seen and self._is_apart(cube, others) else None

    def _top(self, points_m: Array) -> tuple[float, Array]:
        """Its height and its points, without flying pixels or the strays of a lower neighbour."""
        heights_m = self._view.heights_m(points_m)
        falling_m, count = np.sort(heights_m)[::-1], LEAST_PIXELS - 5
        level_m = falling_m[
            count + np.argmax(falling_m[:-count] - falling_m[count:] < self._blur_m)
        ]
        top_m = points_m[np.abs(heights_m - level_m) < self._blur_m]
        dense = KDTree(top_m).query(top_m, 5)[0][:, -1] < 2.6 * self._pixel_m
        return float(np.median(self._view.heights_m(top_m))), top_m[dense]

    def _standing(
        self, shape: ItemKind, at_m: ArrayLike, yaw_rad: float, size_m: ArrayLike
    ) -> Item:
        middle_m, size_m = np.append(np.array(at_m)[:2], 0.0), np.array(size_m)
        middle_m[2] = size_m[2] / 2 - self._view.heights_m(middle_m)
        return Item(shape, Pose(middle_m, yaw_rotation(yaw_rad)), size_m)

    def _fitted(self, view: View, guess: Item, lengths: Array) -> tuple[Item, Evidence] | None:
        fit = measure(view, _UNITS[guess.shape], guess.size_m, guess.pose, lengths, standing=True)
        if fit is None or max(fit.sigma_m, *fit.size_sigmas_m) > _MOST_SIGMA_M:
            return None
        item = Item(guess.shape, fit.pose, fit.size_m)
        rendering = view.render(_surface(item), item.pose) if self._in_class(item) else None
        return (item, weigh(view, rendering)) if rendering else None

    def _without_inside(self, cup: Item) -> View | None:
        """A cup is fitted as a solid, since its wall is unknown. None if its top is closed."""
        view, depth_m = self._view, self._view.depth_m.copy()
        if (solid := view.render(_surface(cup), cup.pose)) is None:
            return None
        level = solid.normals[solid.faces] @ view.cell_from_camera.rotation[2] > 0.5
        top = np.isfinite(solid.depth_m - depth_m[solid.window]) & level
        inside = top & (self.rough.depth_m[solid.window] - solid.depth_m > self._blur_m)
        depth_m[solid.window][inside] = np.nan
        return replace(view, depth_m=depth_m) if inside.sum() > top.sum() / 2 else None

    def _is_whole(self, item: Item) -> bool:
        """No edge of its top is hidden, or outside the image."""
        for out_m in (2 * self._blur_m, 4 * self._blur_m):
            around_m = item.pose.apply(_RIMS[item.shape] * (item.size_m + np.r_[out_m, out_m, 0]))
            if (self.rough.beyond_m(around_m) < -3 * self._blur_m).mean() > _MOST_HIDDEN:
                return False
        return True

    def _in_class(self, item: Item, slacks: int = 1) -> bool:
        items, box = self._items, item.shape is ItemKind.BOX
        ranges_m = [items.box_m] * 3 if box else [*[items.cup_diameter_m] * 2, items.cup_height_m]
        off_m = np.abs(item.size_m - item.size_m.clip(*np.transpose(ranges_m)))
        return bool(off_m.max() < slacks * _SIZE_SLACK_M)

    def _is_apart(self, item: Item, others: Sequence[Item]) -> bool:
        inside_m = item.pose.apply(
            _RIMS[item.shape] * [1, 1, -1] * (item.size_m - 5 * self._blur_m)
        )
        return len(self._left_m(others, inside_m)) == len(inside_m)

    def _left_m(self, items: Sequence[Item], points_m: Array) -> Array:
        """The points that lie outside every item."""
        for item in items:
            local_m = np.abs(item.pose.inverse().apply(points_m))
            if item.shape is ItemKind.CUP:
                local_m[:, 0] = np.hypot(*local_m.T[:2])
            points_m = points_m[(local_m - item.size_m / 2).max(axis=1) > 1.2 * self._blur_m]
        return points_m


def _surface(item: Item) -> Surface:
    return stretched(_UNITS[item.shape], item.size_m)
