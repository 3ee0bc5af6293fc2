"""The twin's entities: where they are believed to be, or else out of the way."""

import mujoco
import numpy as np

from hardware_profiles.primitives import box
from sim_bridge.world.bodies import Body
from sim_bridge.world.cell import World
from twinloop_types.entities import MOST_UNDECLARED, OBSTACLE, UNDECLARED, Entity
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import Belief
from twinloop_types.shapes import Solid

PARKING_M = 20.0
"""What has not been seen, or is put away, waits this far off."""


def parked(bay: int) -> Pose:
    """Fixtures share bay 0, since they cannot touch each other."""
    return Pose(np.array([PARKING_M, bay, 1.0]), np.eye(3))


def undeclared() -> list[Entity]:
    """Boxes that take the sizes and the places of whatever else is seen."""
    return [
        Entity(
            name=UNDECLARED.format(number),
            shape=box(np.ones(3)),
            fixed=True,
            told_within=None,
            kind=OBSTACLE,
        )
        for number in range(1, MOST_UNDECLARED + 1)
    ]


class TwinEntity:
    def __init__(self, world: World, body: Body, bay: int) -> None:
        self._world, self._body, self._parked = world, body, parked(bay)
        self._geoms = np.flatnonzero(body.owns_geom)
        self._compiled_kgm2 = world.model.body_inertia[body.id].copy()
        self.known = False

    def check(self, belief: Belief) -> None:
        """Collision bounds stay as compiled, so nothing can grow."""
        if not (solid := belief.solid):
            return
        first, *others = self._body.entity.shape.solids
        halves_m = _halves_m(solid)
        if others or first.kind != "box" or not ((halves_m > 0) & (halves_m <= first.size_m)).all():
            message = f"that size is outside what the profile declares for {belief.name}"
            raise FaultError(FaultCode.BAD_GOAL, message)

    def believe(self, belief: Belief) -> None:
        if belief.solid:
            self._resize(belief.solid, tumbles=belief.tumbles)
        self.place(belief.pose)

    def place(self, pose: Pose | None) -> None:
        body, self.known = self._body, pose is not None
        if not body.entity.fixed:
            self._world.set_aside(slice(body.id, body.id + 1), not self.known)
        body.place(pose or self._parked)

    def _resize(self, solid: Solid, *, tumbles: bool) -> None:
        model, geom, halves_m = self._world.model, self._geoms[0], _halves_m(solid)
        box, kinds = solid.kind == "box", mujoco.mjtGeom
        model.geom_type[geom] = kinds.mjGEOM_BOX if box else kinds.mjGEOM_CYLINDER
        model.geom_size[geom], model.geom_aabb[geom, 3:] = solid.size_m, halves_m
        model.geom_rbound[geom] = np.linalg.norm(halves_m)
        if self._body.entity.fixed:
            return
        squares_m2 = (2 * halves_m) ** 2
        solid_kgm2 = model.body_mass[self._body.id] * (squares_m2.sum() - squares_m2) / 12
        self._set_inertia(solid_kgm2 if tumbles else self._compiled_kgm2)

    def _set_inertia(self, inertia_kgm2: Array) -> None:
        """MuJoCo steps a lone free body by constants that it derived when it was compiled."""
        model, body = self._world.model, self._body.id
        if np.array_equal(model.body_inertia[body], inertia_kgm2):
            return
        turning = model.body_dofadr[body] + np.arange(3, 6)
        model.body_inertia[body] = model.dof_M0[turning] = inertia_kgm2
        model.body_invweight0[body, 1] = model.dof_invweight0[turning] = np.mean(1 / inertia_kgm2)


def _halves_m(solid: Solid) -> Array:
    return solid.size_m if solid.kind == "box" else solid.size_m[[0, 0, 1]]
