"""A swivel in the table, to which the rope's last end is tied.

The chain cannot stretch, so the swivel is sprung and has all the give.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from sim_bridge.world.rope import RopeMaterial
from twinloop_types.geometry import Array

_MASS_KG = 0.02
_DAMPING_S = 0.01


class Tie(NamedTuple):
    place_m: Array
    stiffness_n_m: float


def add_anchor(
    spec: mujoco.MjSpec, rope: RopeMaterial, place_m: Array, stiffness_n_m: float
) -> None:
    swivel = spec.worldbody.add_body(name="anchor", pos=place_m)
    for name, axis in (("anchor_x", [1, 0, 0]), ("anchor_y", [0, 1, 0])):
        swivel.add_joint(
            name=name,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=axis,
            stiffness=stiffness_n_m,
            damping=_DAMPING_S * stiffness_n_m,
            armature=0,
        )
    swivel.add_site(name="anchor")
    swivel.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=[0.01, 0.0005, 0],
        pos=[0, 0, -rope.diameter_m / 2],
        mass=_MASS_KG,
        rgba=[0.2, 0.22, 0.25, 1],
        contype=0,
        conaffinity=0,
    )
    end = spec.body(f"rope_{rope.segments - 1}")
    end.add_site(name="rope_end", pos=[rope.length_m / rope.segments / 2, 0, 0])
    spec.add_equality(
        name="tie",
        type=mujoco.mjtEq.mjEQ_CONNECT,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        name1="anchor",
        name2="rope_end",
        solref=[0.004, 1],
        solimp=[0.99, 0.999, 0.001, 0.5, 2],
    )


def tie(model: mujoco.MjModel, data: mujoco.MjData, place_m: Array, segment_m: float) -> None:
    """Move the swivel, at rest, and tie to it a rope that may have been resized."""
    model.body("anchor").pos = place_m
    model.site("rope_end").pos = [segment_m / 2, 0, 0]
    for name in ("anchor_x", "anchor_y"):
        data.joint(name).qpos = data.joint(name).qvel = 0
    data.eq_active[model.equality("tie").id] = True


def untie(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    data.eq_active[model.equality("tie").id] = False


def anchor_pull_n(model: mujoco.MjModel, data: mujoco.MjData) -> float:
    moved_m = np.hypot(data.joint("anchor_x").qpos[0], data.joint("anchor_y").qpos[0])
    return float(model.joint("anchor_x").stiffness[0] * moved_m)
