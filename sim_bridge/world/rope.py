"""A rope as a chain of capsules. It bends, and twists or stretches if its material says so."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.schema.cell import SEGMENTS
from sim_bridge.world.health import overflow_as_warning
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, unit

DAMPING_S = 0.03
"""Joint damping over joint stiffness."""
_APART = 1.2
_HOLDS, _AT_ONCE = [0.9999, 0.9999, 0.001, 0.5, 2], [0.004, 1]
"""MuJoCo's constraints are as soft as their bodies are light, so the rope's own are its hardest."""
_FRICTION_HOLDS = 1e3
"""In place of a hinge's inverse inertia, by which its friction would creep."""
_HINGE, _SLIDE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE


@dataclass(frozen=True, kw_only=True)
class RopeMaterial:
    length_m: float
    diameter_m: float
    modulus_pa: float
    density_kg_m3: float
    damping_s: float = DAMPING_S
    twist_stiffness_nm2: float | None = None
    """GJ: torque over twist a metre. With it, each joint is a ball joint of three hinges."""
    axial_stiffness_n: float | None = None
    """EA: tension over strain. With it, each joint also slides, by that linear law."""
    set_curve_rad_m: float = 0.0
    set_twist_rad_m: float = 0.0
    """With the one above, the helix that it takes when unloaded, as if from a reel."""
    friction_rad_m: float = 0.0
    """Internal friction, as the bend or twist that it can hold against the rope's own spring."""
    drag_1_m: float = 0.0
    """The air's: its deceleration when it moves broadside, over the square of its speed."""
    segments: int = SEGMENTS
    stubbiest: float = 0.0
    """The greatest diameter over length that it may be resized to."""

    @property
    def segment_m(self) -> float:
        return self.length_m / self.segments

    def overlapped_by(self, segment: int) -> range:
        """Short, thick segments reach earlier ones beyond their neighbour."""
        reach = int(_APART * max(self.diameter_m / self.length_m, self.stubbiest) * self.segments)
        return range(max(segment - 1 - reach, 0), segment - 1)

    @property
    def mass_kg_m(self) -> float:
        return self.mass_kg / self.length_m

    @property
    def bending_stiffness_nm2(self) -> float:
        return self.modulus_pa * np.pi * self.diameter_m**4 / 64

    @property
    def mass_kg(self) -> float:
        return self.density_kg_m3 * np.pi * self.diameter_m**2 / 4 * self.length_m


def _joints(material: RopeMaterial) -> list[tuple[mujoco.mjtJoint, list[int], float]]:
    """What joins two segments: each kind, axis, and stiffness times length. Bending is first."""
    joints = [
        (_HINGE, [0, 0, 1], material.bending_stiffness_nm2),
        (_HINGE, [0, 1, 0], material.bending_stiffness_nm2),
        (_HINGE, [1, 0, 0], material.twist_stiffness_nm2),
        (_SLIDE, [1, 0, 0], material.axial_stiffness_n),
    ]
    return [(kind, axis, rigidity) for kind, axis, rigidity in joints if rigidity is not None]


def add_rope(spec: mujoco.MjSpec, material: RopeMaterial, rgb: tuple[int, int, int]) -> None:
    """Each segment's frame is at its centre, with x along the rope."""
    segments, segment_m = material.segments, material.segment_m
    sets = segment_m * np.array([material.set_curve_rad_m, 0, material.set_twist_rad_m, 0])
    sets = np.degrees(sets) if spec.compiler.degree else sets
    body = spec.worldbody.add_body(name="rope_0")
    body.add_joint(type=mujoco.mjtJoint.mjJNT_FREE, armature=0)
    for index in range(segments):
        if index:
            body = body.add_body(name=f"rope_{index}", pos=[segment_m, 0, 0])
            for (kind, axis, rigidity), rest in zip(_joints(material), sets, strict=False):
                stiffness = rigidity / segment_m
                body.add_joint(
                    type=kind,
                    pos=[-segment_m / 2, 0, 0],
                    axis=axis,
                    stiffness=stiffness,
                    springref=rest,
                    damping=material.damping_s * stiffness,
                    armature=0,
                    frictionloss=material.friction_rad_m * rigidity * (kind == _HINGE),
                    solimp_friction=_HOLDS,
                    solref_friction=_AT_ONCE,
                )
        body.add_geom(
            name=f"rope_{index}",
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            size=[material.diameter_m / 2, segment_m / 2, 0],
            quat=[1, 0, 1, 0],
            priority=-1,  # So its hardness and friction count only against itself.
            solimp=_HOLDS,
            solref=_AT_ONCE,
            mass=material.mass_kg / segments,
            rgba=[*(channel / 255 for channel in rgb), 1],
        )
        for other in material.overlapped_by(index):
            spec.add_exclude(bodyname1=f"rope_{other}", bodyname2=f"rope_{index}")
    if material.friction_rad_m:  # Its moments are far below what the solver would take for zero.
        spec.option.tolerance = 1e-12
    if material.drag_1_m:
        alone = mujoco.MjSpec()
        add_rope(alone, replace(material, length_m=segment_m, segments=1, drag_1_m=0), rgb)
        spec.option.density = _air_kg_m3(alone.compile().body(1), material)


