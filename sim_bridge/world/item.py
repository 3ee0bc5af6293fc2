"""A loose box or cup."""

import mujoco
import numpy as np

from twinloop_types.geometry import Pose
from twinloop_types.layout import Item, Shape

_STAVES = 20
_WALL_M = 0.003
_RGBA = [0.2, 0.42, 0.72, 1]


def add_item(spec: mujoco.MjSpec, item: Item, mass_kg: float) -> None:
    body = spec.worldbody.add_body(name="item", pos=item.pose.position_m, quat=item.pose.quat_wxyz)
    body.add_joint(name="item", type=mujoco.mjtJoint.mjJNT_FREE, armature=0)
    box, halves_m = mujoco.mjtGeom.mjGEOM_BOX, item.size_m / 2
    if item.shape is Shape.BOX:
        body.add_geom(type=box, size=halves_m, mass=mass_kg, rgba=_RGBA)
        return
    radius_m, _, half_height_m = halves_m
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=[radius_m, _WALL_M / 2, 0],
        pos=[0, 0, _WALL_M / 2 - half_height_m],
        mass=mass_kg / 4,
        rgba=_RGBA,
    )
    for angle_rad in np.arange(_STAVES) * 2 * np.pi / _STAVES:
        facing = Pose.from_rpy((0, 0, 0), (0, 0, angle_rad))
        body.add_geom(
            type=box,
            size=[_WALL_M / 2, radius_m * np.tan(np.pi / _STAVES), half_height_m - _WALL_M / 2],
            pos=facing.apply(np.array([radius_m - _WALL_M / 2, 0, _WALL_M / 2])),
            quat=facing.quat_wxyz,
            mass=0.75 * mass_kg / _STAVES,
            rgba=_RGBA,
        )


class ItemBody:
    """The item's part of a compiled model."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.body = model.body("item").id
        self.owns_geom = model.geom_bodyid == self.body
        self._joint = data.joint("item")

    @property
    def pose(self) -> Pose:
        qpos = self._joint.qpos
        if not np.isfinite(qpos).all():
            return Pose(np.zeros(3), np.eye(3))  # The world is unhealthy, and says so.
        return Pose.from_quat(qpos[:3], np.roll(qpos[3:], -1))

    def place(self, pose: Pose) -> None:
        """At rest. For resynchronizing a twin, or checking a path in its copy."""
        self._joint.qpos, self._joint.qvel = [*pose.position_m, *pose.quat_wxyz], 0
