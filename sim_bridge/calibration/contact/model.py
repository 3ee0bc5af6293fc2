"""A box over a table, under the cell's solver settings, and its motion from many starts."""

import logging
import os
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco import rollout

from hardware_profiles.calibration.contact import Cone, ContactCalibration, Rig
from hardware_profiles.calibration.document import Values
from sim_bridge.calibration.contact.toss import QUAT
from sim_bridge.world.bodies import pair_with_table
from sim_bridge.world.cell import set_physics
from twinloop_types.geometry import GRAVITY_M_S2, Array

_ARENA_BYTES = 2**17
_STEPS_AT_ONCE = 500_000


def box_model(rig: Rig, values: Values, cone: Cone = "elliptic") -> mujoco.MjModel:
    """In the tracker's frame and lengths, so that recorded states are its states."""
    # By default MuJoCo warns on standard output, and into a file. A failed rollout shows as NaN.
    mujoco.set_mju_user_warning(logging.getLogger("mujoco").debug)
    scale = values["length_scale"]
    halves_m = np.array(rig.edges_m) / 2 * values["edge_scale"] * scale
    # Tosses show the resting height far better than the edge or the table's height apart.
    rest_m = rig.table_height_m + min(rig.edges_m) / 2 + values["rest_offset_m"]
    spec = mujoco.MjSpec()
    spec.memory = _ARENA_BYTES
    spec.worldbody.add_geom(
        name="table",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=[0, 0, rest_m - halves_m.min()],
        size=[1, 1, 1],
    )
    body = spec.worldbody.add_body(
        name="item",
        explicitinertial=True,
        ipos=[0, 0, 0],
        mass=rig.mass_kg,
        inertia=np.array(rig.inertia_kgm2) * values["inertia_scale"] * scale**2,
    )
    body.add_freejoint()
    body.add_geom(name="box", type=mujoco.mjtGeom.mjGEOM_BOX, size=halves_m)
    pair_with_table(spec, ["box"], values)
    set_physics(spec)
    spec.option.gravity = [0, 0, -GRAVITY_M_S2 * scale]
    if cone == "pyramidal":
        spec.option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
    return spec.compile()


def simulate(
    calibration: ContactCalibration, starts: Array, times_s: Array, values: Values | None = None
) -> Array:
    """`roll_out` under the best fit, or under one of the plausible sets."""
    model = box_model(calibration.rig, values or calibration.best, calibration.cone)
    return roll_out([model] * len(starts), starts, times_s)


def roll_out(
    models: Sequence[mujoco.MjModel], starts: Array, times_s: Array, cores: int | None = None
) -> Array:
    """Each model from its start, open loop, by default on all cores. Shape (starts, times, 13).

    A state is a free joint's qpos and qvel. `times_s` rise, from 0 or later. A rollout with a
    solver warning or a bad number is NaN throughout.
    """
    step_s = models[0].opt.timestep
    before, part = np.divmod(times_s / step_s, 1)
    before, part = before.astype(int), part[:, None]
    steps = int(before[-1]) + 3  # With some to spare, for a late warning to show in.
    cores = cores or len(os.sched_getaffinity(0))
    datas = [mujoco.MjData(models[0]) for _ in range(min(cores, len(models)))]
    states = np.empty((len(models), len(times_s), starts.shape[1]))
    at_once = max(_STEPS_AT_ONCE // steps, cores)
    for some in (slice(first, first + at_once) for first in range(0, len(models), at_once)):
        timed = np.insert(starts[some], 0, 0, axis=1)
        stepped, _ = rollout.rollout(models[some], datas, timed, nstep=steps)
        stepped = np.concatenate([timed[:, None], stepped], axis=1)
        # At a warning the rollout stops, and repeats its last state: its clock falls behind.
        stopped = stepped[:, -1, 0] < (steps - 0.5) * step_s
        stepped[stopped | ~np.isfinite(stepped).all(axis=(1, 2))] = np.nan
        states[some] = (1 - part) * stepped[:, before, 1:] + part * stepped[:, before + 1, 1:]
    states[..., QUAT] /= np.linalg.norm(states[..., QUAT], axis=-1, keepdims=True)
    return states
