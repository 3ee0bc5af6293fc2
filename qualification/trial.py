"""One trial's record: what was asked, what the executor claimed, and what the judge saw."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.judge import Judge
from sim_bridge.plant.faults import InjectedFault
from sim_bridge.plant.truth import Truth
from twinloop_types.files import write_atomically
from twinloop_types.outcomes import Progress, SkillResult

RECORD_FORMAT = 1
_TRACE_PERIOD_S = 0.1


@dataclass(frozen=True)
class TrialSpec:
    skill: str
    seed: int
    fault: InjectedFault = InjectedFault.NONE
    parameters: Mapping[str, str] = field(default_factory=dict)


class Trial:
    """Either host feeds it truth, progress and the result until it is `finished`."""

    def __init__(self, spec: TrialSpec, profile: Profile, start: Truth) -> None:
        self.spec = spec
        self.progress: Progress | None = None
        self.result: SkillResult | None = None
        self._profile_name = profile.name
        self._judge = Judge(start, profile.cell.rope.max_tension_n)
        self._start = self._latest = start
        self._trace: list[dict[str, Any]] = []
        self._traced_s = -np.inf

    @property
    def finished(self) -> bool:
        return self._judge.decided

    def observe(self, truth: Truth) -> None:
        if self.finished:
            return
        self._latest = truth
        if self.result:
            self._judge.watch(truth)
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
            "seed": self.spec.seed,
            "injected_fault": self.spec.fault.value,
            "parameters": dict(self.spec.parameters),
            **(self.result.to_json() if self.result and self.finished else aborted),
            "sim_s": round(end.scene_s - start.scene_s, 3),
            "wall_s": round(wall_s, 3),
            "judged_success": self._judge.success,
            "judge_objection": self._judge.objection,
            "truth": {
                "start_rope_points_m": _listed(start.rope_points_m),
                "rope_points_m": _listed(end.rope_points_m),
                "eyelet_center_m": _listed(end.eyelet_center_m),
                "eyelet_axis": _listed(end.eyelet_axis, decimals=12),
                "eyelet_radius_m": end.eyelet_radius_m,
                "peak_tension_n": _listed(end.peak_tension_n),
            },
        }

    def new_path(self, folder: Path) -> Path:
        return folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-seed{self.spec.seed}.json"

    def save(self, path: Path, wall_s: float) -> None:
        record = {"format": RECORD_FORMAT, **self.summary(wall_s), "trace": self._trace}
        write_atomically(path, json.dumps(record, allow_nan=False).encode())


def _listed(values: np.ndarray | float, decimals: int = 6) -> Any:
    """JSON has no NaN, which an unstable simulation leaves behind, so that becomes null."""
    return np.where(np.isfinite(values), np.round(values, decimals), None).tolist()  # type: ignore[call-overload]
