"""Assembles a cell: robot, table, fixtures, rope and item, under one set of solver settings."""

import copy
from collections.abc import Sequence
from typing import Self

import mujoco
import numpy as np

from hardware_profiles.schema import Cell, Profile
from sim_bridge.world.anchor import add_anchor
from sim_bridge.world.fixtures import add_clip, add_eyelet
from sim_bridge.world.item import ItemBody, add_item
from sim_bridge.world.robot import Robot, robot_spec
from sim_bridge.world.rope import Rope, RopeMaterial, add_rope
from twinloop_types.geometry import Array, Pose
from twinloop_types.layout import Item

TIMESTEP_S = 0.002
_TABLE_BORDER_M = 0.45
_WRIST_SENSORS = {
    "wrist_force": mujoco.mjtSensor.mjSENS_FORCE,
    "wrist_torque": mujoco.mjtSensor.mjSENS_TORQUE,
}


def set_physics(spec: mujoco.MjSpec) -> None:
    option = spec.option
    option.timestep = TIMESTEP_S
    # Under the other integrators a stiff, light chain is slower and jitters.
    option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    option.solver = mujoco.mjtSolver.mjSOL_NEWTON
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    option.jacobian = mujoco.mjtJacobian.mjJAC_DENSE  # A chain's matrices are full anyway.
    option.noslip_iterations = 3
    option.enableflags |= mujoco.mjtEnableBit.mjENBL_PRIMALNOSLIP
    # A silent reset would hide a failure, and in the twin its pose would become a command.
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    for geom in spec.geoms:
        if geom.priority < 2:  # The pads bring their own, firmer, contact.
            geom.solref = [0.005, 1]
            geom.solimp = [0.95, 0.99, 0.001, 0.5, 2]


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
    ) -> None:
        """With the eyelet comes its bore's radius, with the anchor its stiffness, and with the
        item its mass."""
        spec = robot_spec(profile)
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
        set_physics(spec)
        for name, kind in _WRIST_SENSORS.items() if profile.maybe_wrist else ():
            site = profile.wrist.site
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
        self._profile, self._has_rope, self._has_item = profile, bool(rope), bool(item)
        self._bind(spec.compile())
        self.set_pad_friction(pad_friction)

    def _bind(self, model: mujoco.MjModel) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        self.robot = Robot(self._profile, model, self.data)
        self.maybe_rope = Rope(model, self.data) if self._has_rope else None
        self.item = ItemBody(model, self.data) if self._has_item else None

    def copy(self, timestep_s: float) -> Self:
        """With the same parameters and state, and a time step of its own."""
        other = copy.copy(self)
        other._bind(copy.copy(self.model))
        mujoco.mj_copyData(other.data, other.model, self.data)
        other.model.opt.timestep = timestep_s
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

    def step(self) -> None:
        mujoco.mj_step(self.model, self.data)

    @property
    def healthy(self) -> bool:
        """False for good after a bad number or a full buffer."""
        return not self.data.warning.number.any() and bool(np.isfinite(self.data.qpos).all())

    def geoms_on_rope(self) -> tuple[np.ndarray, np.ndarray]:
        """For each contact with the rope: the other geom, and the rope's segment."""
        pairs, rope = self.data.contact.geom, self.rope.geoms
        is_rope = (pairs >= rope.start) & (pairs < rope.stop)
        one_sided = is_rope.sum(axis=1) == 1
        pairs, is_rope = pairs[one_sided], is_rope[one_sided]
        return pairs[~is_rope], pairs[is_rope] - rope.start

    def geoms_on_item(self) -> np.ndarray:
        pairs = self.data.contact.geom
        if self.item is None:
            return np.empty(0, int)
        is_item = self.item.owns_geom[pairs]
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
