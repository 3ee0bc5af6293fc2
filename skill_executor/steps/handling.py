"""Steps and checks for any task: looking, letting go, and waiting for the sensors."""

import math
from typing import ClassVar

import numpy as np

from skill_executor.context import STALE_S, Context, Wait
from skill_executor.steps.base import Check, Duration, Force, Step
from skill_executor.steps.gripping import OPEN_GAP_M
from skill_executor.steps.travel import go_home, rise
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import Grip, SyncRope

_STRAYED_M = 0.1


class Release(Step):
    """Open the fingers and lift them clear."""

    FEELS: ClassVar[tuple[Force, ...]] = ()

    def run(self, context: Context) -> Wait[None]:
        context.gripping, context.may_slip, context.tip_in_tool_m = False, False, None
        if not min(context.twin.gap_m, context.twin.gap_command_m) > OPEN_GAP_M - 0.003:
            yield from context.do(Grip(OPEN_GAP_M))
        yield from rise(context)


class GoHome(Step):
    FEELS: ClassVar[tuple[Force, ...]] = ()

    def run(self, context: Context) -> Wait[None]:
        yield from go_home(context)


class Look(Step):
    """Find the rope and lay the twin's on it. With `from_home`, clear the camera's view first."""

    FEELS: ClassVar[tuple[Force, ...]] = ()

    from_home: bool = True

    def run(self, context: Context) -> Wait[None]:
        if self.from_home:
            yield from go_home(context)
            context.expect_rope(
                next(iter(context.layout.clips), context.cell_from_eyelet).position_m
            )
        yield from context.see_rope()
        yield from context.do(SyncRope())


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
            camera = profile.camera.depth_topic or profile.camera.cloud_topic
            return [str(camera)] * (seen_s < since_s) + profile.contact_topics() * (
                felt_s < since_s
            )

        while topics := silent():
            if context.now_s - since_s >= self.for_s:
                message = f"waited {self.for_s:g} s for {' and '.join(topics)}"
                raise FaultError(FaultCode.SENSOR_STALE, message)
            yield


class RopeInWorkArea(Check):
    """No part of the rope that is seen has strayed far from the work area."""

    VERIFIES: ClassVar[bool] = False

    def objection(self, context: Context) -> Wait[str | None]:
        yield
        rope, cell = context.latest_rope, context.profile.cell
        if not (rope and rope.visible.any() and context.now_s - rope.stamp_s < STALE_S):
            return None
        seen_m = rope.points_m[rope.visible, :2]
        low_m, high_m = np.transpose([cell.work_x_m, cell.work_y_m])
        outside_m = abs(seen_m - seen_m.clip(low_m, high_m)).max()
        if outside_m > _STRAYED_M:
            return f"the rope is {outside_m * 1e3:.0f} mm outside the work area"
        return None
