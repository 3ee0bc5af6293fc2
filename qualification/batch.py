"""Seeded trials in the one-process host, here or on workers."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import starmap
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml
from qualification.controller_host import ControllerCell
from qualification.host import LocalCell
from qualification.ledger.files import PROFILE_FILE
from qualification.portable import (
    PortablePack,
    PortablePlant,
    PortableProfile,
    files_in,
    write_files,
)
from qualification.recording import Recorder
from qualification.runner import conduct
from qualification.tasks.loading import load_for_plant
from qualification.trial import PlantTrial, TrialSpec, record_path
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.truth import Truth
from skill_executor.steps.run_policy import controller_step
from twinloop_io.files import writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.outcomes import Outcome
from twinloop_workers.pool import InProcess, Pool
from twinloop_workers.scratch import scratch_folder


class LocalTrial:
    """Staged when it is made."""

    def __init__(
        self,
        profile: Profile,
        spec: TrialSpec,
        host: type[LocalCell] = LocalCell,
        copy: str = "",
        plant: PlantSpec | None = None,
    ) -> None:
        """Copies of the pack and the `plant` run in their place. The record names the originals."""
        plant = plant or spec.plant
        self._staged_s, skill = time.perf_counter(), load_for_plant(copy or spec.skill, profile)
        if controller_step(next(skill.pack.extreme_plans()).procedure) and host is LocalCell:
            host = ControllerCell
        self.cell = host(profile, spec.seed, spec.fault, skill.task, spec.parameters, plant)
        self.cell.executor.admission.servers = spec.servers
        self.cell.executor.admission.trial_policies = spec.policies
        self.trial = PlantTrial(spec, skill, self.cell.goal, profile, self.cell.plant.truth())

    @property
    def wall_s(self) -> float:
        return time.perf_counter() - self._staged_s

    def ticks(self, recorder: Recorder | None = None) -> Iterator[Truth]:
        """Runs it to its end."""
        if recorder:
            recorder.plant(self.cell.scene)
            recorder.fixtures(self.cell.executor.context.told.pose, "given")
        for _ in conduct(self.cell, self.trial, recorder):
            yield self.trial.latest
        result, judge = self.trial.result, self.trial.judge
        if isinstance(self.cell, ControllerCell) and result and not (result.fault or judge.success):
            fault = Fault(
                FaultCode.NOT_VERIFIED, "a controller verifies nothing, and the judge objects"
            )
            self.trial.result = replace(result, outcome=Outcome.FAILED, fault=fault)

    def run(self, profile: Profile, folder: Path | None, bags: Path | None) -> dict[str, Any]:
        """`profile` is the one to keep with the bag, whose files are the user's own."""
        trial = self.trial
        path = folder and trial.announce(folder)
        with (
            trial.recording(bag_of(trial.spec, bags), profile)
            if bags
            else nullcontext() as recorder
        ):
            for _ in self.ticks(recorder):
                pass
        wall_s = self.wall_s
        if path:
            trial.save(path, wall_s)
        return trial.summary(wall_s)


@dataclass(frozen=True)
class TrialJob:
    """All that a trial depends on."""

    profile: PortableProfile
    pack: PortablePack
    plant: PortablePlant
    spec: TrialSpec
    host: type[LocalCell] = LocalCell

    @contextmanager
    def staged(self) -> Iterator[LocalTrial]:
        with (
            self.profile.opened() as profile,
            self.pack.opened() as copy,
            self.plant.opened() as plant,
        ):
            yield LocalTrial(profile, self.spec, self.host, copy, plant)

    def run(self, folder: Path | None, bags: Path | None) -> dict[str, Any]:
        with self.staged() as staged:
            return staged.run(self.profile.profile, folder, bags)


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
    return LocalTrial(profile, spec, host).run(profile, folder, bags)


def run_trials_on(
    pool: Pool,
    profile: Profile,
    specs: Iterable[TrialSpec],
    folder: Path | None = None,
    host: type[LocalCell] = LocalCell,
    bags: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """In the order given, and the same on any pool."""
    return run_jobs(pool, jobs_for(profile, specs, host), folder, bags)


def jobs_for(
    profile: Profile, specs: Iterable[TrialSpec], host: type[LocalCell] = LocalCell
) -> list[TrialJob]:
    """The packs and the models are read once, by this call."""
    portable, pack_of = PortableProfile.of(profile), cache(PortablePack.of)
    specs = list(specs)
    plants = {id(spec.plant): spec.plant for spec in specs}
    plant_of = {key: PortablePlant.of(plant) for key, plant in plants.items()}
    return [
        TrialJob(portable, pack_of(spec.skill), plant_of[id(spec.plant)], spec, host)
        for spec in specs
    ]


def run_jobs(
    pool: Pool, jobs: Sequence[TrialJob], folder: Path | None = None, bags: Path | None = None
) -> Iterator[dict[str, Any]]:
    """Only this process writes to `folder` and `bags`, so a trial that runs again is kept once."""
    if bags:
        for bag in filter(os.path.lexists, (bag_of(job.spec, bags) for job in jobs)):
            raise InputError(f"{bag}: it exists. Choose another --record.")
        writable_folder(bags)
    if isinstance(pool, InProcess):  # Written as it runs, so that an interrupted one is kept.
        yield from (job.run(folder, bags) for job in jobs)
        return
    paths: dict[int, Path] = {}

    def announced(number: int, job: TrialJob) -> TrialJob:
        if folder:
            # A start that is refused has no record. Its worker will raise that, in its turn.
            with suppress(InputError), job.staged() as staged:
                paths[number] = staged.trial.announce(folder)
        return job

    work = partial(_run_away, bool(folder), bool(bags))
    with closing(pool.map(work, starmap(announced, enumerate(jobs)))) as results:
        for number, (summary, record, bag_files) in enumerate(results):
            job = jobs[number]
            if folder:
                write_atomically(paths.get(number) or record_path(folder, job.spec.seed), record)
            if bags:
                own = {PROFILE_FILE: profile_yaml(job.profile.profile).encode()}
                write_files(bag_of(job.spec, bags), bag_files | own)
            yield summary


def _run_away(
    keep: bool, record: bool, job: TrialJob
) -> tuple[dict[str, Any], bytes, dict[str, bytes]]:
    """The summary, the record, and the bag's files."""
    with scratch_folder() as bags:
        folder = writable_folder(bags / "records")
        summary = job.run(folder if keep else None, bags if record else None)
        return summary, b"".join(files_in(folder).values()), files_in(bag_of(job.spec, bags))
