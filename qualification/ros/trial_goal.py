"""One goal of the RunTrial action: stages a seeded trial on the plant, judges and records it."""

import json
import time
from pathlib import Path

from twinloop.action import RunTrial

from hardware_profiles.schema import Profile
from qualification.gating import require_gates
from qualification.recording import new_recording
from qualification.ros.cell_link import CellLink, RosCell
from qualification.ros.senses import Senses
from qualification.ros.waiting import Wait
from qualification.runner import conduct
from qualification.tasks.loading import simulated_task
from qualification.trial import Trial, TrialSpec
from skill_executor.packs.library import load_pack
from twinloop_io.files import home, writable_folder
from twinloop_io.ros import messages
from twinloop_io.ros.actions import Goal
from twinloop_io.ros.node import CellNode
from twinloop_types.errors import CellError, InputError


def conduct_trial(node: CellNode, link: CellLink, profile: Profile, goal: Goal) -> Wait[None]:
    request, result, started_s = goal.request, RunTrial.Result(), time.monotonic()
    record: tuple[Trial, Path] | None = None
    try:
        parameters = messages.parameters_from_msg(request.parameters)
        pack, task = load_pack(request.skill), simulated_task(request.skill, profile)
        require_gates(profile)
        pack.bind(parameters, partly=True)
        spec = TrialSpec(request.skill, request.seed, task.fault(request.fault), parameters)
        folder = writable_folder(home() / "trials")
        yield from link.started(plant=True)
        with Senses(node, profile, images=False) as senses:
            start, drawn = yield from link.set_scene(senses, spec)
            trial = Trial(spec, profile, start, task, drawn)
            record = trial, trial.new_path(folder)
            trial.save(record[1], 0.0)  # On disk before it starts, in case this process is killed.
            senses.listen()
            with new_recording(record[1].with_suffix(""), profile) as recorder:
                recorder.event("scene", seed=spec.seed)
                cell, parameters = RosCell(link, senses, of_plant=True), trial.parameters_for(pack)
                turns = conduct(cell, trial, spec.skill, parameters, recorder)
                yield from _follow(turns, link, trial, goal)
                recorder.conclude(trial.summary(0.0))
    except (InputError, CellError) as error:
        result.error = str(error)
        link.abandon(hold=False)
    if record:
        _keep(*record, time.monotonic() - started_s, result)
    cancelled = goal.cancel_requested
    goal.end(result, succeeded=not (result.error or cancelled), cancelled=cancelled)


def _follow(turns: Wait[None], link: CellLink, trial: Trial, goal: Goal) -> Wait[None]:
    reported = None
    for _ in turns:
        if goal.cancel_requested and link.call:
            link.call.cancel()
        if trial.progress and trial.progress is not reported:
            reported = trial.progress
            goal.report(RunTrial.Feedback(progress=messages.progress_to_msg(reported)))
        yield


def _keep(trial: Trial, path: Path, wall_s: float, result: RunTrial.Result) -> None:
    summary = trial.summary(wall_s)
    result.outcome, result.judged_success = summary["outcome"], summary["judged_success"]
    result.record_path, result.summary_json = str(path), json.dumps(summary)
    try:
        trial.save(path, wall_s)
    except InputError as error:
        result.error = str(error)
