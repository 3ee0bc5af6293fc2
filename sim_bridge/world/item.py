"""A loose box or cup."""

import mujoco
import numpy as np

from hardware_profiles.calibration.document import Values
from hardware_profiles.schema.physics import Physics
from twinloop_types.geometry import Mask, Pose
from twinloop_types.layout import Item, Shape

ITEM, STRUCK = "item", "struck item"
"""The bodies' names. The second is there for the first to be pushed against."""
SOLIMP = (0.95, 0.99, 0.001, 0.5, 2)
"""Of every contact that brings none of its own."""
_STAVES = 20
_WALL_M = 0.003
_RGBA = [0.2, 0.42, 0.72, 1]
_NEVER_M = -1e6


def add_item(spec: mujoco.MjSpec, item: Item, mass_kg: float, name: str = ITEM) -> None:
    body = spec.worldbody.add_body(name=name, pos=item.pose.position_m, quat=item.pose.quat_wxyz)
    body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_FREE, armature=0)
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


def pair_items(spec: mujoco.MjSpec, friction: float, physics: Physics) -> None:
    """Gives two boxes a friction with each other, and leaves their other contacts as they are."""
    for name in (ITEM, STRUCK):
        (geom,) = spec.body(name).geoms
        geom.name = name
    spec.add_pair(
        geomname1=ITEM,
        geomname2=STRUCK,
        friction=[friction, friction, 0, 0, 0],
        solref=[physics.contact_time_s, 1],
        solimp=SOLIMP,
    )


def calibrate_item_contact(spec: mujoco.MjSpec, values: Values) -> None:
    """Gives each item's contact with the table one set of a contact calibration's parameters.

    Explicit pairs leave every other contact of the two as it was, and follow a geom that is
    resized. The other parameters describe the recorded box and its tracker, and do not carry over.
    """
    solimp = [values["solimp_at_touch"], values["solimp_at_width"], values["solimp_width_m"]]
    geoms = [geom for body in spec.bodies if body.name in (ITEM, STRUCK) for geom in body.geoms]
    for number, geom in enumerate(geoms):
        geom.name = geom.name or f"item {number}"
        spec.add_pair(
            geomname1="table",
            geomname2=geom.name,
            friction=[values["friction"], values["friction"], 0, 0, 0],
            solref=[values["solref_time_s"], values["solref_damping_ratio"]],
            solimp=[*solimp, 0.5, 2],
        )


def set_pairs_aside(model: mujoco.MjModel, geoms: Mask, aside: bool) -> None:
    """An explicit pair ignores `contype`, so its margin is what switches it off."""
    involved = geoms[model.pair_geom1] | geoms[model.pair_geom2]
    model.pair_margin[involved] = _NEVER_M if aside else 0


class ItemBody:
    """An item's part of a compiled model."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, name: str = ITEM) -> None:
        self.body = model.body(name).id
        self.owns_geom = model.geom_bodyid == self.body
        self._joint = data.joint(name)

    @property
    def pose(self) -> Pose:
        qpos = self._joint.qpos
        if not np.isfinite(qpos).all():
            return Pose(np.zeros(3), np.eye(3))  # The world is unhealthy, and says so.
        return Pose.from_quat(qpos[:3], np.roll(qpos[3:], -1))

    def place(self, pose: Pose) -> None:
        """At rest. For resynchronizing a twin, or checking a path in its copy."""
        self._joint.qpos, self._joint.qvel = [*pose.position_m, *pose.quat_wxyz], 0
