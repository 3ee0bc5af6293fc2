"""The executor as a process, serving the ExecuteSkill action."""

from twinloop import msg
from twinloop.action import ExecuteSkill

from hardware_profiles.loading import load_profile
from skill_executor.executor import Executor, SkillRun
from twinloop_types.outcomes import Outcome, Progress, SkillResult
from twinloop_types.ros import messages, names, qos
from twinloop_types.ros.actions import Goal, serve
from twinloop_types.ros.fixture import FixtureInbox
from twinloop_types.ros.node import CellNode

_FEEDBACK_PERIOD_S = 0.5
"""Besides at every change of step."""


class ExecutorNode(CellNode):
    def __init__(self) -> None:
        super().__init__("executor")
        profile = load_profile(self.profile_name)
        self._skills = Executor(profile, external=not self.simulated)
        self._active: tuple[Goal, SkillRun] | None = None
        self._reported: Progress | None = None
        self._fixture = FixtureInbox(self, profile.frame)
        self._twin = self.inbox(msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._rope = self.inbox(msg.RopeEstimate, names.ROPE, qos.sensor(1))
        self._contact = self.inbox(msg.ContactEstimate, names.CONTACT, qos.sensor(1))
        self._requests = self.create_publisher(msg.MotionRequest, names.MOTION, qos.reliable(8))
        self._server = serve(self, ExecuteSkill, names.EXECUTE_SKILL, self._begin)
        self.tick_every(profile.control.period_s, self._tick)

    def wind_down(self) -> bool:
        if self._active:
            self._active[1].cancel()
        return self._active is None

    def _begin(self, goal: Goal) -> None:
        parameters = messages.parameters_from_msg(goal.request.parameters)
        run = self._skills.start(goal.request.skill, parameters, self.now_s)
        if isinstance(run, SkillRun):
            self._active, self._reported = (goal, run), None
        else:
            self._end(goal, run)

    def _tick(self, now_s: float) -> None:
        context = self._skills.context
        context.cell_from_eyelet = self._fixture.take() or context.cell_from_eyelet
        for state in self._twin.read(messages.twin_state_from_msg):
            context.latest_twin = state
        for rope in self._rope.read(messages.rope_from_msg):
            context.latest_rope = rope
        for contact in self._contact.read(messages.contact_from_msg):
            context.latest_contact = contact
        if self._active and self._active[0].cancel_requested:
            self._active[1].cancel()
        for request in self._skills.tick(now_s):
            self._requests.publish(messages.request_to_msg(request))
        if self._active:
            goal, run = self._active
            self._report(goal, run.progress)
            if run.result:
                self._active = None
                self._end(goal, run.result)

    def _report(self, goal: Goal, now: Progress) -> None:
        last = self._reported
        same_step = last and (last.step, last.attempt) == (now.step, now.attempt)
        if not (last and same_step and now.elapsed_s - last.elapsed_s < _FEEDBACK_PERIOD_S):
            self._reported = now
            goal.report(ExecuteSkill.Feedback(progress=messages.progress_to_msg(now)))

    def _end(self, goal: Goal, result: SkillResult) -> None:
        cause = f" ({result.fault})" if result.fault else ""
        self.get_logger().info(f"Goal {goal.request.skill!r} {result.outcome}{cause}.")
        goal.end(
            messages.result_to_msg(result),
            succeeded=result.outcome is Outcome.SUCCEEDED,
            cancelled=result.outcome is Outcome.CANCELLED,
        )
