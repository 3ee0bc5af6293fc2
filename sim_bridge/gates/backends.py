"""The back ends that can step a gate's model."""

import mujoco

from sim_bridge.batch.interface import BufferFullError, DivergedError, state_of
from sim_bridge.world.steppers import Backend, Stepper, UnsoundError, native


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
