"""The other engine: Newton's rod, by vertex block descent, on the CPU. Only comparisons use it."""

from dataclasses import dataclass
from typing import Any

import newton
import numpy as np
import warp as wp
from scipy.spatial.transform import Rotation

from sim_bridge.rods.experiment import PAD_HALVES_M, PAD_KG, WRIST_N_M, Experiment, Motion
from sim_bridge.world.calibrated_rope import with_twist
from sim_bridge.world.rope import RopeMaterial, frames_along
from sim_bridge.world.steppers import UnsoundError
from twinloop_types.geometry import Array

wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)  # The rest is on standard output.

_Z_ALONG = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
"""Newton's segments lie along their z, and ours along x."""
_CONTACT_N_M, _DAHL_SHARE = 1e5, 0.05


@dataclass(frozen=True)
class Vbd:
    substeps: int = 16
    iterations: int = 5
    """For a given cost, short steps come nearer the gates' answers than more iterations do."""
    contacts_each: int = 64
    """For a body. Newton leaves out any more, and only prints that it has."""

    def __call__(self, experiment: Experiment, timestep_s: float) -> Motion:
        with wp.ScopedDevice("cpu"):
            return _Run(self, experiment, timestep_s).motion()


class _Run:
    def __init__(self, settings: Vbd, experiment: Experiment, timestep_s: float) -> None:
        self._settings, self._experiment, self._timestep_s = settings, experiment, timestep_s
        self._count, builder = experiment.rope.segments, newton.ModelBuilder()
        newton.solvers.SolverVBD.register_custom_attributes(builder)
        _add_rope(builder, experiment)
        self._clamps = _add_clamps(builder, experiment)
        self._pads = _add_pads(builder, experiment)
        builder.color()
        self._model = model = builder.finalize()
        model.set_gravity(tuple(experiment.gravity_m_s2))
        if kept_rad := experiment.rope.friction_rad_m * experiment.rope.segment_m:
            rods = slice(1, self._count)  # The first joint is the root's.
            model.vbd.dahl_eps_max.numpy()[rods] = kept_rad
            model.vbd.dahl_tau.numpy()[rods] = _DAHL_SHARE * kept_rad
        touches = bool(experiment.self_friction or experiment.pinch)
        self._pipeline = newton.CollisionPipeline(model, contact_matching="sticky")
        self._contacts = self._pipeline.contacts() if touches else None
        self._solver = newton.solvers.SolverVBD(
            model,
            iterations=settings.iterations,
            rigid_body_contact_buffer_size=settings.contacts_each,
            rigid_contact_history=touches,
        )
        self._state, self._next, self._control = model.state(), model.state(), model.control()
        self._pushes = wp.zeros_like(self._state.body_f)

    def motion(self) -> Motion:
        experiment, state, count = self._experiment, self._state, self._count
        poses, twists, pushes = state.body_q.numpy(), state.body_qd.numpy(), self._pushes.numpy()
        if (ends_m_s := experiment.velocities_m_s) is not None:
            along = _rotations(poses[:count])[:, :, 0]
            twists[:count, :3] = (ends_m_s[1:] + ends_m_s[:-1]) / 2
            twists[:count, 3:] = (
                np.cross(along, np.diff(ends_m_s, axis=0)) / experiment.rope.segment_m
            )
        with wp.ScopedCapture() as capture:
            self._step()
        targets = [_poses(each.places_m, each.rotations) for each in experiment.clamps]
        seen = []
        for frame, wrench in enumerate(experiment.loads):
            for body, target in zip(self._clamps, targets, strict=True):
                poses[body] = target[frame]
            for _ in range(round(experiment.frame_s / self._timestep_s)):
                pushes[:count] = _drag(experiment.rope, twists[:count, :3])
                pushes[count - 1] += wrench
                wp.capture_launch(capture.graph)
                self._check_contacts()
            if not np.abs(poses).max() < 1e6:
                raise UnsoundError("the simulation diverged")
            centres_m = poses[:count, :3].astype(float)
            seen.append(
                (centres_m, _rotations(poses[:count]), WRIST_N_M * poses[self._pads, 0].sum())
            )
            if experiment.has_ended(centres_m):
                break
        return Motion(*map(np.array, zip(*seen, strict=True)))

    def _step(self) -> None:
        if self._contacts:
            self._pipeline.collide(self._state, self._contacts)
        for _ in range(self._settings.substeps):
            wp.copy(self._state.body_f, self._pushes)
            step_s = self._timestep_s / self._settings.substeps
            self._solver.step(self._state, self._next, self._control, self._contacts, step_s)
            self._state.assign(self._next)

    def _check_contacts(self) -> None:
        if (contacts := self._contacts) and (
            self._solver.body_body_contact_overflow_max.numpy()[0] > self._settings.contacts_each
            or contacts.rigid_contact_count.numpy()[0] > contacts.rigid_contact_max
        ):
            raise UnsoundError("the contact buffer was full")


def _poses(places_m: Array, rotations: Array) -> Array:
    return np.hstack([places_m, Rotation.from_matrix(rotations @ _Z_ALONG).as_quat()])


