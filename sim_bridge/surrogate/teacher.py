"""Plays scenes in the calibrated MuJoCo, on a batch back end."""

import mujoco
import numpy as np

from hardware_profiles.calibration.contact import ContactCalibration
from hardware_profiles.schema.physics import Physics
from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.interface import DivergedError
from sim_bridge.surrogate.motion import STEP_S
from sim_bridge.surrogate.scenes import Scene
from sim_bridge.surrogate.solids import Solid
from sim_bridge.world.cell import set_physics
from twinloop_types.geometry import Array

_CARRIAGE_RATIO = 1e5
"""Of its mass to the heaviest solid's, so that what it pushes does not slow it."""
_ARENA_BYTES = 2**21


def teach(calibration: ContactCalibration, scene: Scene, backend: str = "native") -> Array:
    """Shape (worlds, steps + 1, solids, 13). A world that diverges is NaN from then on."""
    model, (worlds, steps, _) = _model(calibration, scene), scene.drives_m_s2.shape
    driven = sum(solid.driven for solid in scene.solids)
    slides, free = model.nu, scene.starts[:, driven:]
    qpos, qvel = slice(1, 1 + model.nq), slice(1 + model.nq, 1 + model.nq + model.nv)
    batch = open_batch(backend, model, worlds)
    state, first = batch.states(), scene.starts[:, 0]
    state[:, qpos] = np.hstack([first[:, :slides], free[..., :7].reshape(worlds, -1)])
    state[:, qvel] = np.hstack([first[:, 7 : 7 + slides], free[..., 7:].reshape(worlds, -1)])
    batch.restore(state)
    states, sound = np.repeat(scene.starts[:, None], steps + 1, axis=1), np.ones(worlds, bool)
    substeps = round(STEP_S / model.opt.timestep)
    for step in range(steps):
        try:
            batch.step(scene.drives_m_s2[:, [step] * substeps, :slides], sound)
        except DivergedError as error:
            sound[error.worlds] = False
        positions, velocities = (batch.states()[:, part] for part in (qpos, qvel))
        now = states[:, step + 1]
        now[:, :driven, :slides] += (positions[:, :slides] - first[:, :slides])[:, None]
        now[:, :driven, 7 : 7 + slides] = velocities[:, None, :slides]
        now[:, driven:, :7] = positions[:, slides:].reshape(worlds, -1, 7)
        now[:, driven:, 7:] = velocities[:, slides:].reshape(worlds, -1, 6)
        now[~sound] = np.nan
    return states


def _model(calibration: ContactCalibration, scene: Scene) -> mujoco.MjModel:
    spec, values = mujoco.MjSpec(), calibration.best
    spec.memory = _ARENA_BYTES
    # Its priority gives every contact with it these values, as the cell's explicit pairs do.
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[1, 1, 1],
        priority=2,
        friction=[values["friction"], 0, 0],
        solref=[values["solref_time_s"], values["solref_damping_ratio"]],
        solimp=[values[f"solimp_{name}"] for name in ("at_touch", "at_width", "width_m")]
        + [0.5, 2],
    )
    carriage = _add_carriage(spec, scene) if scene.solids[0].driven else None
    for solid, start in zip(scene.solids, scene.starts[0], strict=True):
        if carriage and solid.driven:
            _add_geom(spec, carriage, solid).pos = start[:3] - scene.starts[0, 0, :3] * [1, 1, 0]
        else:
            body = _add_body(spec, solid.mass_kg, solid.inertia_kgm2)
            body.add_freejoint()
            _add_geom(spec, body, solid)
    set_physics(spec, Physics(cone=calibration.cone))
    return spec.compile()


def _add_carriage(spec: mujoco.MjSpec, scene: Scene) -> mujoco.MjsBody:
    """Slides along the table, with the acceleration that it is commanded."""
    mass_kg = _CARRIAGE_RATIO * max(each.mass_kg for each in scene.solids if not each.driven)
    carriage = _add_body(spec, mass_kg, np.full(3, mass_kg))
    for name, axis in (("x", [1, 0, 0]), ("y", [0, 1, 0])):
        carriage.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
        spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).gear[0] = mass_kg
    return carriage


def _add_body(spec: mujoco.MjSpec, mass_kg: float, inertia_kgm2: Array) -> mujoco.MjsBody:
    return spec.worldbody.add_body(
        explicitinertial=True, ipos=[0, 0, 0], mass=mass_kg, inertia=inertia_kgm2
    )


def _add_geom(spec: mujoco.MjSpec, body: mujoco.MjsBody, solid: Solid) -> mujoco.MjsGeom:
    geom = body.add_geom(friction=[solid.friction, 0, 0])
    if solid.is_box:
        geom.type, geom.size = mujoco.mjtGeom.mjGEOM_BOX, solid.edges_m / 2
    else:
        mesh = spec.add_mesh(name=f"mesh {len(spec.meshes)}", uservert=solid.vertices_m.ravel())
        geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, mesh.name
    return geom
