"""One trial's record: what was asked, what the executor claimed, and what the judge saw."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.criteria import Goal, criterion_for
from qualification.judge import Judge
from sim_bridge.plant.faults import InjectedFault
from sim_bridge.plant.truth import Truth
from skill_executor.packs.schema import Pack
from twinloop_io.files import write_atomically
from twinloop_types.outcomes import Progress, SkillResult
from twinloop_types.tasks import Task

RECORD_FORMAT = 1
_TRACE_PERIOD_S = 0.1


@dataclass(frozen=True)
class TrialSpec:
    skill: str
    seed: int
    fault: InjectedFault = InjectedFault.NONE
    parameters: Mapping[str, str] = field(default_factory=dict)
    failed_gates: tuple[str, ...] = ()
    """Those in spite of which the user has asked for it."""


class Trial:
    """Either host feeds it truth, progress and the result until it is `finished`."""

    def __init__(
        self, spec: TrialSpec, profile: Profile, start: Truth, task: Task, goal: Goal
    ) -> None:
        self.spec, self._task, self._goal = spec, task, goal
        self.progress: Progress | None = None
        self.result: SkillResult | None = None
        self._profile_name = profile.name
        self._judge = Judge(start, criterion_for(task, start, profile.cell, goal))
        self._start = self._latest = start
        self._trace: list[dict[str, Any]] = []
        self._traced_s = -np.inf

    def parameters_for(self, pack: Pack) -> dict[str, str]:
        return goal_parameters(pack, self._goal, self.spec.parameters)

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
        self._latest = truth
        if self.result:
            self._judge.watch(truth)
        else:
            self._judge.criterion.witness(truth)
        if self.progress and truth.scene_s - self._traced_s >= _TRACE_PERIOD_S - 1e-6:
            self._traced_s, cause = truth.scene_s, self.progress.recovering_from
            self._trace.append(
                {
                    "time_s": round(truth.scene_s - self._start.scene_s, 3),
                    "step": self.progress.step,
                    "attempt": self.progress.attempt,
                    "recovering_from": cause.code.value if cause else None,
                    "qpos": _listed(truth.qpos),
                }
            )

    def summary(self, wall_s: float) -> dict[str, Any]:
        """An unfinished trial is `aborted`, and never a success."""
        start, end = self._start, self._latest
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
            "injected_fault": self.spec.fault.value,
            "parameters": dict(self.spec.parameters),
            "task": self._task.value,
            "goal": dict(self._goal),
            **(self.result.to_json() if self.result and self.finished else aborted),
            "sim_s": round(end.scene_s - start.scene_s, 3),
            "wall_s": round(wall_s, 3),
            "judged_success": self._judge.success,
            "judge_objection": self._judge.objection,
            "truth": self._truth(),
        }

    def _truth(self) -> dict[str, Any]:
        start, end = self._start, self._latest
        before, after = start.struck or start.item, end.struck or end.item
        if before and after:
            target_m = [float(self._goal[name]) for name in ("target_x_m", "target_y_m")]
            truth = {
                "start_object_position_m": _listed(before.pose.position_m),
                "object_position_m": _listed(after.pose.position_m),
                "target_position_m": [*target_m, _listed(before.pose.position_m[2])],
                "object_shape": after.shape.value,
                "object_size_m": _listed(after.size_m),
            }
            if end.struck and start.item and end.item:
                truth["start_first_position_m"] = _listed(start.item.pose.position_m)
                truth["first_position_m"] = _listed(end.item.pose.position_m)
                truth["first_size_m"] = _listed(end.item.size_m)
            return truth
        return {
            "start_rope_points_m": _listed(start.rope_points_m),
            "rope_points_m": _listed(end.rope_points_m),
            "eyelet_center_m": _listed(end.eyelet_center_m),
            "eyelet_axis": _listed(end.eyelet_axis, decimals=12),
            "eyelet_radius_m": end.eyelet_radius_m,
            "peak_tension_n": _listed(end.peak_tension_n),
            "anchor_pull_n": _listed(end.anchor_pull_n),
            "clip_positions_m": [_listed(clip.position_m) for clip in end.clips],
            "clip_axes": [_listed(clip.rotation[:, 0]) for clip in end.clips],
        }

    def new_path(self, folder: Path) -> Path:
        return record_path(folder, self.spec.seed)

    def save(self, path: Path, wall_s: float) -> None:
        record = {"format": RECORD_FORMAT, **self.summary(wall_s), "trace": self._trace}
        write_atomically(path, json.dumps(record, allow_nan=False).encode())


def record_path(folder: Path, seed: int) -> Path:
    """A name that no file has yet."""
    return folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-seed{seed}.json"


def goal_parameters(pack: Pack, drawn: Goal, given: Mapping[str, str]) -> dict[str, str]:
    """Those that were given, and as much of the scene's goal as the pack takes."""
    return {name: value for name, value in drawn.items() if name in pack.parameters} | dict(given)


def _listed(values: np.ndarray | float, decimals: int = 6) -> Any:
    """JSON has no NaN, which an unstable simulation leaves behind, so that becomes null."""
    return np.where(np.isfinite(values), np.round(values, decimals), None).tolist()  # type: ignore[call-overload]
