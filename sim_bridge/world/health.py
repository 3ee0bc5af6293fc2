"""Whether a simulation's state can be believed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

LOG = logging.getLogger("mujoco")
_WARNINGS = {
    mujoco.mjtWarning.mjWARN_CONTACTFULL: "the contact buffer was full",
    mujoco.mjtWarning.mjWARN_CNSTRFULL: "the solver's memory was full",
    mujoco.mjtWarning.mjWARN_INERTIA: "an inertia was singular",
    mujoco.mjtWarning.mjWARN_BADCTRL: "a command was not a number",
}


def log_warnings() -> None:
    """By default MuJoCo warns on standard output, and into a file in the working folder."""
    mujoco.set_mju_user_warning(LOG.warning)


@contextmanager
def unlogged() -> Iterator[None]:
    """For a run whose trouble is reported in better words."""
    was_quiet, LOG.disabled = LOG.disabled, True
    try:
        yield
    finally:
        LOG.disabled = was_quiet


def trouble(data: mujoco.MjData) -> str | None:
    """What has gone wrong since the last reset, if anything."""
    counts = data.warning.number
    if counts.any():
        named = (text for kind, text in _WARNINGS.items() if counts[kind.value])
        return next(named, "the simulation diverged")
    # MuJoCo would notice only in the next step, and there may be none. NaN fails this too.
    if not np.abs(np.concatenate([data.qpos, data.qvel])).max(initial=0) < mujoco.mjMAXVAL:
        return "the simulation diverged"
    return None


@contextmanager
def overflow_as_warning(data: mujoco.MjData) -> Iterator[None]:
    """A full arena warns, but a full stack raises. This makes both last until a reset."""
    try:
        yield
    except mujoco.FatalError as error:
        if "out of memory" not in str(error):
            raise
        full = data.warning[mujoco.mjtWarning.mjWARN_CNSTRFULL]
        if not full.number:
            LOG.warning("The solver ran out of memory. Raise physics.memory_mb.")
        full.number += 1
        # The step was left half done, with its stack in use.
        data.pstack = data.pbase = data.ncon = data.nefc = 0
