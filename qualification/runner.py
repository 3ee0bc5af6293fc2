"""Runs one trial: on a cell in this process or over ROS, for the plant or an operator to judge."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from qualification.recording import Recorder
from qualification.trial import OperatorTrial, Trial
from sim_bridge.plant.truth import Truth
from skill_executor.context import Wait
from skill_executor.packs.library import load_entities, load_pack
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


def conduct(
    cell: TrialCell,
    trial: Trial | OperatorTrial,
    skill: str,
    parameters: Mapping[str, str],
    recorder: Recorder | None = None,
) -> Wait[None]:
    """To the trial's end, which the pack's timeout bounds. It yields after each turn."""
    if recorder:
        recorder.goal(parameters)
        recorder.shapes(load_entities(skill, load_pack(skill)).values())
        if isinstance(trial, Trial):
            recorder.aim(trial.task.aim(trial.start, trial.goal), trial.start)
    cell.start_skill(skill, parameters)
    while not trial.finished:
        truths, trial.progress, trial.result = yield from cell.turn(recorder)
        for truth in truths:
            trial.observe(truth)
        yield
