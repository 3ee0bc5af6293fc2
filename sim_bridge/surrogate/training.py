"""Teaches the network single steps of the calibrated MuJoCo."""

import math
from collections.abc import Callable, Collection

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from hardware_profiles.calibration.contact import ContactCalibration
from sim_bridge.batch.interface import Tensor
from sim_bridge.calibration.fit import Progress
from sim_bridge.surrogate.lessons import Lesson, Lessons
from sim_bridge.surrogate.motion import STEP_S, Motion, as_tensor
from sim_bridge.surrogate.network import Weights
from sim_bridge.surrogate.scenes import draw_scene
from sim_bridge.surrogate.solids import Bodies
from sim_bridge.surrogate.stepping import step
from sim_bridge.surrogate.teacher import teach
from twinloop_types.geometry import Array

WORLDS = 10
"""Trajectories of each set of bodies."""
_LESSON_STEPS = 192
_RATE, _WARM_UP, _MOST_GRADIENT = 3e-3, 0.03, 1.0
_SPEEDS_M_S, _BLURS_M_S = (0.0, 0.03, 0.25, 1.0), (0.0, 0.006, 0.006, 0.025)
"""About how fast a body hops, by how fast it slides."""
_HOP_S = 0.004
_ARM = 0.6
"""The share of a body's radius at which its turning is weighed against its travel."""
_FINE_M_S, _FINE_BLURS = 0.003, 3.0
"""Up to this, and so many blurs, an error counts by its square; past it, by its size.

So hops are fitted by their mean, and a rare impact that is missed does not drown the rest.
"""


def make_lessons(
    calibration: ContactCalibration, scenes: int, seed: int, backend: str, progress: Progress
) -> Lessons:
    taught = []
    for number in range(scenes):
        scene = draw_scene(calibration, number, WORLDS, seed)
        taught.append((scene, teach(calibration, scene, backend)))
        progress((number + 1) / scenes)
    return Lessons(taught, _LESSON_STEPS, np.random.default_rng(seed))


def learn(
    weights: Weights, lessons: Lessons, updates: int, seed: int, progress: Progress
) -> dict[str, Tensor]:
    random = np.random.default_rng(seed)
    passes = math.ceil(updates / len(lessons))
    order = np.concatenate([random.permutation(len(lessons)) for _ in range(passes)]).tolist()

    def loss(weights: Weights, update: int) -> Tensor:
        lesson = lessons[order[update]]
        bodies = lessons.bodies.take(lesson.rows)
        blurred = lesson._replace(before=_blurred(bodies, lesson.before, random))
        return lesson_loss(weights, bodies, blurred)

    return descend(weights, weights, loss, _RATE, updates, progress)


def _blurred(bodies: Bodies, motion: Motion, random: np.random.Generator) -> Motion:
    """Hides where each body is in a hop, so that the network learns the hops' mean.

    In MuJoCo a sliding body hops, by microns and chaotically. A network that copied that would
    have gradients of 1e14 after half a second.
    """
    position_m, rotation, velocity_m_s, spin_rad_s = motion
    arm_m = _ARM * bodies.radius_m[:, None]
    blur_m_s = (_blur_m_s(velocity_m_s) * ~bodies.driven)[:, None]
    rises, tilts = random.normal(size=(2, 2, len(arm_m), 3)) * blur_m_s
    rises, tilts = rises * [0, 0, 1], tilts * [1, 1, 0] / arm_m
    return Motion(
        position_m + _HOP_S * rises[0],
        Rotation.from_rotvec(_HOP_S * tilts[0]).as_matrix() @ rotation,
        velocity_m_s + rises[1],
        spin_rad_s + tilts[1],
    )


def _blur_m_s(velocities_m_s: Array) -> Array:
    return np.interp(np.linalg.norm(velocities_m_s, axis=1), _SPEEDS_M_S, _BLURS_M_S)


def descend(
    weights: Weights,
    changed: Collection[str],
    loss: Callable[[Weights, int], Tensor],
    rate: float,
    updates: int,
    progress: Progress,
) -> dict[str, Tensor]:
    """Adam, on a copy, at a rate that rises briefly and then falls to nothing."""
    weights = {name: each.clone().requires_grad_(name in changed) for name, each in weights.items()}
    free = [weights[name] for name in changed]
    optimizer = torch.optim.Adam(free, betas=(0.9, 0.99), fused=True)
    for update in range(updates):
        done = (update + 1) / updates
        optimizer.param_groups[0]["lr"] = rate * min(done / _WARM_UP, 1 - update / updates)
        optimizer.zero_grad()
        loss(weights, update).backward()
        if torch.nn.utils.clip_grad_norm_(free, _MOST_GRADIENT, foreach=True).isfinite():
            optimizer.step()
        progress(done)
    return {name: each.detach() for name, each in weights.items()}


def lesson_loss(weights: Weights, bodies: Bodies, lesson: Lesson) -> Tensor:
    like = weights["lead"]
    before, after = lesson.before.tensors(like), lesson.after.tensors(like)
    driven = as_tensor(bodies.driven[:, None], like)
    drive_m_s2 = driven * (after.velocity_m_s - before.velocity_m_s) / STEP_S
    predicted = step(weights, bodies, before, lesson.contacts, drive_m_s2)
    moved_m, turned_m, *others = differences(bodies, predicted, after)
    errors_m_s = torch.stack([moved_m / STEP_S, turned_m / STEP_S, *others])
    fine_m_s = as_tensor(_FINE_M_S + _FINE_BLURS * _blur_m_s(lesson.before.velocity_m_s), like)
    sizes = ((errors_m_s.square().sum(2) + fine_m_s**2).sqrt() - fine_m_s) / _FINE_M_S
    return (sizes.T * (1 - driven)).mean()


def differences(bodies: Bodies, motion: Motion, other: Motion) -> tuple[Tensor, ...]:
    """Of position, angle, velocity and spin."""
    arm_m = as_tensor(_ARM * bodies.radius_m[:, None], motion.position_m)
    turn_rad = torch.linalg.cross(other.rotation, motion.rotation, dim=-2).sum(-1) / 2
    return (
        motion.position_m - other.position_m,
        turn_rad * arm_m,
        motion.velocity_m_s - other.velocity_m_s,
        (motion.spin_rad_s - other.spin_rad_s) * arm_m,
    )
