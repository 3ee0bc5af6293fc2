"""A rope as a chain of capsules. It bends, and twists or stretches if its material says so."""

from dataclasses import dataclass

import mujoco
import numpy as np

from sim_bridge.world.health import overflow_as_warning
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, unit

SEGMENTS = 25
DAMPING_S = 0.03
"""Joint damping over joint stiffness."""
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
    segments: int = SEGMENTS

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
    segments = material.segments
    segment_m = material.length_m / segments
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
                )
        body.add_geom(
            name=f"rope_{index}",
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            size=[material.diameter_m / 2, segment_m / 2, 0],
            quat=[1, 0, 1, 0],
            mass=material.mass_kg / segments,
            rgba=[*(channel / 255 for channel in rgb), 1],
        )


class Rope:
    """The rope's part of a compiled model."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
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
        model.dof_damping[self._dofs.start + 6 : self._dofs.stop] = material.damping_s * stiffness
        model.body_mass[self.bodies] *= mass_ratio
        model.body_inertia[self.bodies] *= mass_ratio
        mujoco.mj_setConst(model, mujoco.MjData(model))


def _bend(frame: Array, direction: Array, roll: float = 0.0) -> tuple[Array, tuple[float, float]]:
    """The yaw and pitch that turn a frame's x onto a direction, and the frame that results."""
    x, y, z = frame.T @ direction
    yaw, pitch = float(np.arctan2(y, x)), float(-np.arcsin(np.clip(z, -1, 1)))
    return frame @ Pose.from_rpy((0, 0, 0), (roll, pitch, yaw)).rotation, (yaw, pitch)
