"""Holding a rope partway along, with its tip free."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section
from skill_executor.context import Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.base import Distance, Duration
from twinloop_tasks.common.needs import CameraCheck, CameraStep
from twinloop_tasks.common.ropes.geometry import tip_first
from twinloop_tasks.common.ropes.gripping import grip_near_tip
from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, Purchase, RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array

LIFT_M, LIFT_SPEED = 0.05, 0.4

Coordinate = Annotated[float, Field(ge=-10, le=10), NOT_A_FLAG]


class AtTarget(Section):
    x_m: Coordinate
    y_m: Coordinate
    z_m: Coordinate

    @property
    def target_m(self) -> Array:
        return np.array([self.x_m, self.y_m, self.z_m])


def _held_end(context: Context, rope: RopeEstimate) -> int:
    """The index of the end that is nearer to the fingers, along the rope."""
    if context.contact.purchase not in (Purchase.HELD, Purchase.SLIPPING):
        raise FaultError(FaultCode.GRASP_SLIPPED, "the rope is not in the fingers")
    (arc_m,), _ = polyline.project(rope.points_m, context.twin.cell_from_tool.position_m[None])
    return 0 if arc_m < polyline.length_m(rope.points_m) / 2 else -1


def see_hanging_tip(context: Context) -> Wait[Array]:
    """The rope from that end: seen, or else as the twin predicts."""
    rope = yield from context.see_rope()
    return rope.points_m[:: _held_end(context, rope) or 1]


class PickUpRope(CameraStep, AtTarget):
    """Grip the rope this far from the end that is nearer to a target, and lift it a little."""

    from_tip_m: Distance

    def run(self, context: Context) -> Wait[None]:
        points_m = tip_first((yield from context.see_rope()), self.target_m)
        if points_m is None:
            raise FaultError(FaultCode.ROPE_NOT_SEEN, "the end that is nearer the target is hidden")
        yield from grip_near_tip(context, points_m, self.from_tip_m)
        # A swinging rope rocks on the pads, which feels like slip. Only losing it matters here.
        context.gripping, context.may_slip = False, True
        lifted = context.twin.cell_from_tool.shifted(np.array([0, 0, LIFT_M]))
        yield from travel.reach(context, lifted, LIFT_SPEED)


class TipAt(CameraCheck, AtTarget):
    """The held rope's tip stays at a target. A hidden tip's uncertainty adds to its distance."""

    within_m: Distance
    for_s: Duration = 0.2

    def objection(self, context: Context) -> Wait[str | None]:
        for rope in (yield from context.watch_rope(self.for_s)):
            end = _held_end(context, rope)
            # Where a hidden rope ends is as unsure as its length.
            sigma_m = math.hypot(rope.sigma_m[end], rope.size.length_sigma_m)
            doubt_m = 0.0 if rope.visible[end] else REGION_95_SIGMAS * sigma_m
            off_m = math.dist(rope.points_m[end], self.target_m) + doubt_m
            if not off_m <= self.within_m:
                return f"the tip may be {off_m * 1e3:.0f} mm from the target"
        return None
