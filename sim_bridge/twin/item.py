"""The twin's item: one solid, which takes the shape and size of whatever was seen."""

import mujoco
import numpy as np

from hardware_profiles.schema import ItemClass
from sim_bridge.world.cell import World
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.layout import Item, Shape

_SPARE = 1.2


def largest_item(items: ItemClass) -> tuple[Item, float]:
    """And its mass. Collision bounds stay as compiled, so it is compiled at its largest."""
    side_m = _SPARE * max(items.box_m[1], items.cup_diameter_m[1], items.cup_height_m[1])
    item = Item(Shape.BOX, Pose(np.zeros(3), np.eye(3)), np.full(3, side_m))
    return item, float(np.mean(items.mass_kg))


class TwinItem:
    def __init__(self, world: World) -> None:
        assert world.item
        self._world, self._body = world, world.item
        self._bodies = slice(world.item.body, world.item.body + 1)
        (self._geom,) = np.flatnonzero(world.item.owns_geom)
        self._most_m = 2 * world.model.geom_size[self._geom].copy()

    def forget(self, parked: Pose) -> None:
        self._world.set_aside(self._bodies, True)
        self._body.place(parked)

    def synchronize(self, item: Item) -> None:
        model = self._world.model
        if not ((item.size_m > 0) & (item.size_m <= self._most_m)).all():
            raise FaultError(FaultCode.BAD_GOAL, "that item's size is outside cell.items")
        x_m, y_m, z_m = item.size_m / 2
        box, kinds = item.shape is Shape.BOX, mujoco.mjtGeom
        model.geom_type[self._geom] = kinds.mjGEOM_BOX if box else kinds.mjGEOM_CYLINDER
        model.geom_size[self._geom] = [x_m, y_m, z_m] if box else [x_m, z_m, 0]
        model.geom_aabb[self._geom, 3:] = x_m, y_m, z_m
        self._world.set_aside(self._bodies, False)
        self._body.place(item.pose)
        mujoco.mj_forward(model, self._world.data)
