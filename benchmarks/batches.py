"""A native batch against a bare mujoco.rollout: python -m benchmarks.batches

Both play the threading tape in every world, on the same model and threads, and must end in the same
state. The rollout takes the whole tape in one call, records nothing and checks nothing. The batch
takes it a few rows at a time, as training does. They take turns, and the best time of each counts.
"""

import argparse
import json
import os
import time

import mujoco
import numpy as np
from mujoco import rollout

from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.tapes import Tape, load_tape
from twinloop_types.geometry import Array

TARGET = 0.9


def bare(tape: Tape, controls: Array, threads: int) -> tuple[float, Array]:
    """The time, and the last `qpos` of one world."""
    model, (worlds, steps, _) = tape.world.model, controls.shape
    size = mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS)
    starts = np.tile(tape.start[:size], (worlds, 1))
    datas = [mujoco.MjData(model) for _ in range(threads)]
    with rollout.Rollout(nthread=threads if threads > 1 else 0) as pool:
        began_s = time.perf_counter()
        pool.rollout([model] * worlds, datas, starts, controls, nstep=steps, skip_checks=True)
        wall_s = time.perf_counter() - began_s
    return wall_s, max(datas, key=lambda data: data.time).qpos


def batched(tape: Tape, controls: Array, threads: int, rows: int) -> tuple[float, Array]:
    """Its clock also includes opening, restoring, and reading the states after every call."""
    model, began_s = tape.world.model, time.perf_counter()
    batch = open_batch("native", model, len(controls), threads)
    batch.restore(tape.start)
    for first in range(0, controls.shape[1], rows):
        batch.step(controls[:, first : first + rows])
        states = batch.states()
    return time.perf_counter() - began_s, states[0, 1 : 1 + model.nq]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds-a-thread", default=4, type=int)
    parser.add_argument("--rows", default=[25, 500], type=int, nargs="+")
    parser.add_argument("--steps", type=int, help="of the tape; by default, all")
    parser.add_argument("--repeats", default=3, type=int)
    options, tape = parser.parse_args(), load_tape("threading")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        worlds = options.worlds_a_thread * threads
        controls = np.tile(tape.controls[: options.steps], (worlds, 1, 1))
        bare_s, batch_s, identical = np.inf, dict.fromkeys(options.rows, np.inf), True
        for _ in range(options.repeats):
            wall_s, expected = bare(tape, controls, threads)
            bare_s = min(bare_s, wall_s)
            for rows in options.rows:
                wall_s, qpos = batched(tape, controls, threads, rows)
                batch_s[rows] = min(batch_s[rows], wall_s)
                identical &= np.array_equal(qpos, expected)
        steps = controls.shape[1]
        for rows, wall_s in batch_s.items():
            report = {
                "threads": threads,
                "worlds": worlds,
                "rows_a_call": rows,
                "rollout_total_steps_per_s": round(worlds * steps / bare_s),
                "total_steps_per_s": round(worlds * steps / wall_s),
                "world_steps_per_s": round(steps / wall_s),
                "share_of_rollout": round(bare_s / wall_s, 3),
                "identical": identical,
                "met": identical and bare_s / wall_s >= TARGET,
            }
            print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
