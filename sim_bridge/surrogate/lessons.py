"""The teacher's trajectories, cut into single steps and shuffled into batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.calibration.contact.toss import SPIN, VELOCITY
from sim_bridge.surrogate.motion import Motion
from sim_bridge.surrogate.proximity import Contacts, find_contacts, scene_pairs
from sim_bridge.surrogate.scenes import Scene
from sim_bridge.surrogate.solids import Bodies, Indices
from twinloop_types.geometry import Array, Mask

_STILL_M_S, _STILL_RAD_S = 0.005, 0.1
_KEPT_STILL = 0.1
"""Most steps of a trajectory are at rest, and teach the same thing."""


class Lesson(NamedTuple):
    """One step of many scenes, side by side on one table."""

    rows: Indices
    """Of its bodies, among all."""
    before: Motion
    after: Motion
    contacts: Contacts


class Lessons:
    def __init__(
        self, taught: Sequence[tuple[Scene, Array]], size: int, random: np.random.Generator
    ) -> None:
        """`size` is how many steps a lesson has."""
        self.bodies = Bodies.of([solid for scene, _ in taught for solid in scene.solids])
        counts, rows, steps, first = [], [], [], 1
        for scene, states in taught:
            pairs = np.stack([states[:, :-1], states[:, 1:]], axis=3)[_worth(states, random)]
            counts.append(np.full(len(pairs), len(scene.solids)))
            rows.append(np.tile(first + np.arange(len(scene.solids)), len(pairs)))
            steps.append(pairs.reshape(-1, 2, states.shape[-1]))
            first += len(scene.solids)
        self._counts, self._rows, self._steps = map(np.concatenate, (counts, rows, steps))
        self._ends = np.cumsum(self._counts)
        order = random.permutation(len(self._counts))
        self._chosen = np.array_split(order, max(len(order) // size, 1))
        self._made: dict[int, Lesson] = {}

    def __len__(self) -> int:
        return len(self._chosen)

    def __getitem__(self, number: int) -> Lesson:
        """Kept, since finding the contacts costs as much as learning from them."""
        if number not in self._made:
            self._made[number] = self._lesson(self._chosen[number])
        return self._made[number]

    def _lesson(self, chosen: Indices) -> Lesson:
        counts = self._counts[chosen]
        picked = np.repeat(self._ends[chosen] - np.cumsum(counts), counts) + np.arange(counts.sum())
        rows = np.append(0, self._rows[picked])
        bodies, scenes = self.bodies.take(rows), np.append(0, np.repeat(range(len(counts)), counts))
        steps = self._steps[picked]
        steps[..., :2] -= steps[np.repeat(np.cumsum(counts) - 1, counts), :1, :2]  # For float32.
        before, after = (Motion.of(steps[:, each]).with_table() for each in (0, 1))
        contacts = find_contacts(bodies, before, scene_pairs(scenes, bodies))
        return Lesson(
            rows,
            Motion(*map(_small, before)),
            Motion(*map(_small, after)),
            Contacts(*map(_small, contacts)),
        )


def _worth(states: Array, random: np.random.Generator) -> Mask:
    """Of each world's each step."""
    moving = (abs(states[..., VELOCITY]) > _STILL_M_S) | (abs(states[..., SPIN]) > _STILL_RAD_S)
    busy = moving[:, :-1].any(axis=(2, 3))
    finite = np.isfinite(states[:, 1:]).all(axis=(2, 3))
    return finite & (busy | (random.random(busy.shape) < _KEPT_STILL))


def _small(values: Array) -> Array:
    return values.astype(np.float32) if values.dtype == float else values
