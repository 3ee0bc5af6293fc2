"""The executor in a node, serving the ExecuteSkill, Move and FollowJointTrajectory actions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped
from std_msgs.msg import String
from twinloop import msg
from twinloop.action import ExecuteSkill, Move

from hardware_profiles.drift import TOUCH
from hardware_profiles.ros.told import PoseInbox
from hardware_profiles.schema import Profile
from skill_executor.executor import Executor
from skill_executor.policies.addresses import servers_from
from skill_executor.policies.identity import IDENTITIES
from skill_executor.ros.pictures import PictureFeed
from skill_executor.ros.trajectory_goal import move_of, result_of, trajectory_action
from skill_executor.runs import Run
from twinloop_io.entities import entities_to_json
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.actions import Goal, serve
from twinloop_io.ros.basic import header, points_to_msg
from twinloop_io.ros.drift import DriftInbox, DriftPublisher
from twinloop_io.ros.entities import look_to_msg, sightings_from_msg
from twinloop_io.ros.node import CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import TwinState
from twinloop_types.outcomes import Outcome, Progress, Purpose, SkillResult

_FEEDBACK_PERIOD_S = 0.5
"""Besides at every change of step."""


class ExecutorPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile, self._fingerprint = node, profile, fingerprint
        self._executor = Executor(profile, external=not node.simulated, fingerprint=fingerprint)
        self._executor.admission.attach(real=not node.on_plant, serial=node.serial)
        self._executor.admission.servers = servers_from(node.policy_servers)
        self._executor.context.lockstep = node.lockstep
        self._active: tuple[Goal, Run] | None = None
        self._trajectory_action = trajectory_action()
        self._reported: Progress | None = None
        self._warnings: dict[str, str] = {}
        """By skill, until it next succeeds without one."""

    def connect(self) -> None:
        node = self._node
        self._poses = PoseInbox(node, self._profile)
        self._pictures = PictureFeed(node, self._profile, self._executor.context.pictures)
        self._twin = node.inbox(msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._rope = node.inbox(msg.RopeEstimate, names.ROPE, qos.sensor(1))
        self._contact = node.inbox(msg.ContactEstimate, names.CONTACT, qos.sensor(1))
        self._sightings = node.inbox(msg.Items, names.SIGHTINGS, qos.sensor(1))
        self._open_trials = node.inbox(String, names.OPEN_TRIAL, qos.LATCHED)
        self._looks = node.create_publisher(msg.Look, names.LOOK, qos.reliable(1))
        self._scenes = node.create_publisher(String, names.SCENE, qos.LATCHED)
        self._requests = node.create_publisher(msg.MotionRequest, names.MOTION, qos.reliable(8))
        self._expectations = node.create_publisher(
            PointStamped, names.ROPE_EXPECTED, qos.reliable(1)
        )
        self._drifts, self._felt = DriftInbox(node), DriftPublisher(node, (TOUCH,))
        serve(node, ExecuteSkill, names.EXECUTE_SKILL, lambda goal: self._begin(goal, self._skill))
        serve(node, Move, names.MOVE, lambda goal: self._begin(goal, self._move))
        if action := self._trajectory_action:
            serve(
                node, action, names.FOLLOW_TRAJECTORY, lambda goal: self._begin(goal, self._along)
            )

    def tick(self, now_s: float) -> None:
        context = self._executor.context
        if poses := self._poses.take():
            context.told.tell(poses)
        for state in self._twin.read(self._twin_state):
            context.latest_twin = state
        for rope in self._rope.read(messages.rope_from_msg):
            context.latest_rope = rope
        for seen in self._sightings.read(sightings_from_msg):
            context.latest_sightings = seen
        for contact in self._contact.read(messages.contact_from_msg):
            context.latest_contact = contact
        for drift in self._drifts.take():
            context.drift |= {key: text for key, text in drift.items() if key != TOUCH}
        self._felt.say(context.drift)
        self._pictures.tick(context.cameras_wanted, now_s)
        if self._active and self._active[0].cancel_requested:
            self._active[1].cancel()
        for request in self._executor.tick(now_s):
            self._requests.publish(messages.request_to_msg(request))
        if (near_m := context.take_expectation()) is not None:
            stamped = header(now_s, self._profile.frame)
            self._expectations.publish(
                PointStamped(header=stamped, point=points_to_msg(near_m[None])[0])
            )
        if (scene := context.take_scene()) is not None:
            self._scenes.publish(String(data=entities_to_json(scene)))
        if look := context.take_look():
            self._looks.publish(look_to_msg(look))
        if self._active:
            goal, run = self._active
            self._report(goal, run.progress)
            if run.result:
                self._active = None
                self._end(goal, run.result)

    @property
    def busy(self) -> bool:
        return self._active is not None

    def wind_down(self) -> bool:
        if self._active:
            self._active[1].cancel()
        return not self.busy

    def health(self) -> Health:
        if self._warnings:
            return Health("WARN", "; ".join(self._warnings.values()))
        return Health("OK", self._active[1].progress.step if self._active else "idle")

    def _twin_state(self, message: msg.TwinState) -> TwinState:
        if message.profile_fingerprint != self._fingerprint:
            raise ValueError("the twin has another profile; run `twinloop profile use`")
        return messages.twin_state_from_msg(message)

    def _skill(self, request: Any) -> Run | SkillResult:
        parameters = messages.parameters_from_msg(request.parameters)
        purpose = request.purpose or Purpose.SERVICE
        if purpose not in tuple(Purpose):
            message = f"purpose is {purpose!r:.40}. Use one of: {', '.join(Purpose)}."
            return SkillResult.rejected([Fault(FaultCode.BAD_GOAL, message)])
        node, admission = self._node, self._executor.admission
        for trial in self._open_trials.drain():
            admission.open_trial, _, known = trial.data.partition(" ")
            admission.trial_policies = IDENTITIES.validate_json(known or "{}")
        if not node.count_publishers(node.resolve_topic_name(names.OPEN_TRIAL)):
            admission.open_trial, admission.trial_policies = "", {}
        return self._executor.start(request.skill, parameters, node.now_s, Purpose(purpose))

    def _move(self, request: Any) -> Run | SkillResult:
        gap_m = next(iter(request.gap_m), None)
        return self._executor.move(np.array(request.joints_rad), self._node.now_s, gap_m)

    def _along(self, request: Any) -> Run | SkillResult:
        ros_s = self._node.get_clock().now().nanoseconds / 1e9
        if isinstance(move := move_of(request, self._profile.arm.names, ros_s), Fault):
            return SkillResult.rejected([move])
        return self._executor.move_along(move, self._node.now_s)

    def _begin(self, goal: Goal, start: Callable[[Any], Run | SkillResult]) -> None:
        swapping = SkillResult.rejected([Fault(FaultCode.BUSY, "the profile is changing")])
        run = swapping if self._node.paused else start(goal.request)
        if isinstance(run, Run):
            self._active, self._reported = (goal, run), None
        else:
            self._end(goal, run)

    def _report(self, goal: Goal, now: Progress) -> None:
        if goal.action is self._trajectory_action:
            return
        last = self._reported
        same_step = last and (last.step, last.attempt) == (now.step, now.attempt)
        if not (last and same_step and now.elapsed_s - last.elapsed_s < _FEEDBACK_PERIOD_S):
            self._reported = now
            goal.report(goal.action.Feedback(progress=messages.progress_to_msg(now)))

    def _end(self, goal: Goal, result: SkillResult) -> None:
        cause = f" ({result.fault})" if result.fault else ""
        name = getattr(goal.request, "skill", "move")
        self._node.get_logger().info(f"Goal {name!r} {result.outcome}{cause}.")
        if result.outcome is Outcome.SUCCEEDED:
            self._warnings.pop(name, None)
        if result.warnings:
            self._warnings[name] = f"{name}: {'; '.join(result.warnings)}"
            self._node.get_logger().warning(f"{self._warnings[name]}.")
        to_msg = result_of if goal.action is self._trajectory_action else messages.result_to_msg
        goal.end(
            to_msg(result, goal.action.Result),
            succeeded=result.outcome is Outcome.SUCCEEDED,
            cancelled=result.outcome is Outcome.CANCELLED,
        )
