"""Finds the boxes and cups that stand on the table, in one depth frame."""

import math
from functools import cached_property, partial

import numpy as np

from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.parts.clusters import behind, clusters
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.parts.view import View, view_of
from perception_bridge.shots import Shot
from twinloop_tasks.common.equipment import EYELET, Eyelet, ItemClass
from twinloop_tasks.common.items.item import CUBES, Item, bounding_halves_m
from twinloop_tasks.common.items.item_fit import ItemFit
from twinloop_types.entities import OBSTACLE, Sighting
from twinloop_types.estimates import Sightings
from twinloop_types.geometry import Array, Mask

MAX_CLUSTERS = 16
_FIXTURE_MARGIN_M = 0.006
_FIT_SIGMA_M = 0.0007


def item_observer(profile: Profile) -> "ItemObserver | None":
    return ItemObserver(profile) if ItemClass.maybe(profile.cell) else None


class ItemObserver:
    """Asked for `cubes`, it takes what could be cubes for cubes."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._cell, self._items = profile, profile.cell, ItemClass.of(profile.cell)

    def observe(self, shot: Shot) -> Sightings:
        view = view_of([shot.frame], shot.cell_from_camera, self._cell)
        found = self._found(view, shot) if view else []
        items = [each for each in found if self._cell.in_work_area(each.pose.position_m[None])[0]]
        return Sightings(
            stamp_s=shot.stamp_s,
            observer=shot.look.observer,
            seen=tuple(_sighting(shot, each) for each in items),
            registered=shot.registered,
        )

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _found(self, view: View, shot: Shot) -> list[Item]:
        view = behind(view, partial(self._known, shot))
        fit = ItemFit(view, self._items, self._cell.middle_m)
        return fit.items(
            clusters(fit.rough, self._cell)[:MAX_CLUSTERS], shot.look.observer == CUBES
        )

    def _known(self, shot: Shot, points_m: Array) -> Mask:
        """On the arm, the eyelet, an obstacle or one of the cell's own entities."""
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
            self._arm.place(
                shot.twin.measured_rad, shot.twin.gap_m, shot.registration.cell_from_robot
            )
            known |= self._arm.contains(points_m)
        return known


def _sighting(shot: Shot, item: Item) -> Sighting:
    camera = covariance_at(shot.registration.camera, item.pose.position_m)
    sigma_m = math.hypot(worst_sigma(camera[:3, :3]), _FIT_SIGMA_M)
    return Sighting(name=item.shape.value, pose=item.pose, size_m=item.size_m, sigma_m=sigma_m)
