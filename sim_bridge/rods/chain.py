"""The engine that the twin and the plant use: MuJoCo's chain of capsules."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.schema.physics import Physics
from sim_bridge.rods.experiment import PAD_HALVES_M, PAD_KG, WRIST_N_M, Experiment, Motion
from sim_bridge.world.cell import set_physics
from sim_bridge.world.health import unlogged
from sim_bridge.world.rope import Rope, add_rope
from sim_bridge.world.steppers import Backend, native
from twinloop_types.geometry import Array

_SLIDE = mujoco.mjtJoint.mjJNT_SLIDE
_CELL_INERTIA = 0.1
"""The solver's tolerance goes by this, so it is about what an arm gives a cell."""
_SMOOTHING_M = 0.02
"""A lever, which keeps noise in the start's velocities from spinning the segments."""


@dataclass(frozen=True)
class Chain:
    physics: Physics = Physics()  # noqa: RUF009
    backend: Backend = native

    @unlogged()
    def __call__(self, experiment: Experiment, timestep_s: float) -> Motion:
        model = self._model(experiment, timestep_s)
        data = mujoco.MjData(model)
        rope = _laid(model, data, experiment)
        model.site_sameframe[:] = mujoco.mjtSameFrame.mjSAMEFRAME_NONE  # The clamps move.
        model.stat.meaninertia = _CELL_INERTIA
        step, count = self.backend(model, data), round(experiment.frame_s / timestep_s)
        clamps = [
            (model.site(f"clamp_{index}"), each.places_m, _wxyz(each.rotations))
            for index, each in enumerate(experiment.clamps)
        ]
        along = [model.joint(f"along_{side}").qposadr[0] for side in (-1, 1) if experiment.pinch]
        seen = []
        for frame, wrench in enumerate(experiment.loads):
            for site, places_m, turns in clamps:
                site.pos, site.quat = places_m[frame], turns[frame]
            data.xfrc_applied[rope.bodies.stop - 1] = wrench
            step(count)
            mujoco.mj_kinematics(model, data)
            rotations, centres_m = data.xmat[rope.bodies].reshape(-1, 3, 3).copy(), rope.centres_m()
            seen.append((centres_m, rotations, WRIST_N_M * sum(data.qpos[e] for e in along)))
            if experiment.has_ended(centres_m):
                break
        return Motion(*map(np.array, zip(*seen, strict=True)))

    def _model(self, experiment: Experiment, timestep_s: float) -> mujoco.MjModel:
        spec = mujoco.MjSpec()
        add_rope(spec, experiment.rope, (0, 0, 0))
        for geom in spec.geoms:
            geom.friction[0] = experiment.self_friction or 0
            geom.conaffinity = experiment.self_friction is not None
        _add_clamps(spec, experiment)
        _add_pads(spec, experiment)
        set_physics(spec, self.physics)
        spec.option.timestep, spec.option.gravity = timestep_s, experiment.gravity_m_s2
        if experiment.fixed:  # Far heavier than any load can move, and weightless.
            spec.joints[0].armature, spec.joints[0].damping[0] = 1e4, 1e9
        return spec.compile()


def _wxyz(rotations: Array) -> Array:
    return np.asarray(Rotation.from_matrix(rotations).as_quat(scalar_first=True))


def _add_clamps(spec: mujoco.MjSpec, experiment: Experiment) -> None:
    for index, clamp in enumerate(experiment.clamps):
        target = spec.worldbody.add_site(name=f"clamp_{index}")
        held = spec.body(f"rope_{clamp.segment}").add_site(name=f"held_{index}")
        stiffnesses = np.repeat([clamp.stiffness_n_m, clamp.stiffness_nm_rad], 3)
        for gear, stiffness in zip(np.eye(6), stiffnesses, strict=True):
            if stiffness:
                spec.add_actuator(
                    trntype=mujoco.mjtTrn.mjTRN_SITE,
                    target=held.name,
                    refsite=target.name,
                    gear=gear,
                ).set_to_position(kp=stiffness, kv=0)


def _add_pads(spec: mujoco.MjSpec, experiment: Experiment) -> None:
    if not (pinch := experiment.pinch):
        return
    for side in (-1, 1):
        out_m = side * (experiment.rope.diameter_m / 2 + PAD_HALVES_M[1])
        pad = spec.worldbody.add_body(pos=[0, out_m, 0])
        pad.add_joint(
            name=f"along_{side}", type=_SLIDE, axis=[1, 0, 0], stiffness=WRIST_N_M, damping=40
        )
        # A spring so long that its force is constant.
        pad.add_joint(
            type=_SLIDE, axis=[0, -side, 0], stiffness=pinch.force_n, springref=1, damping=40
        )
        pad.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=PAD_HALVES_M,
            mass=PAD_KG,
            contype=0,
            priority=2,
            friction=[pinch.friction, 0, 0],
            solref=[0.004, 1],
            solimp=[0.99, 0.999, 0.001, 0.5, 2],
        )


def _laid(model: mujoco.MjModel, data: mujoco.MjData, experiment: Experiment) -> Rope:
    rope = Rope(model, data)
    rope.steady(max(experiment.tension_n, np.linalg.norm(experiment.loads[:, :3], axis=1).max()))
    rope.lay(experiment.start_m)
    if experiment.set_rad is not None:
        rope.take_set(experiment.set_rad)
    if (ends_m_s := experiment.velocities_m_s) is not None:
        levers = np.zeros((experiment.rope.segments, 3, model.nv))
        for body, rows in enumerate(levers, rope.bodies.start):
            mujoco.mj_jacBody(model, data, rows, None, body)
        rows, calm = levers.reshape(-1, model.nv), _SMOOTHING_M**2 * (np.arange(model.nv) > 2)
        wanted_m_s = (ends_m_s[1:] + ends_m_s[:-1]).ravel() / 2
        data.qvel = np.linalg.solve(rows.T @ rows + np.diag(calm), rows.T @ wanted_m_s)
    return rope
