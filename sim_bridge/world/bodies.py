"""Entities in a compiled model, and the contacts that have parameters of their own."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.bodies import PREFIX
from hardware_profiles.calibration.document import Values
from hardware_profiles.schema.physics import Physics
from hardware_profiles.shapes.balance import corners_m
from hardware_profiles.shapes.hulls import convex_hull
from twinloop_types.entities import TABLE, Entity
from twinloop_types.geometry import IDENTITY, Mask, Pose

SOLIMP = (0.95, 0.99, 0.001, 0.5, 2)
"""Of every contact that brings none of its own."""

FIT_N_M = 2e6
"""Of each contact of a part that fits closely: 20 N presses it in by a tenth of 0.1 mm."""
_FIT_AT_TOUCH, _FIT_WIDTH_M = 0.9, 1e-5
"""It hardens as it is pressed. One that is hard at once flickers, and then has no friction."""
_NEVER_M = -1e6


def add_pairs(
    spec: mujoco.MjSpec, entities: Sequence[Entity], physics: Physics, on_table: Values | None
) -> None:
    """Explicit pairs leave every other contact as it was, and follow a geom that is resized."""

    def geoms(name: str) -> list[str]:
        return [geom.name for geom in spec.body(PREFIX + name).geoms]

    def add_pair(first: str, second: str, friction: float) -> None:
        spec.add_pair(
            geomname1=first,
            geomname2=second,
            friction=[friction, friction, 0, 0, 0],
            solref=[physics.contact_time_s, 1],
            solimp=SOLIMP,
        )

    for entity in entities:
        for other, friction in entity.friction_with.items():
            for first, second in product(geoms(other), geoms(entity.name)):
                add_pair(first, second, friction)
    for entity in (each for each in entities if not each.fixed):
        hull = _add_hull(spec, entity)
        if on_table:
            pair_with_table(spec, [hull] if hull else geoms(entity.name), on_table)
        elif hull:
            friction = max(spec.geom(TABLE).friction[0], entity.friction or 0.0)
            add_pair(TABLE, hull, friction)


def harden_fits(spec: mujoco.MjSpec, entities: Sequence[Entity], physics: Physics) -> None:
    """A contact is as soft as its bodies are light, so a small peg would sink through its walls."""
    fitted = [each for each in entities if each.fit_m is not None]
    lightest_kg = min((each.mass_kg for each in fitted if not each.fixed), default=math.inf)
    for entity in fitted:
        soft = (entity.mass_kg or lightest_kg) / (physics.contact_time_s**2 * FIT_N_M)
        impedance = max(1 / (1 + soft), SOLIMP[1])
        for geom in spec.body(PREFIX + entity.name).geoms:
            geom.solimp = (_FIT_AT_TOUCH, impedance, _FIT_WIDTH_M, *SOLIMP[3:])


def _add_hull(spec: mujoco.MjSpec, entity: Entity) -> str | None:
    """A plane meets only the hull of a mesh's pieces, and that takes far fewer contacts."""
    solids, name = entity.shape.solids, f"{PREFIX}{entity.name}/hull"
    if len(spec.worldbody.geoms) > 1 or len(solids) < 2 or solids[0].kind != "convex":
        return None
    points_m = corners_m(entity.shape)
    spec.add_mesh(name=name, uservert=points_m[convex_hull(points_m).vertices].ravel())
    body = spec.body(PREFIX + entity.name)
    geom = body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, mass=0)
    geom.contype, geom.conaffinity, geom.rgba = 0, 0, [0, 0, 0, 0]
    spec.add_exclude(bodyname1=spec.worldbody.name, bodyname2=body.name)
    return name


def pair_with_table(spec: mujoco.MjSpec, geoms: Iterable[str], values: Values) -> None:
    """By one set of a contact calibration's parameters.

    Its other parameters describe the recorded box and its tracker, and do not carry over.
    """
    solimp = [values["solimp_at_touch"], values["solimp_at_width"], values["solimp_width_m"]]
    for geom in geoms:
        spec.add_pair(
            geomname1=TABLE,
            geomname2=geom,
            friction=[values["friction"], values["friction"], 0, 0, 0],
            solref=[values["solref_time_s"], values["solref_damping_ratio"]],
            solimp=[*solimp, 0.5, 2],
        )


def set_pairs_aside(model: mujoco.MjModel, geoms: Mask, aside: bool) -> None:
    """An explicit pair ignores `contype`, so its margin is what switches it off."""
    involved = geoms[model.pair_geom1] | geoms[model.pair_geom2]
    model.pair_margin[involved] = _NEVER_M if aside else 0


class Body:
    """An entity's part of a compiled model."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, entity: Entity) -> None:
        self.entity, self._body = entity, model.body(PREFIX + entity.name)
        self.id: int = self._body.id
        self.owns_geom: Mask = model.geom_bodyid == self.id
        hull = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, f"{self._body.name}/hull")
        self.hull: list[int] = [hull] * (hull >= 0)
        """The geom, if any, that touches nothing but the table."""
        self._joint = None if entity.fixed else data.joint(self._body.name)

    @property
    def pose(self) -> Pose:
        qpos: Any = (
            np.hstack([self._body.pos, self._body.quat])
            if self._joint is None
            else self._joint.qpos
        )
        if not np.isfinite(qpos).all():
            return IDENTITY  # The world is unhealthy, and says so.
        return Pose.from_wxyz(qpos[:3], qpos[3:])

    def place(self, pose: Pose) -> None:
        """At rest. For resynchronizing a twin, or checking a path in its copy."""
        if self._joint is None:
            self._body.pos, self._body.quat = pose.position_m, pose.quat_wxyz
        else:
            self._joint.qpos, self._joint.qvel = [*pose.position_m, *pose.quat_wxyz], 0
