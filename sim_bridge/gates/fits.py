"""Gates of a close fit: its clearance, how far a peg sinks into a wall, and when it jams."""

from collections.abc import Callable
from functools import cache

import mujoco
import numpy as np
import trimesh

from hardware_profiles.bodies import PREFIX, add_entity
from hardware_profiles.fits import true_within_m
from hardware_profiles.shapes.loading import mesh_shape
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.world.steppers import Stepper
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Array

_RADIUS_M, _CLEARANCE_M, _LENGTH_M, _DEEP_M = 0.004, 0.00011, 0.05, 0.012
_PEG_KG, _FRICTION, _SIDES = 0.02, 0.5, 64
_ENTERED_M = 0.006
_LIGHT_N, _HARD_N, _PUSH_N = 2.0, 20.0, 5.0
_ASIDE_SHARES = (0.0, 0.3)
_SETTLE_S, _HALVINGS, _SLID_M = 0.1, 7, 0.000005
_DRAG_N_S_M = 2000.0
"""On the peg, as a compliant hand would give. It is nothing at rest."""

_Load = Callable[[Array, float], Array]
"""From a force and a moment about y at the peg's end, to its x and its last travel in z."""


def fit_gates() -> list[Gate]:
    ratio = _ENTERED_M / (2 * _RADIUS_M * _FRICTION)
    jams = [
        Answer.within(
            0.15,
            f"moment that jams, with {share:g} of the push aside",
            (ratio - _FRICTION * (ratio + 1) * share) * _RADIUS_M * _PUSH_N,
            "Nm",
        )
        for share in _ASIDE_SHARES
    ]
    sinking = Answer(f"depth under {_HARD_N:g} N", 0.0, _CLEARANCE_M / 10, "m")
    advice = "Review `physics`, or trust no figure of a close fit"
    return [
        Gate(name, answers, measure, advice=advice)
        for name, answers, measure in (
            ("clearance of a hole", [Answer.within(0.1, "play", _CLEARANCE_M, "m")], _play),
            ("penetration of a peg", [sinking], _penetration),
            ("jamming, by Whitney's conditions", jams, _jamming),
        )
    ]


@cache
def _specimens() -> tuple[Entity, Entity]:
    """From meshes, as a user's would be."""
    peg = trimesh.creation.cylinder(_RADIUS_M, _LENGTH_M, _SIDES)
    bush = trimesh.creation.annulus(_RADIUS_M + _CLEARANCE_M / 2, 3 * _RADIUS_M, _DEEP_M, _SIDES)
    peg.apply_translation([0, 0, _LENGTH_M / 2 - _ENTERED_M])
    bush.apply_translation([0, 0, -_DEEP_M / 2])
    made = (
        Entity(
            name=name,
            shape=mesh_shape(
                "a.stl", mesh.export(file_type="stl"), "m", true_within_m(_CLEARANCE_M)
            ),
            pose=IDENTITY,
            fixed=not mass_kg,
            mass_kg=mass_kg,
            friction=_FRICTION,
            fit_m=_CLEARANCE_M,
        )
        for name, mesh, mass_kg in (("peg", peg, _PEG_KG), ("bush", bush, 0.0))
    )
    return next(made), next(made)


def _peg_in_bush(rig: Rig, drag_n_s_m: float) -> tuple[mujoco.MjData, Stepper]:
    spec = mujoco.MjSpec()
    for entity in _specimens():
        add_entity(spec, entity)
    spec.option.gravity = [0, 0, 0]
    spec.delete(spec.joint(PREFIX + "peg"))
    peg, end_m = spec.body(PREFIX + "peg"), np.array([0, 0, -_ENTERED_M])
    for kind, axis, drag in (("SLIDE", 0, 1.0), ("SLIDE", 2, 1.0), ("HINGE", 1, _RADIUS_M**2)):
        joint = peg.add_joint(type=getattr(mujoco.mjtJoint, f"mjJNT_{kind}"), pos=end_m)
        joint.axis, joint.damping[0] = np.eye(3)[axis], drag * drag_n_s_m
    return rig.start(spec, _specimens())


def _loader(rig: Rig) -> _Load:
    data, step = _peg_in_bush(rig, _DRAG_N_S_M)

    def load(force_n: Array, moment_nm: float) -> Array:
        data.qpos[:] = data.qvel[:] = 0
        for pushed in (0.0, 1.0, 1.0):  # It is against the walls before it is pushed along them.
            before_m = data.qpos[1]
            data.qfrc_applied[:] = force_n[0], pushed * force_n[1], moment_nm
            step(rig.steps(_SETTLE_S))
        return np.array([data.qpos[0], data.qpos[1] - before_m])

    return load


def _play(rig: Rig) -> list[float]:
    """With the force at the middle of what has entered, so that the peg lies flat on the wall."""
    load = _loader(rig)
    right_m, left_m = (load(np.array([n, 0]), n * _ENTERED_M / 2)[0] for n in (_LIGHT_N, -_LIGHT_N))
    return [right_m - left_m]


def _penetration(rig: Rig) -> list[float]:
    """Drag would harden the contact. With hardly any, the load must rise gently."""
    data, step = _peg_in_bush(rig, _DRAG_N_S_M / 1000)
    for force_n in np.geomspace(_HARD_N / 400, _HARD_N, 12):
        data.qfrc_applied[:] = force_n, 0.0, force_n * _ENTERED_M / 2
        step(rig.steps(_SETTLE_S))
    return [data.qpos[0] - _CLEARANCE_M / 2]


def _jamming(rig: Rig) -> list[float]:
    load, found_nm = _loader(rig), []
    for share in _ASIDE_SHARES:
        low_nm, high_nm = 0.0, 2 * _ENTERED_M * _PUSH_N
        for _ in range(_HALVINGS):
            moment_nm = (low_nm + high_nm) / 2
            slid = load(_PUSH_N * np.array([share, -1.0]), -moment_nm)[1] < -_SLID_M
            low_nm, high_nm = (moment_nm, high_nm) if slid else (low_nm, moment_nm)
        found_nm.append((low_nm + high_nm) / 2)
    return found_nm
