"""One goal of the RunTrial action: stages a seeded trial on the plant, judges and records it."""

import json
import time
from pathlib import Path

from twinloop.action import RunTrial

from hardware_profiles.schema import Profile
from qualification.gating import require_gates
from qualification.plants import load_plant
from qualification.ros.cell_link import CellLink, RosCell
from qualification.ros.senses import Senses
from qualification.ros.waiting import Wait
from qualification.runner import conduct
from qualification.tasks.loading import load_for_plant
from qualification.trial import PlantTrial, Trial, TrialSpec
from sim_bridge.plant.errors import IDEAL
from twinloop_io.files import home, writable_folder
from twinloop_io.ros import messages
from twinloop_io.ros.actions import Goal
from twinloop_io.ros.node import CellNode
from twinloop_types.errors import CellError, InputError


def conduct_trial(node: CellNode, link: CellLink, profile: Profile, goal: Goal) -> Wait[None]:
    request, result, started_s = goal.request, RunTrial.Result(), time.monotonic()
    record: tuple[PlantTrial, Path] | None = None
    try:
        parameters = messages.parameters_from_msg(request.parameters)
        skill = load_for_plant(request.skill, profile)
        skill.pack.bind(parameters, partly=True)
        fault = skill.task.fault(request.fault)
        folder = writable_folder(home() / "trials")
        yield from link.started(plant=True)
        named = request.plant or (yield from link.plant_asked_for()) or IDEAL.name
        require_gates(profile, plant=(plant := load_plant(named, profile)))
        spec = TrialSpec(request.skill, request.seed, fault, parameters, plant=plant)
        scene = skill.task.stage(profile, spec.seed, parameters, plant)
        with Senses(node, profile, images=False) as senses:
            start, drawn = yield from link.set_scene(senses, spec, named)
            trial = PlantTrial(spec, skill, drawn, profile, start)
            record = trial, trial.announce(folder)
            senses.listen()
            with trial.recording(record[1].with_suffix(""), profile) as recorder:
                recorder.plant(scene)
                turns = conduct(RosCell(link, senses, of_plant=True), trial, recorder)
                yield from _follow(turns, link, trial, goal)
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


def _keep(trial: PlantTrial, path: Path, wall_s: float, result: RunTrial.Result) -> None:
    summary = trial.summary(wall_s)
    result.outcome, result.judged_success = summary["outcome"], summary["judged_success"]
    result.record_path, result.summary_json = str(path), json.dumps(summary)
    try:
        trial.save(path, wall_s)
    except InputError as error:
        result.error = str(error)
