"""Assembles a cell: robot, table, entities and rope, under one set of solver settings."""

import copy
from collections.abc import Iterable
from typing import Self

import mujoco
import numpy as np

from hardware_profiles.bodies import add_entity
from hardware_profiles.calibration.document import Values
from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.physics import Physics
from sim_bridge.world.anchor import Tie, add_anchor
from sim_bridge.world.appearance import PLAIN
from sim_bridge.world.bodies import SOLIMP, Body, add_pairs, harden_fits, set_pairs_aside
from sim_bridge.world.convex_boxes import add_spare_cubes
from sim_bridge.world.health import log_warnings, overflow_as_warning, trouble
from sim_bridge.world.robot import Robot, robot_spec
from sim_bridge.world.rope import Rope, RopeMaterial, add_rope
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Pose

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
        if 0 <= geom.priority < 2:  # The pads and the rope bring their own.
            geom.solref = [physics.contact_time_s, 1]
            geom.solimp = SOLIMP


def add_table(spec: mujoco.MjSpec, cell: Cell, friction: float, moved: Pose = IDENTITY) -> None:
    """An endless plane for contact; its size only bounds what a camera sees."""
    half_sizes_m = [np.ptp(span) / 2 + _TABLE_BORDER_M for span in (cell.work_x_m, cell.work_y_m)]
    spec.worldbody.add_geom(
        name="table",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=moved.apply(cell.middle_m),
        quat=moved.quat_wxyz,
        size=[*half_sizes_m, 0.1],
        rgba=[0.8, 0.8, 0.77, 1],
        friction=[friction, 0, 0],
        priority=1,
    )
    # It is the robot that is out of level: with no rolling friction, round things would roll away.
    spec.option.gravity = moved.rotation @ spec.option.gravity


class World:
    def __init__(
        self,
        profile: Profile,
        entities: Iterable[Entity] = (),
        *,
        rope: RopeMaterial | None = None,
        tie: Tie | None = None,
        pad_friction: float,
        table_friction: float,
        table_contact: Values | None = None,
        table_moved: Pose = IDENTITY,
        robot: mujoco.MjSpec | None = None,
    ) -> None:
        """`robot` is for one that is not quite the profile's `cell_spec`."""
        self._profile, self._has_rope = profile, bool(rope)
        self.appearance = PLAIN
        self._entities = [each for each in entities if each.shape.solids]
        spec = robot or cell_spec(profile)
        add_table(spec, profile.cell, table_friction, table_moved)
        # The bodies' order decides round-off, and so whether a recorded trial replays bit for bit.
        later = [each for each in self._entities if not each.fixed][1:]
        for entity in (each for each in self._entities if each not in later):
            under_m = (entity.pose or IDENTITY).position_m * [1, 1, 0]
            under_m[2] = profile.cell.table_height_m
            add_entity(spec, entity, table_moved.apply(under_m)[2])
        if rope:
            add_rope(spec, rope, profile.cell.rope.rgb)
        if rope and tie:
            add_anchor(spec, rope, *tie)
        for entity in later:
            add_entity(spec, entity)
        add_pairs(spec, self._entities, profile.physics, table_contact)
        add_spare_cubes(spec)
        set_physics(spec, profile.physics)
        harden_fits(spec, self._entities, profile.physics)
        for name, kind in _WRIST_SENSORS.items() if profile.maybe_wrist else ():
            site = profile.wrist.site
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
        self._bind(spec.compile(), TIMESTEP_S)
        self.set_pad_friction(pad_friction)

    def _bind(self, model: mujoco.MjModel, timestep_s: float) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        model.opt.timestep = TIMESTEP_S  # The robot is driven once a step, not once a substep.
        self.robot = Robot(self._profile, model, self.data)
        model.opt.timestep = timestep_s / self._profile.physics.substeps
        self.maybe_rope = Rope(model, self.data) if self._has_rope else None
        if self.maybe_rope:
            self.rope.steady(self._profile.cell.rope.max_tension_n)
        self.bodies = {each.name: Body(model, self.data, each) for each in self._entities}
        self.loose = [body for body in self.bodies.values() if not body.entity.fixed]
        self.is_loose = np.isin(model.geom_bodyid, [body.id for body in self.loose])
        """Of each geom: whether it is a loose entity's."""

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
        solid = geoms.copy()
        solid[[geom for body in self.loose for geom in body.hull]] = False
        model.geom_contype[solid] = model.geom_conaffinity[solid] = not aside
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

    def geoms_on(self, body: Body) -> np.ndarray:
        """For each of its contacts, the other geom."""
        pairs = self.data.contact.geom
        is_own = body.owns_geom[pairs]
        return pairs[is_own[:, ::-1] & ~is_own]

    def held(self) -> list[Body]:
        """The loose entities that both pads touch."""
        if not self.loose:
            return []
        pairs, bodies = self.data.contact.geom, self.model.geom_bodyid
        touched = [set(bodies[pairs[:, ::-1][pairs == pad]].tolist()) for pad in self.robot.pads]
        both = set.intersection(*touched) if touched else set()
        return [body for body in self.loose if body.id in both]

    def pinches_rope(self) -> bool:
        pads = self.robot.pads
        return bool(pads and self.maybe_rope and set(pads) <= set(self.geoms_on_rope()[0].tolist()))

    def pinches(self) -> bool:
        """Whether both pads touch the rope, or one entity."""
        return self.pinches_rope() or bool(self.held())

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
