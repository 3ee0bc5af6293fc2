"""Hosts a survey or a calibration beside a running cell. Its twin checks and leads every motion."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import WrenchStamped
from rcl_interfaces.srv import GetParameters
from twinloop import msg

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import as_run
from hardware_profiles.ros.qos import qos_for
from hardware_profiles.ros.told import ToldInbox
from hardware_profiles.schema import Profile
from perception_bridge.streams.frames import Expected, FrameAssembler
from skill_executor.context import Context
from twinloop_io.ros import messages, names, qos, signals
from twinloop_io.ros.images import message_class
from twinloop_io.ros.node import Inbox
from twinloop_runtime.ros.client import CELL_S, CellClient
from twinloop_runtime.survey.measuring import MeasuringRun
from twinloop_runtime.survey.outcome import objections
from twinloop_types.errors import CellError, InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import TwinMode
from twinloop_types.outcomes import Outcome, Progress, SkillResult

_GOALS = (names.EXECUTE_SKILL, names.MOVE, names.RUN_TRIAL, names.QUALIFY)
_RUNNING = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_POLL_S, _LONG_TICK_S, _LATCHED_S = 0.004, 0.2, 1.0
RunT = TypeVar("RunT", bound=MeasuringRun)


def cell_settings(cell: CellClient) -> list[str]:
    """Its `profile`, `mode` and `robot`."""
    request = GetParameters.Request(names=["profile", "mode", "robot"])
    reply = cell.call(GetParameters, f"{names.node_name('twin')}/get_parameters", request, "twin")
    return [each.string_value for each in reply.values]


def measure(
    cell: CellClient,
    profile: str,
    new_run: Callable[[Context], RunT],
    show: Callable[[Progress], None],
    cancel: Callable[[], bool],
) -> tuple[SkillResult, RunT]:
    own, mode, robot = cell_settings(cell)
    running = as_run(profile, mode)
    if cell.profile_fingerprint(CELL_S) != fingerprint(running):
        raise InputError(
            f"The cell does not run {profile} as it is on disk: it loaded {own}. Give that as "
            "--profile, or load this one with `twinloop profile use`."
        )
    host = _Host(cell, running, new_run)
    cell.insist_on_one_cell()
    return host.measure(objections(running, robot, host.run.MEASURES), show, cancel), host.run


class _Host(Generic[RunT]):
    def __init__(
        self, cell: CellClient, profile: Profile, new_run: Callable[[Context], RunT]
    ) -> None:
        self._cell, self._context, node = cell, Context(profile), cell.node
        self._fingerprint = fingerprint(profile)
        self._context.now_s = cell.twin_state().stamp_s
        self.run = new_run(self._context)
        self._requests = node.create_publisher(msg.MotionRequest, names.MOTION, qos.reliable(8))
        self._twins = Inbox(node, msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._contacts = Inbox(node, msg.ContactEstimate, names.CONTACT, qos.sensor(1))
        self._told = ToldInbox(node, profile, self._context.told, bystander=True)
        self._goals = {
            name: Inbox(node, GoalStatusArray, f"{name}/_action/status", qos.LATCHED)
            for name in _GOALS
        }
        self._rivals: dict[str, bool] = {}

        def sensor(kind: type, topic: str, depth: int) -> Inbox:
            return Inbox(node, kind, topic, qos_for(profile, topic, qos.sensor(depth)))

        wrist, camera = profile.maybe_wrist, self.run.senses.camera
        self._wrenches = wrist and sensor(WrenchStamped, wrist.topic, 32)
        types = camera.message_types if camera else {}
        self._parts = {
            part: sensor(message_class(types[part]), topic, 4)
            for part, topic in (camera.topics if camera else {}).items()
        }
        self._frames = camera and FrameAssembler(types, Expected.of(camera, masked="mask" in types))

    def measure(
        self, reasons: list[Fault], show: Callable[[Progress], None], cancel: Callable[[], bool]
    ) -> SkillResult:
        run, context, cell = self.run, self._context, self._cell
        cell.until(lambda: self._requests.get_subscription_count() > 0, CELL_S, cell.named("twin"))
        # A running goal's status comes only some time after its server has been found.
        cell.until(
            lambda: all(e.matched for e in self._goals.values()), CELL_S, cell.named("executor")
        )
        for _ in range(round(_LATCHED_S / context.profile.control.period_s)):
            self._hear()
        if any(self._rivals.values()) or context.twin.mode is TwinMode.MOVING:
            reasons = [*reasons, Fault(FaultCode.BUSY, "another goal is running; wait for it")]
        if reasons:
            return SkillResult.rejected(reasons)
        interrupted = False
        while not run.result:
            interrupted |= any(self._rivals.values())
            if interrupted or cancel():
                run.cancel()
            began_s = time.monotonic()
            run.tick()
            requests, context.outbox = context.outbox, []
            for request in requests:
                self._requests.publish(messages.request_to_msg(request))
            show(run.progress)
            # After a long fit, a request is given its time before the clock is seen to jump.
            for _ in range(10 if time.monotonic() - began_s > _LONG_TICK_S else 1):
                self._hear()
        if not interrupted:
            return run.result
        fault = Fault(FaultCode.INTERRUPTED, "another client gave the cell a goal, or a profile")
        return SkillResult(Outcome.FAILED, fault, (), run.result.elapsed_s)

    def _hear(self) -> None:
        """Waits for the twin's next state, which is the clock."""
        context, deadline_s = self._context, time.monotonic() + CELL_S
        while not (states := [*self._twins.drain()]):
            if time.monotonic() > deadline_s:
                raise CellError(f"Waited {CELL_S:g} s for the twin. Nothing was written.")
            time.sleep(_POLL_S)
        context.latest_twin = twin = messages.twin_state_from_msg(states[-1])
        context.now_s = twin.stamp_s
        self._rivals["profile"] = states[-1].profile_fingerprint != self._fingerprint
        for contact in self._contacts.read(messages.contact_from_msg):
            context.latest_contact = contact
        for name, inbox in self._goals.items():
            for heard in inbox.drain():
                self._rivals[name] = any(each.status in _RUNNING for each in heard.status_list)
        self._told.poll()
        if self.run.senses.wanted:
            self._sense()

    def _sense(self) -> None:
        senses, now_s = self.run.senses, self._context.now_s
        senses.wrenches += self._wrenches.read(signals.wrench_from_msg) if self._wrenches else []
        try:
            for part, inbox in self._parts.items():
                for message in inbox.drain():
                    assert self._frames
                    self._frames.add(part, message, now_s)
            if frame := self._frames and self._frames.frame(now_s):
                senses.frames.append(frame)
        except ValueError as error:
            senses.frame_problem = str(error)
