"""An action's client that sends and cancels goals, and never waits."""

import uuid
from typing import Any

from rclpy.node import Node

from hardware_profiles.schema.control import Control
from twinloop_io.ros import qos
from twinloop_io.ros.node import Inbox


class GoalSender:
    """rclpy's own client reads every status message, and each lists every recent goal. At 50
    goals a second, one such message would take most of a control period to unpack."""

    def __init__(
        self, node: Node, action: Any, name: str, control: Control, *, results: bool = False
    ) -> None:
        self._name, self._types, self._control = name, action.Impl, control

        def client(service: Any, ending: str) -> Any:
            return node.create_client(service, f"{name}/_action/{ending}")

        self._goals = client(self._types.SendGoalService, "send_goal")
        self._cancels = client(self._types.CancelGoalService, "cancel_goal")
        self._results = client(self._types.GetResultService, "get_result") if results else None
        # Never read. It is how other twins, and `ros2 action info`, see a client.
        Inbox(node, self._types.GoalStatusMessage, f"{name}/_action/status", qos.sensor(1))
        self.result: Any = None
        """Of the last goal, once it has ended, if `results` were asked for."""
        self._id: Any = None
        self._unanswered = self._cancelled = self._rejected = False
        self._silent_s = 0.0

    @property
    def busy(self) -> bool:
        """Until the last goal is answered; with `results`, until it has ended."""
        return self._id is not None

    def trouble(self) -> str | None:
        """Once a tick."""
        rejected, self._rejected = self._rejected, False
        if rejected:
            return f"{self._name} rejected a goal; is its controller active?"
        self._silent_s += self._control.period_s * self._unanswered
        if self._silent_s > (most_s := self._control.stall_timeout_s):
            self._give_up()
            return f"{self._name} did not answer a goal in {most_s:g} s"
        if not self._goals.service_is_ready():
            self._give_up()
            return f"no action server at {self._name}"
        return None

    def send(self, goal: Any) -> None:
        request = self._types.SendGoalService.Request(goal=goal)
        request.goal_id.uuid = list(uuid.uuid4().bytes)
        self._id, self.result = request.goal_id, None
        self._unanswered, self._cancelled = True, False
        self._answer = self._goals.call_async(request)
        self._answer.add_done_callback(lambda answer: self._on_answer(request.goal_id, answer))

    def cancel(self) -> None:
        """The last goal, unless it is over. At once, so that a late server finds this beside the
        goal; and again with the answer, in case it overtook the goal."""
        if self._id is None or self._cancelled:
            return
        self._cancelled, request = True, self._types.CancelGoalService.Request()
        request.goal_info.goal_id = self._id
        self._cancels.call_async(request)
        if self._unanswered:
            self._answer.add_done_callback(lambda _: self._cancels.call_async(request))

    def _give_up(self) -> None:
        self.cancel()
        self._id, self._unanswered, self._silent_s = None, False, 0.0

    def _on_answer(self, goal_id: Any, answer: Any) -> None:
        accepted = answer.result().accepted
        self._rejected, self._silent_s = self._rejected or not accepted, 0.0
        if goal_id is not self._id:
            return
        self._unanswered = False
        if accepted and self._results:
            ended = self._results.call_async(self._types.GetResultService.Request(goal_id=goal_id))
            ended.add_done_callback(lambda _: self._on_result(goal_id, ended.result().result))
        else:
            self._id = None

    def _on_result(self, goal_id: Any, result: Any) -> None:
        if goal_id is self._id:
            self._id, self.result = None, result
