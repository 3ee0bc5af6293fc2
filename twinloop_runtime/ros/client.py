"""Talks to a running cell. Every wait has a deadline."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger
from twinloop import msg
from twinloop.action import ExecuteSkill, Move, RunTrial

from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.actions import SentGoal
from twinloop_io.ros.drift import SENDERS, DriftInbox
from twinloop_io.ros.records import fault_from_msg
from twinloop_runtime.ros.command_node import command_node
from twinloop_types.errors import CellError, InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import TwinMode, TwinState
from twinloop_types.outcomes import Progress, Purpose, SkillResult

CELL_S = 20.0
_SILENCE_S = 20.0
_DISCOVERY_S, _DRIFT_S = 0.5, 1.5


class CellClient:
    def __init__(self, node: Node, watch: Callable[[], None]) -> None:
        """`watch` is called during every wait, and may raise to end it."""
        self.node, self._watch = node, watch
        self._spinner = SingleThreadedExecutor(context=node.context)
        self._spinner.add_node(node)
        self._chore: Callable[[], None] | None = None
        self._action = cache(partial(ActionClient, node))

    def execute_skill(
        self,
        skill: str,
        parameters: Mapping[str, str],
        show: Callable[[Progress], None],
        cancel: Callable[[], bool],
        purpose: Purpose,
    ) -> SkillResult:
        goal = messages.skill_goal(skill, parameters, purpose)
        client = self._action(ExecuteSkill, names.EXECUTE_SKILL)
        return self._execute(client, goal, show, cancel)

    def move(
        self,
        positions_rad: list[float],
        cancel: Callable[[], bool],
        *,
        relative: bool = False,
        gap_m: float | None = None,
    ) -> SkillResult:
        """Also waits for the robot, within the same time as for the cell."""
        started_s, client = time.monotonic(), self._action(Move, names.MOVE)
        with self.twin_states() as latest:
            self.until(lambda: bool(latest) or cancel(), CELL_S, self.named("twin"))
            while not cancel() and latest[-1].mode == "waiting":
                if time.monotonic() - started_s > CELL_S:
                    message = f"waited {CELL_S:g} s for the robot: {latest[-1].fault.message}"
                    return SkillResult.rejected([Fault(FaultCode.NOT_READY, message)])
                self.spin()
        # The executor refuses a wrong count, with the joints' names.
        if relative and latest and len(from_rad := latest[-1].measured_rad) == len(positions_rad):
            if latest[-1].mode != "ready":  # Where it is now would not be where it starts.
                fault = fault_from_msg(latest[-1].fault)
                busy = Fault(FaultCode.BUSY, f"the twin is {latest[-1].mode}")
                return SkillResult.rejected([fault or busy])
            positions_rad = [sum(pair) for pair in zip(from_rad, positions_rad, strict=True)]
        goal = Move.Goal(joints_rad=positions_rad, gap_m=[] if gap_m is None else [gap_m])
        return self._execute(client, goal, lambda _: None, cancel)

    def call(self, service_type: type, service: str, request: Any, what: str) -> Any:
        client = self.node.create_client(service_type, service)
        self.until(client.service_is_ready, CELL_S, self.named(what))
        reply = client.call_async(request)
        self.until(reply.done, CELL_S, f"a reply from {service}")
        self.node.destroy_client(client)
        return reply.result()

    def drift(self) -> list[str]:
        """What the nodes that answer within a moment have last said."""
        heard: list[dict[str, str | None]] = []
        deadline_s = time.monotonic() + _DRIFT_S
        with closing(DriftInbox(self.node)) as inbox:
            while len(heard) < SENDERS and time.monotonic() < deadline_s:
                self.spin()
                heard += inbox.take()
        return [*filter(None, {key: text for each in heard for key, text in each.items()}.values())]

    def is_simulated(self) -> bool:
        service = f"{names.node_name('twin')}/get_parameters"
        reply = self.call(GetParameters, service, GetParameters.Request(names=["robot"]), "twin")
        return bool(reply.values[0].string_value == "sim")

    def run_trial(
        self, skill: str, seed: int, fault: str, show: Callable[[Progress], None], wait_s: float
    ) -> tuple[dict[str, Any], str]:
        """The trial's summary, and the path of its record."""
        client = self._action(RunTrial, names.RUN_TRIAL)
        self.until(client.server_is_ready, wait_s, self.named("qualification node"))
        goal = RunTrial.Goal(skill=skill, seed=seed, fault=fault)
        result = self.act(client, goal, _of_progress(show), lambda: False, wait_s)
        if result.error:
            raise CellError(result.error)
        return json.loads(result.summary_json), result.record_path

    def trigger(self, service: str) -> tuple[bool, str]:
        if service != names.STOP:  # To stop one cell too many does no harm.
            self.twin_state()
            self.insist_on_one_cell()
        reply = self.call(Trigger, service, Trigger.Request(), "twin")
        return reply.success, reply.message

    @contextmanager
    def twin_states(self) -> Iterator[list[msg.TwinState]]:
        """Those that come from now on."""
        states: list[msg.TwinState] = []
        heard = self.node.create_subscription(
            msg.TwinState, names.TWIN_STATE, states.append, qos.sensor(1)
        )
        try:
            yield states
        finally:
            self.node.destroy_subscription(heard)

    def twin_state(self, what: str = "twin", *modes: TwinMode) -> TwinState:
        """The next one; or the next in one of these modes."""
        with self.twin_states() as states:
            wanted = modes or tuple(TwinMode)
            self.until(lambda: bool(states) and states[-1].mode in wanted, CELL_S, self.named(what))
        return messages.twin_state_from_msg(states[-1])

    def _execute(
        self,
        client: ActionClient,
        goal: Any,
        show: Callable[[Progress], None],
        cancel: Callable[[], bool],
    ) -> SkillResult:
        self.await_server(client, "executor", CELL_S, cancel)
        ended = self.act(client, goal, _of_progress(show), cancel, _SILENCE_S)
        return messages.result_from_msg(ended)

    def await_server(
        self, client: ActionClient, what: str, timeout_s: float, cancel: Callable[[], bool]
    ) -> None:
        self.until(lambda: client.server_is_ready() or cancel(), timeout_s, self.named(what))
        self.insist_on_one_cell()
        if cancel():
            raise KeyboardInterrupt

    def profile_fingerprint(self, timeout_s: float) -> str:
        with self.twin_states() as states:
            self.until(lambda: bool(states), timeout_s, self.named("twin"))
        return str(states[0].profile_fingerprint)

    def act(
        self,
        client: ActionClient,
        goal: Any,
        show: Callable[[Any], None],
        cancel: Callable[[], bool],
        silence_s: float,
    ) -> Any:
        """`show` is given each feedback message."""
        news: list[Any] = []
        sent = SentGoal(client, goal, lambda message: news.append(message.feedback))

        def until(condition: Callable[[], bool], timeout_s: float, what: str) -> None:
            def heeding_cancel() -> bool:
                if cancel():
                    sent.cancel()
                return condition()

            self.until(heeding_cancel, timeout_s, what)

        try:
            until(sent.answer.done, CELL_S, "the cell to take the goal")
            ended = sent.answer.result().get_result_async()
            while not ended.done():
                until(
                    lambda: bool(news or ended.done()), silence_s, "word from the cell on its goal"
                )
                while news:
                    show(news.pop(0))
        except BaseException:  # Or the goal would run with nobody watching.
            sent.cancel()
            raise
        return ended.result().result

    def insist_on_one_cell(self) -> None:
        """A simulated cell on loopback cannot see a real one on the network, but we see both."""
        heard_s = time.monotonic() + _DISCOVERY_S
        self.until(lambda: time.monotonic() > heard_s, CELL_S, "discovery")
        if self.node.count_publishers(self.node.resolve_topic_name(names.TWIN_STATE)) > 1:
            raise InputError(
                f"ROS domain {self.node.context.get_domain_id()} has more than one cell, and "
                "this would reach them all. Give each its own namespace or ROS_DOMAIN_ID."
            )

    def named(self, part: str) -> str:
        """What a wait for that part of the cell is said to be for."""
        domain = self.node.context.get_domain_id()
        place = self.node.get_namespace()
        return f"a cell's {part} at {place} in ROS domain {domain}. Start one with `twinloop up`"

    def until(self, condition: Callable[[], bool], timeout_s: float, what: str) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            self._watch()
            if time.monotonic() > deadline_s:
                raise CellError(f"Waited {timeout_s:g} s for {what}.")
            self.spin()

    def spin(self) -> None:
        self._spinner.spin_once(timeout_sec=0.02 if self._chore else 0.05)
        if self._chore:
            self._chore()

    @contextmanager
    def meanwhile(self, chore: Callable[[], None]) -> Iterator[None]:
        """It is done about once a control period, during every wait."""
        self._chore = chore
        try:
            yield
        finally:
            self._chore = None


def _of_progress(show: Callable[[Progress], None]) -> Callable[[Any], None]:
    return lambda feedback: show(messages.progress_from_msg(feedback.progress))


@contextmanager
def connect(namespace: str = "/", watch: Callable[[], None] = lambda: None) -> Iterator[CellClient]:
    with command_node("client", namespace) as node:
        yield CellClient(node, watch)
