"""Worlds on native MuJoCo's thread pool."""

import os
from contextlib import suppress

import mujoco
import numpy as np
from mujoco import batch

from sim_bridge.batch.interface import (
    BufferFullError,
    DivergedError,
    Tensor,
    Tensors,
    checked_mask,
    checked_states,
    memory_remedy,
    steps_in,
)
from sim_bridge.world.health import log_warnings
from twinloop_types.geometry import Array, Mask

_BUFFERS = {
    mujoco.mjtWarning.mjWARN_CONTACTFULL.value: "contact buffer",
    mujoco.mjtWarning.mjWARN_CNSTRFULL.value: "constraint buffer",
}
_CAUSES = {
    mujoco.mjtWarning.mjWARN_INERTIA.value: "an inertia was singular",
    mujoco.mjtWarning.mjWARN_BADCTRL.value: "a command was not a number",
}


class NativeBatch:
    device = "cpu"

    def __init__(self, model: mujoco.MjModel, worlds: int, threads: int = 0) -> None:
        log_warnings()
        self.worlds, self._actuators, self._remedy = worlds, model.nu, memory_remedy(model)
        self.threads = min(threads or len(os.sched_getaffinity(0)), worlds)
        self._batch = batch.Batch(model, worlds, self.threads)
        self._qpos, self._qvel = self._batch.bind("qpos"), self._batch.bind("qvel")
        self._errors: dict[int, str] = {}

    def restore(self, states: Array, chosen: Mask | None = None) -> None:
        chosen = checked_mask(chosen, self.worlds)
        states = checked_states(states, *self._batch.state.shape)
        np.copyto(self._batch.state, states, where=chosen[:, None])
        self._batch.warning[chosen] = 0
        self._errors = {world: text for world, text in self._errors.items() if not chosen[world]}

    def states(self) -> Array:
        return self._batch.state.copy()

    def tensors(self) -> Tensors:
        import torch

        return Tensors(*(torch.from_numpy(self._batch.bind(name)) for name in Tensors._fields))

    def step(self, controls: Array | Tensor, active: Mask | None = None) -> None:
        steps = steps_in(controls, self.worlds, self._actuators)
        rows = controls if isinstance(controls, np.ndarray) else controls.numpy(force=True)
        self._roll(steps, rows, active)

    def advance(self, steps: int, active: Mask | None = None) -> None:
        self._roll(steps, None, active)

    def _roll(self, steps: int, rows: Array | None, active: Mask | None) -> None:
        worlds = np.flatnonzero(checked_mask(active, self.worlds))
        some = worlds if len(worlds) < self.worlds else None
        if rows is not None and some is not None:
            rows = rows[some]
        if steps:
            with suppress(batch.SimulationError):  # The status says as much, for each world.
                self._batch.rollout(steps, rows, record=(), ids=some)
            for world in worlds[self._batch.status[worlds] != 0].tolist():
                self._errors[world] = self._batch.error(world)
        self._raise_for(worlds)

    def _raise_for(self, worlds: np.ndarray) -> None:
        """A rollout stops a world at its first warning, and says nothing."""
        counts = self._batch.warning[:, :, 1]
        unsound = counts.any(axis=1)
        # MuJoCo would notice a bad number only in the next step. NaN fails this too.
        for values in (self._qpos, self._qvel):
            unsound |= ~(np.abs(values) < mujoco.mjMAXVAL).all(axis=1)
        unsound[list(self._errors)] = True
        full, diverged = {}, {}
        for world in worlds[unsound[worlds]].tolist():
            error = self._errors.get(world, "")
            buffers = [name for kind, name in _BUFFERS.items() if counts[world, kind]]
            if buffers or "out of memory" in error:
                name = buffers[0] if buffers else "solver's stack"
                full[world] = f"the {name} was full. {self._remedy}"
            else:
                named = (text for kind, text in _CAUSES.items() if counts[world, kind])
                diverged[world] = next(named, error or "the simulation diverged")
        if full:
            raise BufferFullError(full)
        if diverged:
            raise DivergedError(diverged)
