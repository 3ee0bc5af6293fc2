"""One trial's record: what was asked, what the executor claimed, and what the judge saw."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.judge import Goal, Judge
from qualification.tasks.task import Task
from sim_bridge.plant.faults import NO_FAULT
from sim_bridge.plant.truth import Truth
from sim_bridge.world.outlines import listed
from skill_executor.packs.schema import Pack
from twinloop_io.files import write_atomically
from twinloop_types.outcomes import Progress, SkillResult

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


class Trial:
    """With the plant as its judge. It is fed truth, progress and the result until `finished`."""

    def __init__(
        self, spec: TrialSpec, profile: Profile, start: Truth, task: Task, goal: Goal
    ) -> None:
        self.spec, self.task, self.goal = spec, task, goal
        self.progress: Progress | None = None
        self.result: SkillResult | None = None
        self._profile_name = profile.name
        self._judge = Judge(start, task.criterion(start, profile.cell, goal))
        self.start = self.latest = start
        self._trace: list[dict[str, Any]] = []
        self._traced_s = -np.inf

    def parameters_for(self, pack: Pack) -> dict[str, str]:
        return goal_parameters(pack, self.goal, self.spec.parameters)

    @property
    def finished(self) -> bool:
        return self._judge.decided

    @property
    def met_at_start(self) -> bool:
        return self._judge.met_at_start

    @property
    def judgement(self) -> tuple[bool, str | None]:
        """Whether the judge passes it, and why not."""
        return self._judge.success, self._judge.objection

    def observe(self, truth: Truth) -> None:
        if self.finished:
            return
        self.latest = truth
        if self.result:
            self._judge.watch(truth)
        else:
            self._judge.criterion.witness(truth)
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
        aborted: dict[str, Any] = {
            "outcome": "aborted",
            "fault": None,
            "message": None,
            "recoveries": [],
        }
        return {
            "skill": self.spec.skill,
            "profile": self._profile_name,
            "evidence": "simulation",
            "failed_gates": list(self.spec.failed_gates),
            "seed": self.spec.seed,
            "injected_fault": self.spec.fault,
            "parameters": dict(self.spec.parameters),
            "task": self.task.name,
            "goal": dict(self.goal),
            **(self.result.to_json() if self.result and self.finished else aborted),
            "sim_s": round(end.scene_s - start.scene_s, 3),
            "wall_s": round(wall_s, 3),
            "judged_success": self._judge.success,
            "judge_objection": self._judge.objection,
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
        return self.task.report(start, end, self.goal) | {
            "entities": entities,
            "tool_position_m": listed(end.cell_from_tool.position_m, 6),
            "peak_contact_n": listed(end.peak_contact_n, 3),
        }

    def new_path(self, folder: Path) -> Path:
        return record_path(folder, self.spec.seed)

    def save(self, path: Path, wall_s: float) -> None:
        record = {"format": RECORD_FORMAT, **self.summary(wall_s), "trace": self._trace}
        write_atomically(path, json.dumps(record, allow_nan=False).encode())


@dataclass
class OperatorTrial:
    """With a person as its judge, who is asked once it is `finished`."""

    progress: Progress | None = None
    result: SkillResult | None = None

    @property
    def finished(self) -> bool:
        return self.result is not None

    def observe(self, truth: Truth) -> None:
        """A plant that stands in for the robot has no say."""


def record_path(folder: Path, seed: int) -> Path:
    """A name that no file has yet."""
    return folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-seed{seed}.json"


def goal_parameters(pack: Pack, drawn: Goal, given: Mapping[str, str]) -> dict[str, str]:
    """Those that were given, and as much of the scene's goal as the pack takes."""
    return {name: value for name, value in drawn.items() if name in pack.parameters} | dict(given)
