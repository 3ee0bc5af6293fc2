"""What every back end does."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import mujoco
import numpy as np

from twinloop_types.geometry import Array, Mask

STATE = mujoco.mjtState.mjSTATE_INTEGRATION
Tensor: TypeAlias = Any
"""Of torch, which is an extra."""


class _WorldsError(Exception):
    def __init__(self, causes: Mapping[int, str]) -> None:
        super().__init__(dict(causes))  # So that it can cross from a worker.
        self.causes, self.worlds = dict(causes), sorted(causes)

    def __str__(self) -> str:
        first, others = self.worlds[0], len(self.worlds) - 1
        return f"in world {first}{f' and {others} more' if others else ''}, {self.causes[first]}"


class DivergedError(_WorldsError):
    """Some worlds' states cannot be believed. The others have taken all their steps."""


class BufferFullError(_WorldsError):
    """Some worlds lost contacts or constraints. It is the set-up's fault, and not the action's."""


class Tensors(NamedTuple):
    """The batch's own memory, a row for each world. What is written here is what is stepped."""

    qpos: Tensor
    qvel: Tensor
    ctrl: Tensor


class Batch(Protocol):
    """A world that has diverged or overflowed raises at every step, until it is restored."""

    worlds: int
    threads: int
    """Of the host, that step worlds."""
    device: str
    """As torch names it."""

    def restore(self, states: Array, chosen: Mask | None = None) -> None:
        """Shape (worlds, size of `STATE`), or one state for all. Only `chosen` worlds change."""

    def states(self) -> Array: ...

    def tensors(self) -> Tensors: ...

    def step(self, controls: Array | Tensor, active: Mask | None = None) -> None:
        """One solver step for each row of shape (worlds, steps, actuators).

        A world that is not `active` never raises. Its state means nothing until it is restored.
        """

    def advance(self, steps: int, active: Mask | None = None) -> None:
        """As `step`, with the controls that the worlds have."""


def state_of(model: mujoco.MjModel, data: mujoco.MjData) -> Array:
    state = np.empty(mujoco.mj_stateSize(model, STATE))
    mujoco.mj_getState(model, data, state, STATE)
    return state


def checked_mask(mask: Mask | None, worlds: int) -> Mask:
    if mask is None:
        return np.ones(worlds, bool)
    mask = np.asarray(mask)
    if mask.shape != (worlds,) or mask.dtype != bool:
        raise ValueError(f"a mask is {worlds} booleans, not {mask.dtype} of shape {mask.shape}")
    return mask


def checked_states(states: Array, worlds: int, size: int) -> Array:
    if np.shape(states) not in ((size,), (worlds, size)):
        raise ValueError(f"states have shape ({worlds}, {size}), not {np.shape(states)}")
    return np.broadcast_to(states, (worlds, size))


def steps_in(controls: Array | Tensor, worlds: int, actuators: int) -> int:
    shape = tuple(controls.shape)
    if len(shape) != 3 or shape[::2] != (worlds, actuators):
        raise ValueError(f"controls have shape ({worlds}, steps, {actuators}), not {shape}")
    return shape[1]


def memory_remedy(model: mujoco.MjModel) -> str:
    return f"Raise physics.memory_mb above {model.narena / 2**20:.3g}"
