"""Runs one trial: on a cell in this process or over ROS, for the plant or an operator to judge."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from qualification.recording import Recorder
from qualification.trial import Trial
from sim_bridge.plant.truth import Truth
from skill_executor.context import Wait
from twinloop_types.outcomes import Progress, SkillResult


class Turn(NamedTuple):
    """What a cell has reported since the last one. The truths are no older than the result."""

    truths: Sequence[Truth]
    progress: Progress | None
    result: SkillResult | None


class TrialCell(Protocol):
    def start_skill(self, skill: str, parameters: Mapping[str, str]) -> None: ...

    def turn(self, recorder: Recorder | None) -> Wait[Turn]:
        """Lets time pass, and records what the cell reports meanwhile."""


def conduct(cell: TrialCell, trial: Trial, recorder: Recorder | None = None) -> Wait[None]:
    """To the trial's end, which the pack's timeout bounds. It yields after each turn."""
    if recorder:
        trial.record_goal(recorder)
    cell.start_skill(trial.skill.path, trial.parameters)
    while not trial.finished:
        truths, trial.progress, trial.result = yield from cell.turn(recorder)
        for truth in truths:
            trial.observe(truth)
        yield
