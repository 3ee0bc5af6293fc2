"""The twin's item: one solid, which takes the shape and size of whatever was seen."""

import mujoco
import numpy as np

from hardware_profiles.schema import ItemClass
from sim_bridge.world.cell import World
from sim_bridge.world.health import overflow_as_warning
from sim_bridge.world.item import ItemBody
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.layout import Item, Shape

CUBE_FRICTION = 0.55
"""Between the two items."""
_SPARE = 1.2


def largest_item(items: ItemClass) -> tuple[Item, float]:
    """And its mass. Collision bounds stay as compiled, so it is compiled at its largest."""
    side_m = _SPARE * max(items.box_m[1], items.cup_diameter_m[1], items.cup_height_m[1])
    item = Item(Shape.BOX, Pose(np.zeros(3), np.eye(3)), np.full(3, side_m))
    return item, float(np.mean(items.mass_kg))


class TwinItem:
    def __init__(self, world: World, body: ItemBody | None = None) -> None:
        body = body or world.item
        assert body
        self._world, self._body = world, body
        self._bodies = slice(body.body, body.body + 1)
        (self._geom,) = np.flatnonzero(body.owns_geom)
        self._compiled_kgm2 = world.model.body_inertia[body.body].copy()
        self._most_m = 2 * world.model.geom_size[self._geom].copy()

    def forget(self, parked: Pose) -> None:
        self._world.set_aside(self._bodies, True)
        self._body.place(parked)

    def check(self, item: Item) -> None:
        if not ((item.size_m > 0) & (item.size_m <= self._most_m)).all():
            raise FaultError(FaultCode.BAD_GOAL, "that item's size is outside cell.items")

    def synchronize(self, item: Item, *, to_push: bool = False) -> None:
        """Only an item that is to be pushed turns freely, and needs the inertia of its size."""
        self.check(item)
        model, body, squares_m2 = self._world.model, self._body.body, item.size_m**2
        solid_kgm2 = model.body_mass[body] * (squares_m2.sum() - squares_m2) / 12
        self._set_inertia(solid_kgm2 if to_push else self._compiled_kgm2)
        x_m, y_m, z_m = item.size_m / 2
        box, kinds = item.shape is Shape.BOX, mujoco.mjtGeom
        model.geom_type[self._geom] = kinds.mjGEOM_BOX if box else kinds.mjGEOM_CYLINDER
        model.geom_size[self._geom] = [x_m, y_m, z_m] if box else [x_m, z_m, 0]
        model.geom_aabb[self._geom, 3:] = x_m, y_m, z_m
        self.bring_back(item.pose)

    def bring_back(self, pose: Pose) -> None:
        self._world.set_aside(self._bodies, False)
        self._body.place(pose)
        with overflow_as_warning(self._world.data):
            mujoco.mj_forward(self._world.model, self._world.data)

    def _set_inertia(self, inertia_kgm2: Array) -> None:
        """MuJoCo steps a lone free body by constants that it derived when it was compiled."""
        model, body = self._world.model, self._body.body
        if np.array_equal(model.body_inertia[body], inertia_kgm2):
            return
        turning = model.body_dofadr[body] + np.arange(3, 6)
        model.body_inertia[body] = model.dof_M0[turning] = inertia_kgm2
        model.body_invweight0[body, 1] = model.dof_invweight0[turning] = np.mean(1 / inertia_kgm2)
