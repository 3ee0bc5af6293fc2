"""Qualification in a node: stages a seeded trial on the plant, judges it and records it."""

import json
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from std_srvs.srv import Trigger
from twinloop.action import ExecuteSkill, RunTrial
from twinloop.msg import Layout, PlantTruth
from twinloop.srv import StageScene

from hardware_profiles.schema import Profile
from qualification.trial import Trial, TrialSpec
from sim_bridge.plant.faults import injected_fault
from sim_bridge.plant.truth import Truth
from sim_bridge.ros.truth import truth_from_msg
from skill_executor.packs.library import load_pack
from twinloop_types.errors import CellError, InputError
from twinloop_types.files import home, writable_folder
from twinloop_types.outcomes import Purpose
from twinloop_types.ros import messages, names, qos
from twinloop_types.ros.actions import Goal, serve
from twinloop_types.ros.basic import to_seconds
from twinloop_types.ros.node import CellNode
from twinloop_types.ros.part import Health, Part
from twinloop_types.tasks import Task

_POLL_S = 0.05
_START_S = 60.0
_REPLY_S = 20.0
_SETTLE_S = 0.7
"""Simulated time for the new scene's pose and readings to reach every node, and for the twin to
believe the arm again after its jump home."""
_TARE_S = 2.5
"""The new scene's wrist has another offset, which perception first takes for a load."""


class QualificationPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile = node, profile
        self._conducting: Generator[None, None, None] | None = None
        self._skill_goal: Any = None
        self._retiring = False

    def connect(self) -> None:
        node, self._retiring = self._node, False
        self._truths = node.inbox(PlantTruth, names.PLANT_TRUTH, qos.reliable(100))
        self._fixture = node.create_publisher(PoseStamped, names.FIXTURE, qos.LATCHED)
        self._layout = node.create_publisher(Layout, names.LAYOUT, qos.LATCHED)
        self._stage = node.create_client(StageScene, names.STAGE_SCENE)
        self._stop = node.create_client(Trigger, names.STOP)
        self._resume = node.create_client(Trigger, names.RESUME)
        self._skills = ActionClient(node, ExecuteSkill, names.EXECUTE_SKILL)
        serve(node, RunTrial, names.RUN_TRIAL, self._begin)
        node.every(_POLL_S, lambda: self._conducting and next(self._conducting, None))

    def tick(self, now_s: float) -> None:
        """Trials run on the wall clock, so that they can time out when the plant's time stops."""

    @property
    def busy(self) -> bool:
        return self._conducting is not None

    def wind_down(self) -> bool:
        self._retiring = True
        return not self.busy

    def health(self) -> Health:
        return Health("OK", "in a trial" if self.busy else "idle")

    def _begin(self, goal: Goal) -> None:
        if not self._node.simulated:
            goal.end(RunTrial.Result(error="Trials need robot:=sim."), succeeded=False)
        elif self.busy or self._node.paused:
            goal.end(RunTrial.Result(error="The cell is busy."), succeeded=False)
        else:
            self._conducting = self._conduct(goal)

    def _conduct(self, goal: Goal) -> Generator[None, None, None]:
        request, result, started_s = goal.request, RunTrial.Result(), time.monotonic()
        record: tuple[Trial, Path] | None = None
        try:
            parameters = messages.parameters_from_msg(request.parameters)
            self._profile.require_equipment()
            pack = load_pack(request.skill)
            pack.bind(parameters, partly=True)
            fault = injected_fault(request.fault, pack.task)
            spec = TrialSpec(request.skill, request.seed, fault, parameters)
            folder = writable_folder(home() / "trials")
            start, drawn = yield from self._set_scene(spec, pack.task)
            trial = Trial(spec, self._profile, start, pack.task, drawn)
            record = trial, trial.new_path(folder)
            trial.save(record[1], 0.0)  # On disk before it starts, in case this process is killed.
            yield from self._run_skill(goal, trial, trial.parameters_for(pack))
        except (InputError, CellError) as error:
            result.error = str(error)
            if self._skill_goal:
                self._skill_goal.cancel_goal_async()
        if record:
            self._record(*record, time.monotonic() - started_s, result)
        self._conducting = self._skill_goal = None
        goal.end(
            result,
            succeeded=not (result.error or goal.cancel_requested),
            cancelled=goal.cancel_requested,
        )

    def _record(self, trial: Trial, path: Path, wall_s: float, result: RunTrial.Result) -> None:
        summary = trial.summary(wall_s)
        result.outcome, result.judged_success = summary["outcome"], summary["judged_success"]
        result.record_path, result.summary_json = str(path), json.dumps(summary)
        try:
            trial.save(path, wall_s)
        except InputError as error:
            result.error = str(error)

    def _set_scene(
        self, spec: TrialSpec, task: Task
    ) -> Generator[None, None, tuple[Truth, dict[str, str]]]:
        """Staging moves the plant's arm, so the twin is held meanwhile and resynchronized after."""
        for client, owner in ((self._stage, "plant"), (self._stop, "twin"), (self._resume, "twin")):
            yield from self._until(client.service_is_ready, _START_S, f"the {owner} to start")
        yield from self._until(self._skills.server_is_ready, _START_S, "the executor to start")
        yield from self._reply(self._stop.call_async(Trigger.Request()), "the twin to stop")
        yield from self._truth_after(0.0, 1.0)  # Time to brake, and to send the hold.
        request = StageScene.Request(
            seed=spec.seed,
            fault=spec.fault.value,
            task=task.value,
            parameters=messages.parameters_to_msg(spec.parameters),
        )
        staged = yield from self._reply(self._stage.call_async(request), "the plant to stage")
        if staged.error:
            raise InputError(staged.error)
        self._fixture.publish(staged.fixture)
        self._layout.publish(staged.layout)
        start = yield from self._truth_after(to_seconds(staged.fixture.header.stamp), _SETTLE_S)
        resumed = yield from self._reply(self._resume.call_async(Trigger.Request()), "a resume")
        if not resumed.success:
            raise CellError(f"The twin would not resume: {resumed.message}.")
        yield from self._truth_after(0.0, _TARE_S)
        return start, messages.parameters_from_msg(staged.parameters)

    def _run_skill(
        self, goal: Goal, trial: Trial, parameters: dict[str, str]
    ) -> Generator[None, None, None]:
        def on_feedback(message: Any) -> None:
            if self._conducting:
                trial.progress = messages.progress_from_msg(message.feedback.progress)
                goal.report(RunTrial.Feedback(progress=message.feedback.progress))

        request = ExecuteSkill.Goal(
            skill=goal.request.skill,
            parameters=messages.parameters_to_msg(parameters),
            purpose=Purpose.CAMPAIGN.value,
        )
        sent = self._skills.send_goal_async(request, feedback_callback=on_feedback)
        self._skill_goal = yield from self._reply(sent, "the executor to take the goal")
        ended, cancelling = self._skill_goal.get_result_async(), False
        heard, heard_s = trial.progress, time.monotonic()
        while not trial.finished:
            if goal.cancel_requested and not cancelling:
                cancelling = bool(self._skill_goal.cancel_goal_async())
            for message in (yield from self._next_truths()):
                trial.observe(truth_from_msg(message))
            if ended.done():
                trial.result = messages.result_from_msg(ended.result().result)
            elif trial.progress is not heard:
                heard, heard_s = trial.progress, time.monotonic()
            elif time.monotonic() - heard_s > _REPLY_S:
                raise CellError(f"Waited {_REPLY_S:g} s for word from the executor.")

    def _truth_after(self, stamp_s: float, further_s: float) -> Generator[None, None, Truth]:
        """The truth once `further_s` of simulated time has passed, from now and from a stamp."""
        list(self._truths.drain())
        first_s = None
        while True:
            for message in (yield from self._next_truths(_START_S)):
                if to_seconds(message.header.stamp) > stamp_s:
                    first_s = message.scene_s if first_s is None else first_s
                    if message.scene_s - first_s >= further_s:
                        return truth_from_msg(message)

    def _next_truths(self, timeout_s: float = _REPLY_S) -> Generator[None, None, list[PlantTruth]]:
        taken: list[PlantTruth] = []

        def any_taken() -> bool:
            taken.extend(self._truths.drain())
            return bool(taken)

        yield
        yield from self._until(any_taken, timeout_s, "the plant to take a step")
        return taken

    def _reply(self, future: Any, what: str) -> Generator[None, None, Any]:
        yield from self._until(future.done, _REPLY_S, what)
        return future.result()

    def _until(
        self, condition: Callable[[], bool], timeout_s: float, what: str
    ) -> Generator[None, None, None]:
        deadline_s = time.monotonic() + timeout_s
        while not self._retiring:
            if condition():
                return
            if time.monotonic() > deadline_s:
                raise CellError(f"Waited {timeout_s:g} s for {what}.")
            yield
        raise CellError("The cell was shut down in mid-trial.")
