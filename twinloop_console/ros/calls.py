"""The console's calls on the cell.

Its clients are made once, so a stop waits for no discovery. A goal is sent and then left alone:
`console_goals` follows it as it does anyone's.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger
from twinloop.action import Qualify
from twinloop.srv import AnswerPrompt

from twinloop_console.ros.goals import ACTIONS, action_client, set_id
from twinloop_io.ros import messages, names
from twinloop_runtime.ros.client import connect
from twinloop_runtime.ros.command_node import command_node
from twinloop_runtime.ros.swap import swap_profile
from twinloop_types.errors import CellError, InputError
from twinloop_types.outcomes import Purpose

_DISCOVERY_S, _STOP_S, _REPLY_S = 2.0, 3.0, 20.0


class _UnansweredError(CellError):
    pass


class Calls:
    """Any thread may call these."""

    def __init__(self, node: Node) -> None:
        self._namespace = node.get_namespace()
        self._stop = node.create_client(Trigger, names.STOP)
        self._resume = node.create_client(Trigger, names.RESUME)
        self._answer = node.create_client(AnswerPrompt, names.OPERATOR_ANSWER)
        self._cancel = {kind: action_client(node, kind, "cancel_goal") for kind in ACTIONS}
        self._goals = {kind: action_client(node, kind, "send_goal") for kind in ACTIONS}

    def stop(self) -> None:
        if not (reply := _call(self._stop, Trigger.Request(), "twin", _STOP_S)).success:
            raise CellError(f"The twin refused: {reply.message}.")

    def resume(self) -> None:
        if not (reply := _call(self._resume, Trigger.Request(), "twin")).success:
            raise CellError(f"Not resumed ({reply.message}).")

    def run(self, goal_id: str, skill: str, values: Mapping[str, str], purpose: Purpose) -> None:
        self._send("skill", goal_id, messages.skill_goal(skill, values, purpose), "executor")

    def qualify(self, goal_id: str, name: str, protocol: str, attestation: str) -> None:
        goal = Qualify.Goal(name=name, protocol=protocol, attestation_json=attestation)
        self._send("campaign", goal_id, goal, "qualification node")

    def cancel(self, kind: str, goal_id: str) -> None:
        """By its id, so that a late click cannot cancel the next goal."""
        if not int(goal_id, 16):  # To ROS, that is every goal.
            raise InputError("Give the id of one goal.")
        request = self._cancel[kind].srv_type.Request()
        set_id(request.goal_info, goal_id)
        if not _call(self._cancel[kind], request, "action server").goals_canceling:
            raise CellError("That goal is no longer running.")

    def answer(self, prompt_id: int, answer: str, operator: str, note: str) -> None:
        request = AnswerPrompt.Request(
            id=prompt_id, answer=answer, operator_name=operator, note=note
        )
        if error := _call(self._answer, request, "qualification node").error:
            raise CellError(error)

    def swap(self, profile: str, before: str, after: str) -> None:
        with connect(self._namespace) as cell:
            if cell.profile_fingerprint(_REPLY_S) != before:
                raise CellError("The cell's profile has changed since it was compared. Look again.")
            swap_profile(cell, profile, after)

    def _send(self, kind: str, goal_id: str, goal: Any, whose: str) -> None:
        client = self._goals[kind]
        request = client.srv_type.Request(goal=goal)
        set_id(request, goal_id)
        try:
            reply = _call(client, request, whose)
        except _UnansweredError as error:
            withdrawal = self._cancel[kind].srv_type.Request()
            set_id(withdrawal.goal_info, goal_id)
            self._cancel[kind].call_async(withdrawal)
            self.stop()  # The cancel may overtake the goal, but a held twin refuses it.
            raise CellError(f"{error} So the twin has been stopped.") from error
        if not reply.accepted:
            raise CellError(f"The cell's {whose} did not take the goal.")


def _call(client: Any, request: Any, whose: str, timeout_s: float = _REPLY_S) -> Any:
    """Soon or never: a command that waited for a cell could move it minutes later."""
    # A new console may hear the cell a moment before it has discovered the cell's services.
    if not client.wait_for_service(_DISCOVERY_S):
        raise CellError(f"The cell's {whose} is not there, so nothing was sent.")
    done, reply = threading.Event(), client.call_async(request)
    reply.add_done_callback(lambda _: done.set())
    if not done.wait(timeout_s):
        client.remove_pending_request(reply)
        raise _UnansweredError(
            f"The cell's {whose} gave no reply in {timeout_s:g} s. It may yet act."
        )
    return reply.result()


@contextmanager
def calls_on(namespace: str) -> Iterator[Calls]:
    with command_node("console", namespace) as node:
        calls, ended = Calls(node), threading.Event()
        spinner = SingleThreadedExecutor(context=node.context)
        spinner.add_node(node)

        def spin() -> None:
            while not ended.is_set():
                spinner.spin_once(timeout_sec=0.5)

        (thread := threading.Thread(target=spin, daemon=True)).start()
        try:
            yield calls
        finally:
            ended.set()
            thread.join()
