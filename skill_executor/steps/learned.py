"""Steps that a policy carries out. Each action is a move that the twin rehearses and supervises."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from skill_executor.context import Context, Wait
from skill_executor.learned.interface import PolicyInterface, action_from, inputs_from, misfit
from skill_executor.learned.observation import Observation
from skill_executor.policies.schema import Policy
from skill_executor.steps.asking import AsksPolicy
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MoveTool


class PolicyStep(AsksPolicy):
    INTERFACE: ClassVar[type[PolicyInterface]]
    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera")

    def mistake_in(self, policy: Policy) -> str | None:
        return misfit(policy, self.INTERFACE)

    def _follow(self, context: Context, aim: Pose, see: Callable[[], Wait[Array]]) -> Wait[None]:
        interface = self.INTERFACE(context.profile)
        with self._asking(context) as asker:
            for taken in range(interface.MOST_ACTIONS + 1):
                observed = Observation((yield from see()), context.twin.cell_from_tool, aim)
                if interface.finished(observed):
                    return
                if taken < interface.MOST_ACTIONS:
                    next_s = context.now_s + 1 / asker.policy.rate_hz
                    reply = yield from asker.reply(partial(inputs_from, asker.policy, observed))
                    goal = interface.goal(observed, action_from(asker.policy, reply))
                    yield from context.do(MoveTool(goal, interface.SPEED))
                    yield from context.pause(next_s - context.now_s)
        message = (
            f"the policy {self.policy} had not finished after {interface.MOST_ACTIONS} actions"
        )
        raise FaultError(FaultCode.TIP_NOT_ALIGNED, message)
