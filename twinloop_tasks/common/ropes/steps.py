"""Looking at a rope."""

from typing import ClassVar

import numpy as np

from skill_executor.context import STALE_S, Context, Wait
from skill_executor.steps.base import Force
from skill_executor.steps.surroundings import look_around
from skill_executor.steps.travel import go_home
from twinloop_tasks.common.layout import cell_from_eyelet, layout_of
from twinloop_tasks.common.needs import CameraCheck, CameraStep
from twinloop_types.motion import SyncRope

_STRAYED_M = 0.1


class LookAtRope(CameraStep):
    """Find the rope and lay the twin's on it.

    With `from_home`, clear the camera's view first, and look for what else is about.
    """

    FLOWS: ClassVar[bool] = True
    FEELS: ClassVar[tuple[Force, ...]] = ()

    from_home: bool = True

    def run(self, context: Context) -> Wait[None]:
        if self.from_home:
            yield from go_home(context)
            context.expect_rope(
                next(iter(layout_of(context).clips), cell_from_eyelet(context)).position_m
            )
        yield from context.settle()
        yield from context.see_rope()
        yield from context.do(SyncRope())
        if self.from_home:
            yield from look_around(context)


class RopeInWorkArea(CameraCheck):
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
