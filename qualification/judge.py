"""Decides from the plant's truth whether a trial succeeded, whatever the skill claims."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TypeAlias

from hardware_profiles.schema import Cell
from sim_bridge.plant.truth import Truth

STEADY_S = 0.25
MET_AT_START = "the goal was met before the skill began"


Goal: TypeAlias = Mapping[str, str]
"""The parameters that a scene draws, as text."""


class Criterion(ABC):
    """What a task asks, in terms of the plant's truth. It shares no code with the skills."""

    def __init__(self, start: Truth, cell: Cell, goal: Goal) -> None:
        self.start, self.cell, self.goal = start, cell, goal
        self.max_tension_n = cell.rope.max_tension_n

    def witness(self, truth: Truth) -> None:  # noqa: B027
        """Called while the skill runs."""

    def met_at(self, start: Truth) -> bool:
        """Whether a start leaves the skill nothing to do."""
        return self.objection(start, start) is None

    @abstractmethod
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        """Why the goal is not met at this instant, or None. The skill ended at `ended`."""


class Judge:
    """Watches for STEADY_S once the skill has ended."""

    def __init__(self, start: Truth, criterion: Criterion) -> None:
        self.objection: str | None = None
        self.decided = False
        self.criterion = criterion
        self._ended: Truth | None = None
        self.met_at_start = criterion.met_at(start)
        if self.met_at_start:
            self.objection = MET_AT_START

    def watch(self, truth: Truth) -> None:
        ended = self._ended = self._ended or truth
        self.objection = (
            self.objection or self._invalid(truth) or self.criterion.objection(truth, ended)
        )
        self.decided = truth.scene_s - ended.scene_s >= STEADY_S

    @property
    def success(self) -> bool:
        return self.decided and self.objection is None

    def _invalid(self, truth: Truth) -> str | None:
        if not truth.physics_healthy:
            return "the simulation went unstable, overflowed, or let the rope pass through itself"
        if truth.peak_tension_n > self.criterion.max_tension_n:
            return (
                f"the rope's tension reached {truth.peak_tension_n:.1f} N, and the simulation "
                f"is valid to {self.criterion.max_tension_n} N"
            )
        return None
