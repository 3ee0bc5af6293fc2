"""A surveyed profile in the making, with the list of what changed."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from twinloop_runtime.survey.estimate import Estimate
from twinloop_runtime.survey.fit import TOUCH_SIGMA_M
from twinloop_runtime.survey.run import Findings
from twinloop_types.geometry import Array


@dataclass(frozen=True)
class Change:
    key: str
    before: Any
    after: Any
    sigma: float | None
    text: str


@dataclass
class Report:
    profile: Profile
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out, and what is left to do."""
    errors: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Against the declared profile, by the kinds that margins have: the amount and its sigma."""
    left: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The same against the new profile."""


class Draft:
    """A profile that is being changed, key by key."""

    def __init__(self, findings: Findings, estimate: Estimate) -> None:
        self.findings, self.estimate, self.profile = findings, estimate, estimate.profile
        self.content = self.profile.model_dump(mode="json", exclude_none=True)
        self.report, self.sigmas = Report(self.profile), dict[str, Any]()
        self.kinematics = Kinematics(self.profile)

    def measured(self, unknown: int, sigma_key: str, kind: str) -> tuple[float, float]:
        amount, sigma = float(self.estimate.values[unknown]), self.estimate.sigma(unknown)
        sigma = math.hypot(sigma, TOUCH_SIGMA_M)  # All touches share the give of the fingertips.
        self.note_error(sigma_key, kind, amount, sigma)
        return amount, sigma

    def note_error(self, sigma_key: str, kind: str, amount: float, sigma: float) -> None:
        self.sigmas[sigma_key] = rounded(sigma)
        self.report.errors[kind], self.report.left[kind] = (float(amount), sigma), (0.0, sigma)

    def change(self, key: str, value: Any, sigma: float | None, text: str) -> None:
        before: Any = self.content
        overlay = after = value if isinstance(value, dict) else rounded(value)
        for part in key.split("."):
            before = (before or {}).get(part)
        for part in reversed(key.split(".")):
            overlay = {part: overlay}
        self.content = merged(self.content, overlay)
        self.report.changes.append(Change(key, before, after, sigma and rounded(sigma), text))

    def grid_m(self, over_m: float) -> Array:
        cell = self.profile.cell
        spans_m = np.linspace(*cell.work_x_m, 7), np.linspace(*cell.work_y_m, 7)
        level_m = np.reshape(np.meshgrid(*spans_m, [cell.table_height_m + over_m]), (3, -1)).T
        return self.estimate.robot_from_level.apply(level_m)


def rounded(value: Any) -> Any:
    return np.round(value, 6).tolist()


def in_mm(amount_m: float, sigma_m: float, more: str, less: str) -> str:
    return f"{abs(amount_m) * 1e3:.2f} ± {sigma_m * 1e3:.2f} mm {more if amount_m > 0 else less}"
