"""Worlds on MuJoCo Warp: on a GPU if there is one, and otherwise on Warp's CPU device."""

import copy
from collections.abc import Callable
from typing import NamedTuple, Self

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp

from sim_bridge.batch import warp_screen
from sim_bridge.batch.interface import (
    STATE,
    BufferFullError,
    DivergedError,
    Tensor,
    Tensors,
    checked_mask,
    checked_states,
    memory_remedy,
    steps_in,
)
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask

wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)  # The rest is on standard output.

_ARENA_BYTES_A_CONTACT = 64 * 1024
_ROWS_A_CONTACT = 4
_MOST_DENSE_DOFS = 60
_Flag = mjw.OverflowType
_NOT_BUFFERS = int(_Flag.ITERATIONS | _Flag.LS_ITERATIONS | _Flag.BADQACC)
"""A solver that stops at its limit of iterations has dropped nothing. Native goes on too."""


class Buffers(NamedTuple):
    """For each world. The contacts are pooled, so one world may use another's."""

    contacts: int
    constraints: int

    @classmethod
    def of(cls, model: mujoco.MjModel) -> Self:
        """In proportion to native's memory, so that one setting sizes both back ends."""
        contacts = max(model.narena // _ARENA_BYTES_A_CONTACT, 1)
        return cls(contacts, _ROWS_A_CONTACT * contacts)


def default_device() -> str:
    """The first GPU that CUDA shows, or else the CPU."""
    return wp.device_to_torch(wp.get_device())


class WarpBatch:
    threads = 1

    def __init__(self, model: mujoco.MjModel, worlds: int, buffers: Buffers | None = None) -> None:
        self.worlds, self._buffers = worlds, buffers or Buffers.of(model)
        self._remedy = "Open the batch with larger buffers" if buffers else memory_remedy(model)
        self._host_model = model = _adapted(model)
        self._device, self.device = wp.get_device(), default_device()
        self._model = _put(model)
        self._data = data = mjw.make_data(
            model, worlds, nconmax=self._buffers.contacts, njmax=self._buffers.constraints
        )
        self._states = wp.zeros((worlds, mujoco.mj_stateSize(model, STATE)), dtype=float)
        self._mask, self._verdicts = wp.ones(worlds, dtype=bool), wp.zeros(worlds, dtype=int)
        self._sound_qpos = wp.clone(data.qpos)
        self._begin = _captured(lambda: self._screen(remember=True))
        self._step = _captured(self._screened_step)
        self._end = _captured(lambda: self._screen(remember=False))
        self._save = _captured(lambda: mjw.get_state(self._model, data, self._states, int(STATE)))
        self._load = _captured(self._load_chosen)

    def restore(self, states: Array, chosen: Mask | None = None) -> None:
        with np.errstate(over="ignore"):  # It becomes infinite, and the next step says so.
            states = checked_states(states, *self._states.shape).astype(np.float32, order="C")
        self._take_over(chosen)
        self._states.assign(states)
        wp.capture_launch(self._load)
        wp.synchronize_device(self._device)

    def states(self) -> Array:
        wp.synchronize_device(self._device)
        wp.capture_launch(self._save)
        return self._states.numpy().astype(float)

    def tensors(self) -> Tensors:
        return Tensors(*(wp.to_torch(getattr(self._data, name)) for name in Tensors._fields))

    def step(self, controls: Array | Tensor, active: Mask | None = None) -> None:
        steps = steps_in(controls, self.worlds, self._host_model.nu)
        if isinstance(controls, np.ndarray):
            rows = wp.array(np.ascontiguousarray(controls, np.float32), device=self._device)
        else:
            rows = wp.from_torch(controls.detach().to(self.device).float().contiguous())
        self._roll(steps, rows, active)

    def advance(self, steps: int, active: Mask | None = None) -> None:
        self._roll(steps, None, active)

    def read_into(self, data: mujoco.MjData, world: int = 0) -> None:
        """A world's state, and the poses, forces and contacts of its last step."""
        with wp.ScopedDevice(self._device):
            mjw.get_data_into(data, self._host_model, self._data, world)

    def _roll(self, steps: int, rows: wp.array | None, active: Mask | None) -> None:
        active = self._take_over(active)
        wp.capture_launch(self._begin)
        for step in range(steps):
            if rows is not None:
                wp.copy(self._data.ctrl, rows[:, step])
            wp.capture_launch(self._step)
        if steps:
            wp.capture_launch(self._end)
        self._raise_for(active)

    def _take_over(self, mask: Mask | None) -> Mask:
        """Torch may still be writing, on a stream of its own."""
        mask = checked_mask(mask, self.worlds)
        wp.synchronize_device(self._device)
        self._mask.assign(mask)
        return mask

    def _screen(self, *, remember: bool) -> None:
        data = self._data
        state = [data.qpos, data.qvel, data.qacc_warmstart, data.ctrl]
        inputs = [remember, self._mask, *state, self._sound_qpos, self._verdicts]
        wp.launch(warp_screen.screen, self.worlds, inputs)

    def _screened_step(self) -> None:
        self._screen(remember=False)
        mjw.step(self._model, self._data)

    def _load_chosen(self) -> None:
        mjw.set_state(self._model, self._data, self._states, int(STATE), self._mask)
        inputs = [self._mask, self._verdicts, self._data.overflow]
        wp.launch(warp_screen.forgive, self.worlds, inputs)

    def _raise_for(self, active: Mask) -> None:
        """Warp only sets flags, and its state stays plausible. Reading them waits for it."""
        flags, verdicts = self._data.overflow.numpy(), self._verdicts.numpy()
        if full := np.flatnonzero(active & ((flags & ~_NOT_BUFFERS) != 0)).tolist():
            raise BufferFullError({world: self._overflow(int(flags[world])) for world in full})
        unsound = (verdicts != warp_screen.SOUND) | ((flags & int(_Flag.BADQACC)) != 0)
        causes = {
            world: "a command was not a number"
            if verdicts[world] == warp_screen.BAD_CONTROL
            else "the simulation diverged"
            for world in np.flatnonzero(active & unsound).tolist()
        }
        if causes:
            raise DivergedError(causes)

    def _overflow(self, flags: int) -> str:
        contacts, constraints = self._buffers
        if flags & (_Flag.BROADPHASE | _Flag.NARROWPHASE | _Flag.CCD):
            return f"the contact buffer (nconmax {contacts}) was full. {self._remedy}"
        if flags & (_Flag.NEFC | _Flag.NJMAX_NNZ):
            return f"the constraint buffer (njmax {constraints}) was full. {self._remedy}"
        name = _Flag(flags & ~_NOT_BUFFERS).name
        return f"Warp's {name} buffer was full. Simplify the model's shapes, or use native"


def _adapted(model: mujoco.MjModel) -> mujoco.MjModel:
    """Neither change alters the physics."""
    model = copy.copy(model)
    # Warp never resets a world, and refuses to be told not to.
    model.opt.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_AUTORESET.value
    if model.nv > _MOST_DENSE_DOFS:
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
    return model


def _put(model: mujoco.MjModel) -> mjw.Model:
    try:
        on_device = mjw.put_model(model)
    except NotImplementedError as error:
        raise InputError(f"Warp cannot run this model: {error} Use the native back end.") from error
    on_device.opt.warn_overflow = 0  # Its kernels would print to standard output.
    if wp.get_device().is_cuda:
        on_device.opt.deterministic = True  # The CPU device is so anyway.
        on_device.opt.graph_conditional = wp.is_conditional_graph_supported()
    return on_device


def _captured(launch: Callable[[], None]) -> wp.Graph:
    with wp.ScopedCapture() as capture:
        launch()
    return capture.graph
