"""The tie from the rope's last end to a swivel in the table.

The chain cannot stretch, so the tie has all the give.
"""

import mujoco
import numpy as np

from sim_bridge.world.rope import SEGMENTS, RopeMaterial
from twinloop_types.geometry import Array

SLACK_M = 0.004
_DAMPING_N_S_M = 0.3


def add_anchor(
    spec: mujoco.MjSpec, rope: RopeMaterial, place_m: Array, stiffness_n_m: float
) -> None:
    swivel = spec.worldbody.add_body(name="anchor", pos=place_m)
    swivel.add_site(name="anchor")
    swivel.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=[0.01, 0.0005, 0],
        pos=[0, 0, -rope.diameter_m / 2],
        rgba=[0.2, 0.22, 0.25, 1],
        contype=0,
        conaffinity=0,
    )
    end = spec.body(f"rope_{SEGMENTS - 1}")
    end.add_site(name="rope_end", pos=[rope.length_m / SEGMENTS / 2, 0, 0])
    tie = spec.add_tendon(name="tie", springlength=[0, SLACK_M])
    tie.stiffness[0], tie.damping[0] = stiffness_n_m, _DAMPING_N_S_M
    tie.wrap_site("anchor")
    tie.wrap_site("rope_end")


def tie(model: mujoco.MjModel, place_m: Array, segment_m: float, stiffness_n_m: float) -> None:
    """Move the anchor and change its tie. With no stiffness the rope is free."""
    model.body("anchor").pos = place_m
    model.site("rope_end").pos = [segment_m / 2, 0, 0]
    model.tendon_stiffness[model.tendon("tie").id] = stiffness_n_m
    model.tendon_damping[model.tendon("tie").id] = _DAMPING_N_S_M * bool(stiffness_n_m)


def anchor_pull_n(model: mujoco.MjModel, data: mujoco.MjData) -> float:
    index = model.tendon("tie").id
    return float(model.tendon_stiffness[index] * np.maximum(data.ten_length[index] - SLACK_M, 0))
