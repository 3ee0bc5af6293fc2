"""The seam between an experiment's model and whatever steps it."""

from collections.abc import Callable

import mujoco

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
