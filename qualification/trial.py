"""One trial's record: what was asked, what the executor claimed, and what the judge saw."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml
from qualification.judge import Goal, Judge
from qualification.plants import load_plant
from qualification.recording import Recorder, new_recording
from qualification.tasks.loading import LoadedSkill
from sim_bridge.plant.errors import ERROR_KINDS, IDEAL, PlantSpec
from sim_bridge.plant.faults import NO_FAULT
from sim_bridge.plant.truth import Truth
from sim_bridge.world.outlines import listed
from skill_executor.packs.policies import Identities
from skill_executor.policies.addresses import Servers
from twinloop_io.files import write_atomically
from twinloop_types.outcomes import Progress, SkillResult
from twinloop_workers.scratch import scratch_folder

RECORD_FORMAT = 1
_TRACE_PERIOD_S = 0.1


@dataclass(frozen=True)
class TrialSpec:
    skill: str
    seed: int
    fault: str = NO_FAULT
    parameters: Mapping[str, str] = field(default_factory=dict)
    failed_gates: tuple[str, ...] = ()
    """Those in spite of which the user has asked for it."""
    plant: PlantSpec = IDEAL
    servers: Servers = field(default_factory=dict)
    policies: Identities = field(default_factory=dict)
    """What its servers must be."""
    every_image: bool = False
    """In its bag."""


class Trial:
    """It is fed the cell's reports until `finished`. A person then judges it."""

    def __init__(self, spec: TrialSpec, skill: LoadedSkill, goal: Goal) -> None:
        self.spec, self.skill, self.goal = spec, skill, goal
        taken = {name: value for name, value in goal.items() if name in skill.pack.parameters}
        self.parameters = taken | dict(spec.parameters)
        """Those that were given, and as much of the scene's goal as the pack takes."""
        self.progress: Progress | None = None
        self.result: SkillResult | None = None

    @property
    def finished(self) -> bool:
        return self.result is not None

    def record_goal(self, recorder: Recorder) -> None:
        recorder.goal(self.parameters, self.skill.entities.values())

    def observe(self, truth: Truth) -> None:
        """A plant that stands in for the robot has no say."""


class PlantTrial(Trial):
    """With the plant as its judge."""

    def __init__(
        self, spec: TrialSpec, skill: LoadedSkill, goal: Goal, profile: Profile, start: Truth
    ) -> None:
        super().__init__(spec, skill, goal)
        self._profile_name = profile.name
        self.judge = Judge(start, skill.task.criterion(start, profile.cell, goal))
        self.start = self.latest = start
        self._trace: list[dict[str, Any]] = []
        self._traced_s = -np.inf

    @property
    def finished(self) -> bool:
        return self.judge.decided

    def record_goal(self, recorder: Recorder) -> None:
        super().record_goal(recorder)
        recorder.aim(self.skill.task.aim(self.start, self.goal), self.start)

    def observe(self, truth: Truth) -> None:
        if self.finished:
            return
        self.latest = truth
        if self.result:
            self.judge.watch(truth)
        else:
            self.judge.criterion.witness(truth)
        if self.progress and truth.scene_s - self._traced_s >= _TRACE_PERIOD_S - 1e-6:
            self._traced_s, cause = truth.scene_s, self.progress.recovering_from
            self._trace.append(
                {
                    "time_s": round(truth.scene_s - self.start.scene_s, 3),
                    "step": self.progress.step,
                    "attempt": self.progress.attempt,
                    "recovering_from": cause.code.value if cause else None,
                    "qpos": listed(truth.qpos, 6),
                }
            )

    def summary(self, wall_s: float) -> dict[str, Any]:
        """An unfinished trial is `aborted`, and never a success."""
        start, end = self.start, self.latest
        aborted = {"outcome": "aborted", "fault": None, "message": None, "recoveries": list[str]()}
        return {
            "skill": self.spec.skill,
            "profile": self._profile_name,
            "evidence": "simulation",
            "plant": self.spec.plant.name,
            "failed_gates": list(self.spec.failed_gates),
            "seed": self.spec.seed,
            "injected_fault": self.spec.fault,
            "parameters": dict(self.spec.parameters),
            "task": self.skill.task.name,
            "goal": dict(self.goal),
            **(self.result.to_json() if self.result and self.finished else aborted),
            "sim_s": round(end.scene_s - start.scene_s, 3),
            "wall_s": round(wall_s, 3),
            "judged_success": self.judge.success,
            "judge_objection": self.judge.objection,
            "truth": self._truth(),
        }

    def _truth(self) -> dict[str, Any]:
        start, end = self.start, self.latest
        entities = {
            name: {
                "start_position_m": listed(start.entities[name].pose.position_m, 6),
                "start_quat_xyzw": listed(start.entities[name].pose.quat_xyzw, 9),
                "position_m": listed(each.pose.position_m, 6),
                "quat_xyzw": listed(each.pose.quat_xyzw, 9),
            }
            for name, each in end.entities.items()
        }
        return self.skill.task.report(start, end, self.goal) | {
            "entities": entities,
            "tool_position_m": listed(end.cell_from_tool.position_m, 6),
            "peak_contact_n": listed(end.peak_contact_n, 3),
            "plant_errors": dict(self.spec.plant.draw(self.spec.seed).amounts),
        }

    def announce(self, folder: Path) -> Path:
        """Its record says `aborted` until it is saved again, in case this process is killed."""
        self.save(path := record_path(folder, self.spec.seed), 0.0)
        return path

    @contextmanager
    def recording(self, bag: Path, profile: Profile) -> Iterator[Recorder]:
        """Outside a campaign, whose ledger has the seed and the result."""
        with new_recording(bag, profile, every_image=self.spec.every_image) as recorder:
            recorder.event("scene", seed=self.spec.seed)
            yield recorder
            recorder.conclude(self.summary(0.0))

    def save(self, path: Path, wall_s: float) -> None:
        record = {"format": RECORD_FORMAT, **self.summary(wall_s), "trace": self._trace}
        if built := self.spec.plant.profile:
            record["plant_profile"] = profile_yaml(built)
        write_atomically(path, json.dumps(record, allow_nan=False).encode())


def recorded_plant(record: Mapping[str, Any], declared: Profile) -> PlantSpec:
    """With the errors that it drew, whatever a plant of that name would draw today."""
    errors = record["truth"].get("plant_errors", {})
    ranges = {kind: (float(amount), float(amount)) for kind, amount in errors.items()}
    if not (ranges.keys() <= ERROR_KINDS.keys() and np.isfinite([*ranges.values()]).all()):
        raise ValueError("not a plant's errors")
    built = None
    if text := record.get("plant_profile"):
        with scratch_folder() as folder:
            write_atomically(path := folder / "plant_profile", text.encode())
            built = load_plant(path, declared).profile
    return PlantSpec(str(record.get("plant", IDEAL.name)), ranges, built)


def record_path(folder: Path, seed: int) -> Path:
    """A name that no file has yet."""
    return folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-seed{seed}.json"
