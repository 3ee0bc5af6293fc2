"""Steps that a policy carries out. Each action is a move that the twin rehearses and supervises."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.learned.interface import PolicyInterface
from skill_executor.learned.observation import Observation
from skill_executor.steps.base import Step
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MoveTool


class PolicyStep(Step):
    INTERFACE: ClassVar[type[PolicyInterface]]
    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera")

    policy: str
    """One of the pack's `policies`."""

    def _follow(self, context: Context, aim: Pose, see: Callable[[], Wait[Array]]) -> Wait[None]:
        network, interface = context.policies[self.policy], self.INTERFACE(context.profile)
        for taken in range(interface.MOST_ACTIONS + 1):
            observed = Observation((yield from see()), context.twin.cell_from_tool, aim)
            if interface.finished(observed):
                return
            if taken < interface.MOST_ACTIONS:
                next_s = context.now_s + 1 / network.policy.rate_hz
                if not np.isfinite(action := network.act(observed)).all():
                    message = f"the policy {self.policy} gave an action that is not a number"
                    raise FaultError(FaultCode.STEP_CRASHED, message)
                yield from context.do(MoveTool(interface.goal(observed, action), interface.SPEED))
                yield from context.pause(next_s - context.now_s)
        message = (
            f"the policy {self.policy} had not finished after {interface.MOST_ACTIONS} actions"
        )
        raise FaultError(FaultCode.TIP_NOT_ALIGNED, message)
