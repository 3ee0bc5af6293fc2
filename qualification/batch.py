"""Seeded trials in the one-process host, here or on workers."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml
from qualification.host import LocalCell
from qualification.ledger.files import PROFILE_FILE
from qualification.portable import PortablePack, PortableProfile, files_in, write_files
from qualification.recording import Recorder, new_recording
from qualification.runner import conduct
from qualification.tasks.loading import simulated_task
from qualification.trial import Trial, TrialSpec, record_path
from sim_bridge.plant.truth import Truth
from skill_executor.packs.library import load_pack
from twinloop_io.files import writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_workers.pool import InProcess, Pool, open_pool
from twinloop_workers.scratch import scratch_folder


class LocalTrial:
    """Staged when it is made."""

    def __init__(
        self, profile: Profile, spec: TrialSpec, host: type[LocalCell] = LocalCell, copy: str = ""
    ) -> None:
        """A `copy` of the pack is run in its place, and the record still names the original."""
        self._skill = copy or spec.skill
        self._pack, task = load_pack(self._skill), simulated_task(self._skill, profile)
        self.cell = host(profile, spec.seed, spec.fault, task, spec.parameters)
        self.trial = Trial(spec, profile, self.cell.plant.truth(), task, self.cell.goal)

    def ticks(self, recorder: Recorder | None = None) -> Iterator[Truth]:
        """Runs it to its end."""
        cell, trial = self.cell, self.trial
        if recorder:
            recorder.fixtures(cell.executor.context.told.pose, "given")
        for _ in conduct(cell, trial, self._skill, trial.parameters_for(self._pack), recorder):
            yield trial.latest


def bag_of(spec: TrialSpec, bags: Path) -> Path:
    return bags / f"seed{spec.seed}"


def run_trial(
    profile: Profile,
    spec: TrialSpec,
    folder: Path | None = None,
    host: type[LocalCell] = LocalCell,
    bags: Path | None = None,
) -> dict[str, Any]:
    """The trial's summary. With a folder, its whole record is kept there; and so for its bag."""
    started_s = time.perf_counter()
    return _run(LocalTrial(profile, spec, host), profile, folder, bags, started_s)


def _run(
    staged: LocalTrial, profile: Profile, folder: Path | None, bags: Path | None, started_s: float
) -> dict[str, Any]:
    trial, spec = staged.trial, staged.trial.spec
    path = folder and trial.new_path(folder)
    if path:
        trial.save(path, 0.0)
    with new_recording(bag_of(spec, bags), profile) if bags else nullcontext() as recorder:
        if recorder:
            recorder.event("scene", seed=spec.seed)
        for _ in staged.ticks(recorder):
            pass
        if recorder:
            recorder.conclude(trial.summary(0.0))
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
    bags: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """In the order given. The results do not depend on the number of workers."""
    with open_pool(min(workers, len(specs))) as pool:
        yield from run_trials_on(pool, profile, specs, folder, host, bags)


def run_trials_on(
    pool: Pool,
    profile: Profile,
    specs: Iterable[TrialSpec],
    folder: Path | None = None,
    host: type[LocalCell] = LocalCell,
    bags: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """The packs and the robot's model are read once, by this call."""
    return run_jobs(pool, jobs_for([(profile, specs)]), folder, host, bags)


@dataclass(frozen=True)
class TrialJob:
    """All that a trial depends on."""

    profile: PortableProfile
    pack: PortablePack
    spec: TrialSpec


def jobs_for(groups: Iterable[tuple[Profile, Iterable[TrialSpec]]]) -> list[TrialJob]:
    jobs, pack_of = [], cache(PortablePack.of)
    for profile, specs in groups:
        portable = PortableProfile.of(profile)
        jobs += [TrialJob(portable, pack_of(spec.skill), spec) for spec in specs]
    return jobs


def run_jobs(
    pool: Pool,
    jobs: Sequence[TrialJob],
    folder: Path | None = None,
    host: type[LocalCell] = LocalCell,
    bags: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """Only this process writes to `folder` and `bags`, so a trial that runs again is kept once."""
    if bags:
        for bag in filter(os.path.lexists, (bag_of(job.spec, bags) for job in jobs)):
            raise InputError(f"{bag}: it exists. Choose another --record.")
        writable_folder(bags)
    if isinstance(pool, InProcess):  # Written as it runs, so that an interrupted one is kept.
        yield from map(partial(_run_job, host, folder, bags), jobs)
        return
    paths: deque[Path | None] = deque()

    def announced(job: TrialJob) -> TrialJob:
        if folder:
            paths.append(_keep_as_aborted(job, host, folder))
        return job

    work = partial(_run_away, host, bool(folder), bool(bags))
    with closing(pool.map(work, map(announced, jobs))) as results:
        for job, (summary, record, bag_files) in zip(jobs, results, strict=True):
            if folder:
                unannounced = record_path(folder, job.spec.seed)
                write_atomically(paths.popleft() or unannounced, record)
            if bags:
                own = {PROFILE_FILE: profile_yaml(job.profile.profile).encode()}
                write_files(bag_of(job.spec, bags), bag_files | own)
            yield summary


def _keep_as_aborted(job: TrialJob, host: type[LocalCell], folder: Path) -> Path | None:
    """Until its worker says otherwise. A start that is refused has no record."""
    trial = None
    with suppress(InputError), job.profile.opened() as profile, job.pack.opened() as copy:
        trial = LocalTrial(profile, job.spec, host, copy).trial
    if not trial:  # Its worker will raise that, in its turn.
        return None
    trial.save(path := trial.new_path(folder), 0.0)
    return path


def _run_job(
    host: type[LocalCell], folder: Path | None, bags: Path | None, job: TrialJob
) -> dict[str, Any]:
    started_s = time.perf_counter()
    with job.profile.opened() as profile, job.pack.opened() as copy:
        staged = LocalTrial(profile, job.spec, host, copy)
        return _run(staged, job.profile.profile, folder, bags, started_s)


def _run_away(
    host: type[LocalCell], keep: bool, record: bool, job: TrialJob
) -> tuple[dict[str, Any], bytes, dict[str, bytes]]:
    """The summary, the record, and the bag's files."""
    with scratch_folder() as scratch:
        folder, bags = writable_folder(scratch / "records"), scratch
        summary = _run_job(host, folder if keep else None, bags if record else None, job)
        return summary, b"".join(files_in(folder).values()), files_in(bag_of(job.spec, bags))
