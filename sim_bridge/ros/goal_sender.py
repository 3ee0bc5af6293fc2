"""An action's client that only sends and cancels goals."""

import uuid
from typing import Any

from rclpy.node import Node

from twinloop_types.ros import qos
from twinloop_types.ros.node import Inbox


class GoalSender:
    """rclpy's own client reads every status message, and each lists every recent goal. At 50
    goals a second, one such message would take most of a control period to unpack."""

    def __init__(self, node: Node, action: Any, name: str) -> None:
        self._name, self._types = name, action.Impl
        self._goals = node.create_client(self._types.SendGoalService, f"{name}/_action/send_goal")
        self._cancels = node.create_client(
            self._types.CancelGoalService, f"{name}/_action/cancel_goal"
        )
        # Never read. It is how other twins, and `ros2 action info`, see a client.
        Inbox(node, self._types.GoalStatusMessage, f"{name}/_action/status", qos.sensor(1))
        self._last: tuple[Any, Any] | None = None
        self._rejected = False

    def trouble(self) -> str | None:
        rejected, self._rejected = self._rejected, False
        if rejected:
            return f"{self._name} rejected a goal; is its controller active?"
        return None if self._goals.service_is_ready() else f"no action server at {self._name}"

    def send(self, goal: Any) -> None:
        request = self._types.SendGoalService.Request(goal=goal)
        request.goal_id.uuid = list(uuid.uuid4().bytes)
        answer = self._goals.call_async(request)
        answer.add_done_callback(self._on_answer)
        self._last = request.goal_id, answer

    def cancel(self) -> None:
        """The last goal, once the server knows of it."""
        if self._last:
            request = self._types.CancelGoalService.Request()
            request.goal_info.goal_id, answer = self._last
            answer.add_done_callback(lambda _: self._cancels.call_async(request))

    def _on_answer(self, answer: Any) -> None:
        self._rejected |= not answer.result().accepted
