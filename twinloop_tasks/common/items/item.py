"""A box or a cup as it is seen, and as the twin is told of it."""

from dataclasses import dataclass

import numpy as np

from twinloop_tasks.common.equipment import ITEM, STRUCK, ItemKind, item_entity
from twinloop_types.entities import Entity
from twinloop_types.estimates import Sightings
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import Belief, SyncEntities
from twinloop_types.shapes import Solid

ITEMS, CUBES = "items", "cubes"
"""The observers' names."""


@dataclass(frozen=True, eq=False)
class Item:
    shape: ItemKind
    pose: Pose
    """Of its middle. While it stands, z is up."""
    size_m: Array
    """Along its own axes. A cup's first two are its diameter."""

    def entity(self, name: str, mass_kg: float) -> Entity:
        return item_entity(name, self.shape, self.size_m, mass_kg).at(self.pose)

    def belief(self, name: str, *, tumbles: bool) -> Belief:
        x_m, y_m, z_m = self.size_m / 2
        if self.shape is ItemKind.BOX:
            solid = Solid(kind="box", size_m=np.array([x_m, y_m, z_m]))
        else:
            solid = Solid(kind="cylinder", size_m=np.array([x_m, z_m, 0]))
        return Belief(name, self.pose, solid, tumbles)


@dataclass(frozen=True, eq=False)
class ItemsEstimate:
    stamp_s: float
    """The image was taken no earlier than this, by the cell's clock."""
    items: tuple[Item, ...]
    registered: bool

    @classmethod
    def of(cls, sightings: Sightings) -> "ItemsEstimate":
        seen = sightings.seen if sightings.observer in (ITEMS, CUBES) else ()
        items = tuple(Item(ItemKind(each.name), each.pose, each.size_m) for each in seen)
        return cls(sightings.stamp_s, items, sightings.registered)


def sync_items(item: Item, struck: Item | None = None) -> SyncEntities:
    """Only items that are to be pushed turn freely."""
    second = struck.belief(STRUCK, tumbles=True) if struck else Belief(STRUCK, None)
    return SyncEntities((second, item.belief(ITEM, tumbles=bool(struck))))


def bounding_halves_m(entity: Entity) -> Array:
    """Of a box about its origin that holds it."""
    surface = entity.shape.surface
    return np.abs(surface.vertices_m).max(axis=0) if surface else entity.shape.solids[0].size_m
