"""Picks the number of worlds, from the peak memory of trial batches and a declared reserve."""

from dataclasses import dataclass

import mujoco

from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.interface import Batch
from sim_bridge.batch.memory import start_meter
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_MB = 2**20
_CLEAR_BYTES = {"cpu": 16 * _MB, "cuda": 512 * _MB}
"""A peak this large is well above an allocator's own steps."""
_GROWTH = 4
_MOST_PROBED = 4**7
_MARGIN = 1.25
_CONTROL_COPIES = 2
"""The caller's and the batch's."""


@dataclass(frozen=True)
class Allowance:
    device: str
    threads: int
    """That the largest trial batch used."""
    free_mb: float
    reserve_mb: float
    probed_worlds: int
    probed_peak_mb: float
    world_mb: float
    """What is set aside for each: its share of that peak with a margin, and its controls."""
    worlds: int
    """The most that fit."""


def govern(
    backend: str,
    model: mujoco.MjModel,
    state: Array,
    *,
    reserve_mb: float,
    rows: int,
    threads: int = 0,
) -> Allowance:
    """For worlds like `state`, that are given up to `rows` controls at a time.

    Trial batches grow until their peak is clear, or until the next would eat into the reserve.
    """
    # It loads the libraries and kernels. It stays open, so that no trial inherits its memory.
    first = _exercised(backend, model, state, 1, threads)
    meter = start_meter(first.device)
    budget_bytes = meter.free_bytes - reserve_mb * _MB
    clear_bytes, worlds = _CLEAR_BYTES[first.device.partition(":")[0]], 1
    while True:
        batch = _exercised(backend, model, state, worlds, threads)
        peak_bytes, used_threads = max(meter.peak_bytes(), worlds * state.nbytes), batch.threads
        del batch
        next_fits = _MARGIN * _GROWTH * peak_bytes <= budget_bytes
        is_clear = worlds > 1 and peak_bytes >= clear_bytes  # One world bears all the fixed cost.
        if is_clear or worlds >= _MOST_PROBED or not next_fits:
            break
        worlds *= _GROWTH
    controls_bytes = _CONTROL_COPIES * rows * model.nu * state.itemsize
    world_bytes = _MARGIN * peak_bytes / worlds + controls_bytes
    if world_bytes > budget_bytes:
        raise InputError(
            f"{meter.free_bytes / _MB:.0f} MB are free on {first.device}, so a reserve of "
            f"{reserve_mb:g} MB leaves no room for a world of {world_bytes / _MB:.2g} MB. "
            "Lower the reserve, or free some memory."
        )
    return Allowance(
        device=first.device,
        threads=used_threads,
        free_mb=meter.free_bytes / _MB,
        reserve_mb=reserve_mb,
        probed_worlds=worlds,
        probed_peak_mb=peak_bytes / _MB,
        world_mb=world_bytes / _MB,
        worlds=int(budget_bytes // world_bytes),
    )


def _exercised(
    backend: str, model: mujoco.MjModel, state: Array, worlds: int, threads: int
) -> Batch:
    batch = open_batch(backend, model, worlds, threads)
    batch.restore(state)
    batch.advance(1)
    batch.restore(batch.states())
    return batch
