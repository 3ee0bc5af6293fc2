"""Advances bodies by the network's accelerations: Verlet on the vertices, then shape matching."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch.linalg import cross

from sim_bridge.batch.interface import Tensor
from sim_bridge.surrogate.graph import build_graph
from sim_bridge.surrogate.motion import STEP_S, Motion, as_tensor
from sim_bridge.surrogate.network import Weights, lead, pass_messages
from sim_bridge.surrogate.proximity import Contacts, find_contacts, scene_pairs
from sim_bridge.surrogate.scenes import Scene
from sim_bridge.surrogate.solids import Bodies, Indices, Solid
from twinloop_types.geometry import GRAVITY_M_S2, Array


def step(
    weights: Weights,
    bodies: Bodies,
    motion: Motion,
    contacts: Contacts,
    drive_m_s2: Tensor | None = None,
) -> Motion:
    """`drive_m_s2` is each driven body's acceleration, and zero for the others."""
    position_m, rotation, velocity_m_s, spin_rad_s = motion
    free = as_tensor(~bodies.driven[:, None], position_m)
    per_inertia = as_tensor(bodies.per_inertia, position_m)
    own_rad_s = (spin_rad_s[:, None] @ rotation)[:, 0]
    precession = per_inertia * cross(own_rad_s / (per_inertia + 1 - free), own_rad_s)
    pull_m_s2 = free * as_tensor([0, 0, -GRAVITY_M_S2], position_m)
    if drive_m_s2 is not None:
        pull_m_s2 = pull_m_s2 + drive_m_s2
    twists = torch.cat([velocity_m_s, spin_rad_s], 1)
    steady = STEP_S * torch.cat([pull_m_s2, (rotation @ precession[..., None])[..., 0]], 1)
    last, mean = twists + steady, twists + lead(weights) * steady
    if len(contacts.bodies):
        graph = build_graph(bodies, motion, contacts, rotation * per_inertia[:, None] @ rotation.mT)
        by_end, on_average = pass_messages(weights, graph, twists.T, last.T)
        last, mean = last + by_end.T, mean + on_average.T

    # Velocity Verlet, in which `mean` is the velocity plus half a step of the first acceleration.
    arms_m = as_tensor(bodies.vertices_m, position_m) @ rotation.mT
    turn_rad = STEP_S * mean[:, None, 3:].expand_as(arms_m)
    swept_m = cross(turn_rad, arms_m)
    arms_m = arms_m + swept_m + cross(turn_rad, swept_m) / 2
    rotation = match_shape(arms_m, as_tensor(bodies.unmix, position_m))
    return Motion(position_m + STEP_S * mean[:, :3], rotation, last[:, :3], last[:, 3:])


def match_shape(arms_m: Tensor, unmix: Tensor) -> Tensor:
    """The rotation nearest to the linear map that best places the vertices about their centre.

    By Newton-Schulz: an SVD has no gradient where singular values are equal, as a cube's are.
    """
    matrix = arms_m.mT @ unmix
    for _ in range(2):
        matrix = 1.5 * matrix - 0.5 * matrix @ (matrix.mT @ matrix)
    return matrix


def side_by_side(solids: Sequence[Solid], worlds: int) -> tuple[Bodies, Indices]:
    """Copies of a scene that share the table and never meet, and the pairs that may."""
    bodies = Bodies.of(solids).take(np.append(0, np.tile(1 + np.arange(len(solids)), worlds)))
    return bodies, scene_pairs(np.append(0, np.repeat(np.arange(worlds), len(solids))), bodies)


def body_drives(bodies: Bodies, drives_m_s2: Tensor) -> Tensor:
    """From a scene's, of shape (worlds, steps, 2), to shape (steps, bodies, 3)."""
    each = drives_m_s2.repeat_interleave((len(bodies.driven) - 1) // len(drives_m_s2), 0)
    each = torch.nn.functional.pad(each, (0, 1, 0, 0, 1, 0)).transpose(0, 1)
    return each * as_tensor(bodies.driven[:, None], each)


def roll_out(
    weights: Weights,
    bodies: Bodies,
    pairs: Indices,
    motion: Motion,
    drives_m_s2: Iterable[Tensor | None],
) -> Iterator[Motion]:
    """The motion after each step, for as many steps as there are drives."""
    for drive_m_s2 in drives_m_s2:
        contacts = find_contacts(bodies, motion.arrays(), pairs)
        motion = step(weights, bodies, motion, contacts, drive_m_s2)
        yield motion


def play(weights: Weights, scene: Scene) -> Array:
    """As `teach` does in MuJoCo: shape (worlds, steps + 1, solids, 13)."""
    like, starts = weights["lead"], scene.starts
    bodies, pairs = side_by_side(scene.solids, len(starts))
    motion = Motion.of(starts.reshape(-1, 13)).with_table().tensors(like)
    drives_m_s2 = body_drives(bodies, as_tensor(scene.drives_m_s2, like))
    with torch.inference_mode():
        motions = roll_out(weights, bodies, pairs, motion, drives_m_s2)
        states = [each.arrays().states()[1:].reshape(starts.shape) for each in motions]
    return np.stack([starts, *states], axis=1)
