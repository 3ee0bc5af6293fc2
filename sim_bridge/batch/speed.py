"""Times a batch on a tape."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.tapes import Tape

ROWS = 50
"""Of controls in each call."""
CLOCK_INCLUDES = (
    "every solver step",
    f"sending controls from the host, {ROWS} steps at a time",
    "checking for overflow and divergence, which waits for the device",
)
CLOCK_EXCLUDES = (
    "opening the batch, with compiling and graph capture",
    "restoring and reading states",
    "cameras, perception and any policy",
)


@dataclass(frozen=True)
class Speed:
    worlds: int
    threads: int
    steps: int
    timestep_s: float
    open_s: float
    wall_s: float
    world_steps_per_s: float
    total_steps_per_s: float
    world_real_time_factor: float
    total_real_time_factor: float


def measure_speed(
    backend: str,
    tape: Tape,
    worlds: int,
    threads: int = 0,
    progress: Callable[[int], object] = lambda _: None,
) -> Speed:
    """`progress` is told of each call's steps, off the clock."""
    model, steps, began_s = tape.world.model, len(tape.controls), time.perf_counter()
    batch = open_batch(backend, model, worlds, threads)
    batch.restore(tape.start)
    batch.advance(1)  # A graph's first launch builds it.
    batch.restore(tape.start)
    open_s, wall_s = time.perf_counter() - began_s, 0.0
    for rows in np.split(tape.controls, range(ROWS, steps, ROWS)):
        controls, began_s = np.tile(rows, (worlds, 1, 1)), time.perf_counter()
        batch.step(controls)
        wall_s += time.perf_counter() - began_s
        progress(len(rows))
    rate = steps / wall_s
    return Speed(
        worlds=worlds,
        threads=batch.threads,
        steps=steps,
        timestep_s=model.opt.timestep,
        open_s=open_s,
        wall_s=wall_s,
        world_steps_per_s=rate,
        total_steps_per_s=worlds * rate,
        world_real_time_factor=rate * model.opt.timestep,
        total_real_time_factor=worlds * rate * model.opt.timestep,
    )
