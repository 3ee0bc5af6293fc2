"""An action server for work that a tick loop carries out, and a client's side of a goal."""

import uuid
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.action.client import ClientGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from unique_identifier_msgs.msg import UUID  # type: ignore[import-untyped]

_KEEP_RESULT_S = 3
"""Every status message lists every goal that is kept, and goals may come at 50 Hz."""


class Goal:
    def __init__(self, action: Any, handle: Any, ended: Future) -> None:
        self.action, self.request = action, handle.request
        self._handle, self._ended = handle, ended

    @property
    def cancel_requested(self) -> bool:
        return bool(self._handle.is_cancel_requested)

    def report(self, feedback: Any) -> None:
        self._handle.publish_feedback(feedback)

    def end(self, result: Any, *, succeeded: bool, cancelled: bool = False) -> None:
        self._ended.set_result((result, succeeded, cancelled))


class SentGoal:
    """rclpy's handle comes with the server's answer, and a late server has by then begun."""

    def __init__(self, client: ActionClient, goal: Any, hear: Callable[[Any], None]) -> None:
        self._id = UUID(uuid=list(uuid.uuid4().bytes))
        self._client, self.cancelled = client, False
        self.answer = client.send_goal_async(goal, hear, self._id)

    def cancel(self) -> None:
        """At once, so that a late server finds it beside the goal; and again with the answer, in
        case it overtook the goal."""
        if not self.cancelled:
            self.cancelled, handle = True, ClientGoalHandle(self._client, self._id, None)
            handle.cancel_goal_async()
            if not self.answer.done():
                self.answer.add_done_callback(lambda _: handle.cancel_goal_async())


def serve(
    node: Node,
    action_type: type,
    name: str,
    begin: Callable[[Goal], None],
    accepts: Callable[[Any], bool] = lambda _: True,
) -> ActionServer:
    """Our own servers accept every goal, since a goal that ROS rejects cannot carry the reason."""

    async def execute(handle: Any) -> Any:
        ended = Future(executor=node.executor)
        ended.add_done_callback(lambda _: None)  # Scheduling this wakes the executor.
        begin(Goal(action_type, handle, ended))
        result, succeeded, cancelled = await ended
        if succeeded:
            handle.succeed()
        elif cancelled and handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    return ActionServer(
        node,
        action_type,
        name,
        execute_callback=execute,
        goal_callback=lambda goal: GoalResponse.ACCEPT if accepts(goal) else GoalResponse.REJECT,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
        callback_group=ReentrantCallbackGroup(),
        result_timeout=_KEEP_RESULT_S,
    )
