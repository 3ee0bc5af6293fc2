"""Assembles a cell: robot, table, fixtures, rope and item, under one set of solver settings."""

import copy
from collections.abc import Sequence
from typing import Self

import mujoco
import numpy as np

from hardware_profiles.calibration.document import Values
from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.physics import Physics
from sim_bridge.world.anchor import add_anchor
from sim_bridge.world.fixtures import add_clip, add_eyelet
from sim_bridge.world.health import log_warnings, overflow_as_warning, trouble
from sim_bridge.world.item import (
    SOLIMP,
    STRUCK,
    ItemBody,
    add_item,
    calibrate_item_contact,
    pair_items,
    set_pairs_aside,
)
from sim_bridge.world.robot import Robot, robot_spec
from sim_bridge.world.rope import Rope, RopeMaterial, add_rope
from twinloop_types.geometry import Array, Pose
from twinloop_types.layout import Item

TIMESTEP_S = 0.002
"""Of `World.step`. The profile may divide it into several of the solver's."""
_DEFAULT_PHYSICS = Physics()
_CONES = {"elliptic": mujoco.mjtCone.mjCONE_ELLIPTIC, "pyramidal": mujoco.mjtCone.mjCONE_PYRAMIDAL}
_TABLE_BORDER_M = 0.45
_WRIST_SENSORS = {
    "wrist_force": mujoco.mjtSensor.mjSENS_FORCE,
    "wrist_torque": mujoco.mjtSensor.mjSENS_TORQUE,
}


def cell_spec(profile: Profile) -> mujoco.MjSpec:
    """The robot, ready for the rest of the cell to be added.

    A converted model sets a least mass and inertia for its empty links. Those are written into the
    links, or they would make a rope's light segments several times too heavy as well.
    """
    spec = robot_spec(profile)
    compiler = spec.compiler
    if compiler.boundmass or compiler.boundinertia:
        model = spec.copy().compile()
        for index, body in enumerate(spec.bodies[1:], 1):
            bounded = model.body(index)
            body.explicitinertial, body.fullinertia = True, [np.nan] * 6
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            body.mass, body.inertia = bounded.mass[0], bounded.inertia
            body.ipos, body.iquat = bounded.ipos, bounded.iquat
        compiler.boundmass = compiler.boundinertia = 0
    return spec


def set_physics(spec: mujoco.MjSpec, physics: Physics = _DEFAULT_PHYSICS) -> None:
    log_warnings()
    if physics.memory_mb:
        spec.memory = round(physics.memory_mb * 2**20)
    option = spec.option
    option.timestep = TIMESTEP_S / physics.substeps
    # Under the other integrators a stiff, light chain is slower and jitters.
    option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    option.solver = mujoco.mjtSolver.mjSOL_NEWTON
    option.cone = _CONES[physics.cone]
    option.impratio = physics.impratio
    option.jacobian = mujoco.mjtJacobian.mjJAC_DENSE  # A chain's matrices are full anyway.
    option.noslip_iterations = physics.noslip_iterations
    option.enableflags |= mujoco.mjtEnableBit.mjENBL_PRIMALNOSLIP
    # A silent reset would hide a failure, and in the twin its pose would become a command.
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    for geom in spec.geoms:
        if geom.priority < 2:  # The pads bring their own, firmer, contact.
            geom.solref = [physics.contact_time_s, 1]
            geom.solimp = SOLIMP


def add_table(spec: mujoco.MjSpec, cell: Cell, friction: float) -> None:
    """An endless plane for contact; its size only bounds what a camera sees."""
    half_sizes_m = [np.ptp(span) / 2 + _TABLE_BORDER_M for span in (cell.work_x_m, cell.work_y_m)]
    spec.worldbody.add_geom(
        name="table",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=[np.mean(cell.work_x_m), np.mean(cell.work_y_m), cell.table_height_m],
        size=[*half_sizes_m, 0.1],
        rgba=[0.8, 0.8, 0.77, 1],
        friction=[friction, 0, 0],
        priority=1,
    )


def add_obstacles(spec: mujoco.MjSpec, cell: Cell) -> None:
    for name, obstacle in cell.obstacles.items():
        spec.worldbody.add_geom(
            name=f"obstacle {name}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=obstacle.position_m,
            quat=obstacle.pose.quat_wxyz,
            size=np.divide(obstacle.size_m, 2),
            rgba=[0.55, 0.56, 0.6, 1],
        )


