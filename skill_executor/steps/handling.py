"""Steps for any task: letting go, going home, and waiting for the sensors."""

import math
from typing import ClassVar

from skill_executor.context import Context, Wait
from skill_executor.parts.beliefs import beliefs
from skill_executor.parts.touch import leave
from skill_executor.steps.base import Duration, Force, Step
from skill_executor.steps.travel import go_home, rise
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import Grip

OPEN_GAP_M = 0.035
_PLAY_M = 0.015


class Release(Step):
    """Open the fingers and lift them clear."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper",)
    FEELS: ClassVar[tuple[Force, ...]] = ()

    def run(self, context: Context) -> Wait[None]:
        context.gripping, context.may_slip, context.tip_in_tool_m = False, False, None
        twin, max_gap_m = context.twin, context.profile.gripper.max_gap_m
        if beliefs(context).hold:
            yield from leave(context)
        elif context.contact.purchase is not Purchase.NONE and twin.gap_m > OPEN_GAP_M - _PLAY_M:
            yield from context.do(Grip(min(twin.gap_m + _PLAY_M, max_gap_m)))
        elif not min(twin.gap_m, twin.gap_command_m) > OPEN_GAP_M - 0.003:
            yield from context.do(Grip(min(OPEN_GAP_M, max_gap_m)))
        yield from rise(context, onward=True)


class GoHome(Step):
    FLOWS: ClassVar[bool] = True
    FEELS: ClassVar[tuple[Force, ...]] = ()

    def run(self, context: Context) -> Wait[None]:
        yield from go_home(context)


class WaitForSensors(Step):
    """Stand still until the camera and the contact sensors are all heard again."""

    NEEDS_TOUCH: ClassVar[bool] = False

    for_s: Duration = 5.0

    def run(self, context: Context) -> Wait[None]:
        profile, since_s = context.profile, context.now_s

        def silent() -> list[str]:
            seen_s, felt_s = (
                estimate.stamp_s if estimate else -math.inf
                for estimate in (context.latest_rope, context.latest_contact)
            )
            seeing = [each.leading_topic for each in profile.cameras.values()]
            feeling = (
                profile.contact_topics() if profile.maybe_gripper or profile.maybe_wrist else []
            )
            return seeing * (seen_s < since_s) + feeling * (felt_s < since_s)

        while topics := silent():
            if context.now_s - since_s >= self.for_s:
                message = f"waited {self.for_s:g} s for {' and '.join(topics)}"
                raise FaultError(FaultCode.SENSOR_STALE, message)
            yield
