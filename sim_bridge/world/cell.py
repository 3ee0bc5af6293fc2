"""Assembles a cell: robot, table, eyelet and rope, under one set of solver settings."""

from itertools import pairwise

import mujoco
import numpy as np

from hardware_profiles.schema import Cell, Profile
from sim_bridge.world.markers import add_marker
from sim_bridge.world.robot import Robot, robot_spec
from sim_bridge.world.rope import Rope, RopeMaterial, add_rope
from twinloop_types.geometry import Pose

TIMESTEP_S = 0.002
_RING_SIDES = 16
_TABLE_BORDER_M = 0.45
_STEEL_RGBA = [0.33, 0.42, 0.5, 1]
_STEEL_FRICTION = 0.3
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


def add_eyelet(spec: mujoco.MjSpec, cell: Cell, pose: Pose, bore_radius_m: float) -> None:
    """The ring's sides touch the bore's circle from outside."""
    wire_m = cell.eyelet.wire_radius_m
    corner_m = (bore_radius_m + wire_m) / np.cos(np.pi / _RING_SIDES)
    angles_rad = np.linspace(0, 2 * np.pi, _RING_SIDES + 1)
    corners_m = [(0, corner_m * np.sin(a), -corner_m * np.cos(a)) for a in angles_rad]
    post_m = (corners_m[0], (0, 0, cell.table_height_m - pose.position_m[2]))
    body = spec.worldbody.add_body(name="eyelet", pos=pose.position_m, quat=pose.quat_wxyz)
    for start_m, end_m in [*pairwise(corners_m), post_m]:
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            size=[wire_m, 0, 0],
            fromto=[*start_m, *end_m],
            rgba=_STEEL_RGBA,
            friction=[_STEEL_FRICTION, 0, 0],
            priority=1,
        )
    for marker in cell.eyelet.markers or ():
        # An eyelet that stands lower than declared must not take its markers under the table.
        sunk_m = max(cell.table_height_m - pose.apply(marker.pose.position_m)[2], 0.0)
        add_marker(body, marker, marker.pose.shifted(np.array([0, 0, sunk_m])))


class World:
    def __init__(
        self,
        profile: Profile,
        *,
        eyelet: tuple[Pose, float] | None,
        rope: RopeMaterial,
        pad_friction: float,
        table_friction: float,
    ) -> None:
        """`eyelet` is its pose and the radius of its bore."""
        spec = robot_spec(profile)
        add_table(spec, profile.cell, table_friction)
        add_obstacles(spec, profile.cell)
        if eyelet:
            add_eyelet(spec, profile.cell, *eyelet)
        add_rope(spec, rope, profile.cell.rope.rgb)
        set_physics(spec)
        for name, kind in _WRIST_SENSORS.items() if profile.maybe_wrist else ():
            site = profile.wrist.site
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.robot = Robot(profile, self.model, self.data)
        self.rope = Rope(self.model, self.data)
        self.set_pad_friction(pad_friction)

    def set_pad_friction(self, friction: float) -> None:
        self.model.geom_friction[self.robot.pads, 0] = friction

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