def _rotations(poses: Array) -> Array:
    return np.asarray(Rotation.from_quat(poses[:, 3:]).as_matrix() @ _Z_ALONG.T)


def _drag(rope: RopeMaterial, velocities_m_s: Array) -> Array:
    """Newton has no air."""
    wrenches = np.zeros((rope.segments, 6))
    if rope.drag_1_m:
        speeds_m_s = np.linalg.norm(velocities_m_s, axis=1, keepdims=True)
        wrenches[:, :3] = (
            -rope.drag_1_m * rope.mass_kg / rope.segments * speeds_m_s * velocities_m_s
        )
    return wrenches


def _unloaded(experiment: Experiment) -> tuple[Array, Array]:
    """The segments' ends and rotations."""
    rope = experiment.rope
    sets = np.array([rope.set_curve_rad_m, 0, rope.set_twist_rad_m]) * rope.segment_m
    turns_rad = np.tile(sets, (rope.segments - 1, 1))
    if experiment.set_rad is not None:
        turns_rad[:, :2] = experiment.set_rad
    rotations = [np.eye(3)]
    for turn in Rotation.from_euler("ZYX", turns_rad).as_matrix():
        rotations.append(rotations[-1] @ turn)
    edges_m = rope.segment_m * np.array(rotations)[:, :, 0]
    return np.cumsum([np.zeros(3), *edges_m], axis=0), np.array(rotations)


def _touch(builder: Any, experiment: Experiment) -> Any:
    shape = builder.default_shape_cfg.copy()
    shape.mu = experiment.pinch.friction if experiment.pinch else experiment.self_friction or 0
    shape.ke, shape.kd, shape.gap = _CONTACT_N_M, 0, experiment.rope.diameter_m / 4
    shape.mu_torsional = shape.mu_rolling = 0
    return shape


def _add_rope(builder: Any, experiment: Experiment) -> None:
    rope, (rest_m, rest) = with_twist(experiment.rope), _unloaded(experiment)
    start_m, springs = experiment.start_m, {}
    solid_n = rope.modulus_pa * np.pi * rope.diameter_m**2 / 4  # Any firmer would converge worse.
    for mode, rigidity in (
        ("stretch", rope.axial_stiffness_n or solid_n),
        ("shear", solid_n / 3),
        ("bend", rope.bending_stiffness_nm2),
        ("twist", rope.twist_stiffness_nm2 or 0.0),
    ):
        springs[f"{mode}_stiffness"] = rigidity / rope.segment_m
        if mode in ("bend", "twist") or (mode == "stretch" and rope.axial_stiffness_n):
            springs[f"{mode}_damping"] = rope.damping_s * rigidity / rope.segment_m
    rod = newton.Rod(
        start_m,
        quaternions=_poses(start_m[1:], frames_along(start_m)[0])[:, 3:],
        rest_points=rest_m,
        rest_quaternions=_poses(rest_m[1:], rest)[:, 3:],
        radius=rope.diameter_m / 2,
    )
    builder.add_rod(rod=rod, cfg=_touch(builder, experiment), total_mass=rope.mass_kg, **springs)
    for later in range(rope.segments):
        for earlier in rope.overlapped_by(later) if experiment.self_friction else range(later):
            builder.add_shape_collision_filter_pair(earlier, later)
    if experiment.fixed:
        builder.body_flags[0] = int(newton.BodyFlags.KINEMATIC)


def _add_clamps(builder: Any, experiment: Experiment) -> list[int]:
    bodies = []
    for clamp in experiment.clamps:
        start = _poses(clamp.places_m[:1], clamp.rotations[:1])[0]
        bodies.append(builder.add_body(xform=wp.transform(*start), is_kinematic=True))
        builder.add_joint_rod(
            bodies[-1],
            clamp.segment,
            rest_rotation=wp.quat_identity(),
            stretch_stiffness=clamp.stiffness_n_m,
            bend_stiffness=clamp.stiffness_nm_rad,
        )
    return bodies


def _add_pads(builder: Any, experiment: Experiment) -> list[int]:
    if not (pinch := experiment.pinch):
        return []
    bodies, shape, axis = [], _touch(builder, experiment), builder.JointDofConfig
    shape.density = PAD_KG / float(np.prod(2 * PAD_HALVES_M))
    for side in (-1, 1):
        out_m = side * (experiment.rope.diameter_m / 2 + PAD_HALVES_M[1])
        start = wp.transform((0, out_m, 0), wp.quat_identity())
        bodies.append(builder.add_link(xform=start))
        sizes = dict(zip(("hx", "hy", "hz"), PAD_HALVES_M.tolist(), strict=True))
        builder.add_shape_box(bodies[-1], cfg=shape, **sizes)
        slides = [
            axis(axis=(1, 0, 0), target_ke=WRIST_N_M, target_kd=40),
            axis(axis=(0, -side, 0), target_q=1, target_ke=pinch.force_n, target_kd=40),
        ]
        joint = builder.add_joint_d6(-1, bodies[-1], linear_axes=slides, parent_xform=start)
        builder.add_articulation([joint])
    return bodies
