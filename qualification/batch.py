"""Seeded trials in the one-process host, on one core or several."""

import multiprocessing
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from qualification.trial import Trial, TrialSpec
from sim_bridge.plant.faults import injected_fault
from sim_bridge.plant.truth import Truth
from skill_executor.packs.library import load_pack
from skill_executor.runs import Run
from twinloop_types.outcomes import Purpose
from twinloop_types.process import die_with_parent


class LocalTrial:
    """Staged when it is made."""

    def __init__(
        self, profile: Profile, spec: TrialSpec, host: type[LocalCell] = LocalCell
    ) -> None:
        profile.require_equipment()
        self._pack = pack = load_pack(spec.skill)
        fault = injected_fault(spec.fault, pack.task)
        self.cell = host(profile, spec.seed, fault, pack.task, spec.parameters)
        self.trial = Trial(spec, profile, self.cell.plant.truth(), pack.task, self.cell.goal)

    def ticks(self) -> Iterator[Truth]:
        """Runs it to its end, which the pack's timeout bounds."""
        cell, trial = self.cell, self.trial
        parameters = trial.parameters_for(self._pack)
        run = cell.executor.start(trial.spec.skill, parameters, cell.now_s, Purpose.CAMPAIGN)
        while not trial.finished:
            cell.tick()
            if isinstance(run, Run):
                trial.progress, trial.result = run.progress, run.result
            else:
                trial.result = run
            trial.observe(truth := cell.plant.truth())
            yield truth


def run_trial(
    profile: Profile, spec: TrialSpec, folder: Path | None = None, host: type[LocalCell] = LocalCell
) -> dict[str, Any]:
    """The trial's summary. With a folder, its whole record is kept there."""
    started_s = time.perf_counter()
    staged = LocalTrial(profile, spec, host)
    trial = staged.trial
    path = folder and trial.new_path(folder)
    if path:
        trial.save(path, 0.0)
    for _ in staged.ticks():
        pass
    wall_s = time.perf_counter() - started_s
    if path:
        trial.save(path, wall_s)
    return trial.summary(wall_s)


def run_trials(
    profile: Profile,
    specs: Sequence[TrialSpec],
    workers: int = 1,
    folder: Path | None = None,
    host: type[LocalCell] = LocalCell,
) -> Iterator[dict[str, Any]]:
    """In the order given. The results do not depend on the number of workers."""
    run = partial(run_trial, profile, folder=folder, host=host)
    if min(workers, len(specs)) <= 1:
        yield from map(run, specs)
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        min(workers, len(specs)), multiprocessing.get_context("spawn"), _start_worker
    )
    try:
        yield from pool.map(run, specs)
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    die_with_parent()