class World:
    def __init__(
        self,
        profile: Profile,
        *,
        eyelet: tuple[Pose, float] | None,
        rope: RopeMaterial | None,
        pad_friction: float,
        table_friction: float,
        clips: Sequence[Pose] = (),
        anchor: tuple[Array, float] | None = None,
        item: tuple[Item, float] | None = None,
        item_contact: Values | None = None,
        struck: tuple[Item, float, float] | None = None,
    ) -> None:
        """With the eyelet comes its bore's radius, with the anchor its stiffness, with the item
        its mass, and with the struck item its mass and its friction with the first."""
        spec = cell_spec(profile)
        add_table(spec, profile.cell, table_friction)
        add_obstacles(spec, profile.cell)
        if eyelet:
            add_eyelet(spec, profile.cell, *eyelet)
        for number, pose in enumerate(clips, 1):
            add_clip(spec, profile.cell, number, pose)
        if item:
            add_item(spec, *item)
        if rope:
            add_rope(spec, rope, profile.cell.rope.rgb)
        if rope and anchor:
            add_anchor(spec, rope, *anchor)
        if struck:
            add_item(spec, *struck[:2], STRUCK)
            pair_items(spec, struck[2], profile.physics)
        if item and item_contact:
            calibrate_item_contact(spec, item_contact)
        set_physics(spec, profile.physics)
        for name, kind in _WRIST_SENSORS.items() if profile.maybe_wrist else ():
            site = profile.wrist.site
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
        self._profile, self._has_rope, self._has_item = profile, bool(rope), bool(item)
        self._has_struck = bool(struck)
        self._bind(spec.compile(), TIMESTEP_S)
        self.set_pad_friction(pad_friction)

    def _bind(self, model: mujoco.MjModel, timestep_s: float) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        model.opt.timestep = TIMESTEP_S  # The robot is driven once a step, not once a substep.
        self.robot = Robot(self._profile, model, self.data)
        model.opt.timestep = timestep_s / self._profile.physics.substeps
        self.maybe_rope = Rope(model, self.data) if self._has_rope else None
        self.item = ItemBody(model, self.data) if self._has_item else None
        self.struck = ItemBody(model, self.data, STRUCK) if self._has_struck else None

    def copy(self, timestep_s: float) -> Self:
        """With the same parameters and state, and a time step of its own, divided alike."""
        other = copy.copy(self)
        other._bind(copy.copy(self.model), timestep_s)
        mujoco.mj_copyData(other.data, other.model, self.data)
        return other

    @property
    def rope(self) -> Rope:
        if self.maybe_rope is None:
            raise LookupError("this world has no rope")
        return self.maybe_rope

    def set_pad_friction(self, friction: float) -> None:
        self.model.geom_friction[self.robot.pads, 0] = friction

    def set_aside(self, bodies: slice, aside: bool) -> None:
        """What is set aside touches nothing and has no weight, so it costs little."""
        model = self.model
        geoms = (model.geom_bodyid >= bodies.start) & (model.geom_bodyid < bodies.stop)
        model.geom_contype[geoms] = model.geom_conaffinity[geoms] = not aside
        model.body_contype[bodies] = model.body_conaffinity[bodies] = not aside
        model.body_gravcomp[bodies] = aside
        set_pairs_aside(model, geoms, aside)

    def step(self) -> None:
        with overflow_as_warning(self.data):
            mujoco.mj_step(self.model, self.data, self._profile.physics.substeps)

    @property
    def healthy(self) -> bool:
        """False for good after a bad number or a full buffer."""
        return trouble(self.data) is None

    def geoms_on_rope(self) -> tuple[np.ndarray, np.ndarray]:
        """For each contact with the rope: the other geom, and the rope's segment."""
        pairs, rope = self.data.contact.geom, self.rope.geoms
        is_rope = (pairs >= rope.start) & (pairs < rope.stop)
        one_sided = is_rope.sum(axis=1) == 1
        pairs, is_rope = pairs[one_sided], is_rope[one_sided]
        return pairs[~is_rope], pairs[is_rope] - rope.start

    def geoms_on_item(self) -> np.ndarray:
        return self.geoms_on(self.item)

    def geoms_on(self, item: ItemBody | None) -> np.ndarray:
        pairs = self.data.contact.geom
        if item is None:
            return np.empty(0, int)
        is_item = item.owns_geom[pairs]
        return pairs[is_item[:, ::-1] & ~is_item]

    def pinches(self) -> bool:
        """Whether both pads touch the rope, or the item."""
        touching = self.geoms_on_item().tolist()
        if self.maybe_rope:
            touching += self.geoms_on_rope()[0].tolist()
        return bool(self.robot.pads) and set(self.robot.pads) <= set(touching)

    def rope_tension_n(self) -> float:
        """The greatest pull along the rope, outside the stretch that the pads squeeze."""
        rope = self.rope
        # cfrc_int is the parent's force on each segment. Only a force sensor keeps it up to date.
        if mujoco.mjtSensor.mjSENS_FORCE.value not in self.model.sensor_type:
            mujoco.mj_rnePostConstraint(self.model, self.data)
        tensions_n = -np.einsum("ij,ij->i", self.data.cfrc_int[rope.bodies, 3:], rope.directions())
        others, segments = self.geoms_on_rope()
        squeezed = segments[self.robot.owns_geom[others]]
        if len(squeezed):
            tensions_n[squeezed.min() + 1 : squeezed.max() + 1] = 0
        return float(tensions_n.max())
