"""A batch, by its back end's name."""

import mujoco

from sim_bridge.batch.interface import Batch
from sim_bridge.batch.native import NativeBatch
from twinloop_types.errors import InputError

NAMES = ("native", "warp")


def checked_backend(name: str) -> str:
    if name not in NAMES:
        raise InputError(f"The back end {name!r} is unknown. Use {' or '.join(NAMES)}.")
    return name


def open_batch(backend: str, model: mujoco.MjModel, worlds: int, threads: int = 0) -> Batch:
    """Of a copy of the model. With no `threads`, a native batch takes every core."""
    if worlds < 1 or threads < 0:
        raise ValueError(f"a batch cannot have {worlds} worlds on {threads} threads")
    if checked_backend(backend) == "native":
        return NativeBatch(model, worlds, threads)
    from sim_bridge.batch.warp_batch import WarpBatch  # It needs the `gpu` extra.

    return WarpBatch(model, worlds)