def _air_kg_m3(segment: Any, material: RopeMaterial) -> float:
    """MuJoCo drags each body as a box of the same inertia. This density gives the rope's drag."""
    roll, _, pitch = np.sort(segment.inertia) * 1.5 / segment.mass[0]
    return float(material.drag_1_m * segment.mass[0] / (2 * np.sqrt(roll * (2 * pitch - roll))))


class Rope:
    """The rope's part of a compiled model."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data, self._tension_n = model, data, 0.0
        body, geom = model.body("rope_0"), model.geom("rope_0")
        joint = body.jntadr[0]
        qpos, dof = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
        self._segments = segments = int((model.body_rootid == body.id).sum())
        self._joints_each = int(model.body_jntnum[body.id + 1])
        joints = self._joints_each * (segments - 1)
        self.bodies = slice(body.id, body.id + segments)
        self.geoms = slice(geom.id, geom.id + segments)
        self._joints = slice(joint + 1, joint + 1 + joints)
        self._qpos = slice(qpos, qpos + 7 + joints)
        self._dofs = slice(dof, dof + 6 + joints)
        self._inner = slice(dof + 6, self._dofs.stop)

    @property
    def segment_m(self) -> float:
        return 2 * float(self._model.geom_size[self.geoms.start, 1])

    def centres_m(self) -> Array:
        return np.array(self._data.xpos[self.bodies])

    def directions(self) -> Array:
        return np.array(self._data.xmat[self.bodies, 0::3])

    def points_m(self) -> Array:
        """The ends of the segments, shape (segments + 1, 3). A stretch lengthens the edges."""
        centres_m, halves_m = self.centres_m(), self.directions() * self.segment_m / 2
        return np.vstack([centres_m - halves_m, centres_m[-1] + halves_m[-1]])

    def twists_rad(self) -> Array:
        """Of a rope that twists: each segment's from the one before, and the first's from level."""
        first = self._data.xmat[self.bodies.start].reshape(3, 3)
        rolled = _bend(np.eye(3), first[:, 0])[0].T @ first
        joints_rad = self._data.qpos[self._qpos][7:].reshape(-1, self._joints_each)
        return np.append(np.arctan2(rolled[2, 1], rolled[1, 1]), joints_rad[:, 2])

    def lay(self, points_m: Array, twists_rad: Array | None = None) -> None:
        """Put the rope, at rest and unstretched, along a curve. By default it is untwisted."""
        nodes_m = polyline.resample(points_m, self._segments + 1)
        first_rad, *others_rad = np.zeros(self._segments) if twists_rad is None else twists_rad
        directions = [unit(edge) for edge in np.diff(nodes_m, axis=0)]
        frame, _ = _bend(np.eye(3), directions[0], first_rad)
        root = Pose(nodes_m[0] + directions[0] * self.segment_m / 2, frame)
        qpos = [*root.position_m, *root.quat_wxyz]
        for direction, twist_rad in zip(directions[1:], others_rad, strict=True):
            frame, angles_rad = _bend(frame, direction, twist_rad)
            qpos.extend([*angles_rad, twist_rad, 0.0][: self._joints_each])
        self._data.qpos[self._qpos] = qpos
        self._data.qvel[self._dofs] = 0
        self._data.qacc_warmstart[self._dofs] = 0
        with overflow_as_warning(self._data):
            mujoco.mj_forward(self._model, self._data)

    def take_set(self, bends_rad: Array) -> None:
        """Each joint's yaw and pitch when it is unloaded."""
        self._model.qpos_spring[self._qpos][7:].reshape(-1, self._joints_each)[:, :2] = bends_rad

    def steady(self, tension_n: float) -> None:
        """Keep it from buzzing up to this tension, at the model's time step.

        A step takes no account of how tension straightens a rope, so a bend that would swing back
        within one grows. The hinges get just the inertia that slows such bends: often none.
        """
        self._tension_n, model = tension_n, self._model
        if ((wanted := self._armatures_kg_m2()) != model.dof_armature[self._inner]).any():
            model.dof_armature[self._inner] = wanted
            mujoco.mj_setConst(model, mujoco.MjData(model))
        model.dof_invweight0[self._inner] = _FRICTION_HOLDS

    def resize(self, material: RopeMaterial) -> None:
        """Change the rope in place, since compiling would stall the control loop.

        Collision bounds stay as compiled, so compile with the longest and thickest rope.
        """
        model, segment_m = self._model, material.length_m / self._segments
        kinds, _, rigidities = zip(*_joints(material), strict=True)
        if list(map(int, kinds)) != model.jnt_type[self._joints][: self._joints_each].tolist():
            raise ValueError("whether a rope twists or stretches is fixed when it is compiled")
        stiffness = np.tile(rigidities, self._segments - 1) / segment_m
        mass_ratio = material.mass_kg / model.body_mass[self.bodies].sum()
        model.geom_size[self.geoms, :2] = material.diameter_m / 2, segment_m / 2
        model.body_pos[self.bodies.start + 1 : self.bodies.stop, 0] = segment_m
        model.jnt_pos[self._joints, 0] = -segment_m / 2
        model.jnt_stiffness[self._joints] = stiffness
        model.dof_damping[self._inner] = material.damping_s * stiffness
        hinges = model.jnt_type[self._joints] == _HINGE
        model.dof_frictionloss[self._inner] = (
            material.friction_rad_m * stiffness * segment_m * hinges
        )
        model.body_mass[self.bodies] *= mass_ratio
        model.body_inertia[self.bodies] *= mass_ratio
        if material.drag_1_m:
            model.opt.density = _air_kg_m3(model.body(self.bodies.start), material)
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self.steady(self._tension_n)

    def _armatures_kg_m2(self) -> Array:
        model, tension_n, segment_m = self._model, self._tension_n, self.segment_m
        step_s, segment_kg = model.opt.timestep, model.body_mass[self.bodies.start]
        wave = step_s**4 * tension_n**2 / (16 * segment_kg)
        zigzag = step_s**2 * tension_n * segment_m / 8
        implicit = step_s * model.dof_damping[self._inner] / 2
        hinges = model.jnt_type[self._joints] == _HINGE
        return np.asarray(np.maximum(max(wave, zigzag) - implicit, 0) * hinges)


def frames_along(points_m: Array) -> tuple[Array, Array]:
    """Each segment's rotation as `lay` gives it, and each joint's yaw and pitch."""
    found: list[tuple[Array, tuple[float, float]]] = [(np.eye(3), (0.0, 0.0))]
    for edge_m in np.diff(points_m, axis=0):
        found.append(_bend(found[-1][0], unit(edge_m)))
    return np.array([frame for frame, _ in found[1:]]), np.array([bend for _, bend in found[2:]])


def _bend(frame: Array, direction: Array, roll: float = 0.0) -> tuple[Array, tuple[float, float]]:
    """The yaw and pitch that turn a frame's x onto a direction, and the frame that results."""
    x, y, z = frame.T @ direction
    yaw, pitch = float(np.arctan2(y, x)), float(-np.arcsin(np.clip(z, -1, 1)))
    return frame @ Pose.from_rpy((0, 0, 0), (roll, pitch, yaw)).rotation, (yaw, pitch)
