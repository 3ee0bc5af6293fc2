"""The seam between the gates and whatever steps their models."""

from collections.abc import Callable

import mujoco

from sim_bridge.batch.interface import BufferFullError, DivergedError, state_of
from sim_bridge.world.health import overflow_as_warning, trouble

Stepper = Callable[[int], None]
"""Takes that many solver steps from the MjData's state and inputs, and leaves the result in it."""
Backend = Callable[[mujoco.MjModel, mujoco.MjData], Stepper]


class UnsoundError(Exception):
    """A stepper raises it after a solver's warning, a divergence or a full buffer."""


def native(model: mujoco.MjModel, data: mujoco.MjData) -> Stepper:
    def step(count: int) -> None:
        with overflow_as_warning(data):
            mujoco.mj_step(model, data, count)
        if why := trouble(data):
            raise UnsoundError(why)

    return step


def warp(model: mujoco.MjModel, data: mujoco.MjData) -> Stepper:
    """The batch that training uses, with one world."""
    from sim_bridge.batch.warp_batch import WarpBatch  # It needs the `gpu` extra.

    batch = WarpBatch(model, 1)

    def step(count: int) -> None:
        batch.restore(state_of(model, data))
        try:
            batch.advance(count)
        except (BufferFullError, DivergedError) as error:
            raise UnsoundError(error.causes[0]) from error
        batch.read_into(data)

    return step


BACKENDS: dict[str, Backend] = {"native": native, "warp": warp}
