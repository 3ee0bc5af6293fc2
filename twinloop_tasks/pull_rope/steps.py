"""The steps of pulling a rope: a tied one to a tension, or a free one by a distance."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from skill_executor.context import Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.base import Distance, Duration
from skill_executor.steps.feeling import clear_of_table
from twinloop_tasks.common.layout import layout_of
from twinloop_tasks.common.needs import CameraCheck, CameraStep
from twinloop_tasks.common.ropes.geometry import not_let_go, tip_first
from twinloop_tasks.common.ropes.gripping import grip_near_tip
from twinloop_tasks.common.ropes.tension import (
    CARRY_SPEED,
    LIFT_M,
    NO_ANCHOR,
    FeltTie,
    Force,
    felt_n,
    held_tip,
    told_anchor_m,
)
from twinloop_types import polyline
from twinloop_types.estimates import Purchase, RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, yaw_rotation
from twinloop_types.motion import MoveTool

Heading = Annotated[float, Field(ge=-7, le=7), NOT_A_FLAG]
Mode = Literal["tension", "distance"]

_AT_ANCHOR_M = 0.035
"""The softest tie gives 20 mm at 4 N."""
_FAR_M = 1000.0
_AVERAGE_S = 0.2
_TIP_NOISE_M = 0.003


def _way(heading_rad: float) -> Array:
    return yaw_rotation(heading_rad)[:, 0]


def _leading_first(rope: RopeEstimate, heading_rad: float) -> Array:
    points_m = tip_first(rope, _FAR_M * _way(heading_rad))
    if points_m is None:
        raise FaultError(FaultCode.ROPE_NOT_SEEN, "the rope's leading end is hidden")
    return points_m


def _leading_tip_m(context: Context, heading_rad: float, for_s: float) -> Wait[Array]:
    ropes = yield from context.watch_rope(for_s)
    return np.mean([_leading_first(rope, heading_rad)[0] for rope in ropes], axis=0)


def _pull_end_m(context: Context, distance_m: float, heading_rad: float) -> Array | None:
    """Counted from where the tip was first seen, so that a regrip does not start again."""
    start_m = context.memory.get("pull_start_m")
    return None if start_m is None else start_m + distance_m * _way(heading_rad)


class GraspLeadingEnd(CameraStep):
    """Grip the end that lies furthest along a heading."""

    heading_rad: Heading
    from_tip_m: Distance = 0.025

    def run(self, context: Context) -> Wait[None]:
        if "pull_start_m" not in context.memory:
            start_m = yield from _leading_tip_m(context, self.heading_rad, _AVERAGE_S)
            context.memory["pull_start_m"] = start_m
        points_m = _leading_first((yield from context.see_rope()), self.heading_rad)
        yield from grip_near_tip(context, points_m, self.from_tip_m)


class Draw(CameraStep):
    """Lay the held tip down this far along a heading from where it began."""

    distance_m: Distance
    heading_rad: Heading

    def run(self, context: Context) -> Wait[None]:
        tool, to_tip_m = held_tip(context)
        end_m = _pull_end_m(context, self.distance_m, self.heading_rad)
        if end_m is None:
            raise FaultError(FaultCode.GRASP_MISSED, "no step has gripped the leading end")
        # A rope that is let go bent springs back, so a long pull ends with the pads along it.
        far = math.dist(end_m[:2], (tool.position_m + to_tip_m)[:2]) > 2 * LIFT_M
        turn = yaw_rotation((self.heading_rad - heading_rad(to_tip_m)) * far)
        goal = travel.at_height(
            Pose(end_m - turn @ to_tip_m, turn @ tool.rotation), tool.position_m[2]
        )
        up_m = np.array([0, 0, LIFT_M])
        for pose in (tool.shifted(up_m), goal.shifted(up_m)):
            yield from context.do(MoveTool(pose, CARRY_SPEED))
        yield from context.do(MoveTool(clear_of_table(context, goal), CARRY_SPEED))


class Drawn(CameraCheck):
    """The rope is let go, and its leading tip is this far along a heading from where it began."""

    distance_m: Distance
    heading_rad: Heading
    within_m: Distance = 0.005
    for_s: Duration = 0.25

    def objection(self, context: Context) -> Wait[str | None]:
        end_m = _pull_end_m(context, self.distance_m, self.heading_rad)
        if end_m is None:
            return "the rope has not been pulled"
        ropes = yield from context.watch_rope(self.for_s)
        if objection := not_let_go(context, ropes[-1]):
            return objection
        tips_m = []
        for rope in ropes:
            end = 0 if (rope.points_m[0] - rope.points_m[-1]) @ _way(self.heading_rad) > 0 else -1
            if rope.visible[end]:
                tips_m.append(rope.points_m[end, :2])
        if not tips_m:
            raise FaultError(FaultCode.ROPE_NOT_SEEN, "the rope's leading end is hidden")
        if math.dist(tips_m[0], tips_m[-1]) > self.within_m + _TIP_NOISE_M:
            return "the tip is moving"
        off_m = math.dist(np.mean(tips_m, axis=0), end_m[:2])
        return f"the tip is {off_m * 1e3:.0f} mm off" if off_m > self.within_m else None


class Taut(CameraCheck):
    """The fingers hold a rope that runs straight from the anchor, with this pull."""

    tension_n: Force
    within_n: Force = 0.12
    for_s: Duration = 0.25

    def objection(self, context: Context) -> Wait[str | None]:
        anchor_m, pulls_n = told_anchor_m(context), (yield from felt_n(context, self.for_s))
        if context.contact.purchase is not Purchase.HELD:
            return "the fingers do not hold the rope"
        worst_n = max(pulls_n, key=lambda pull_n: abs(pull_n - self.tension_n))
        if abs(worst_n - self.tension_n) > self.within_n:
            return f"the pull is {worst_n:.2f} N"
        tie: FeltTie | None = context.memory.get("tie")
        if not tie:
            return "no `tension` step has felt what holds the rope, so the pull may be drag"
        if objection := tie.objection(context):
            return objection
        rope, tool_m = (yield from context.see_rope()), context.twin.cell_from_tool.position_m
        seen_m = rope.points_m[rope.visible]
        if not (np.linalg.norm(seen_m - anchor_m, axis=1) < _AT_ANCHOR_M).any():
            return "the rope is not seen to reach the anchor"
        line_m = np.array([anchor_m, tool_m + _FAR_M * (tool_m - anchor_m)])
        bowed_m = polyline.project(line_m, seen_m)[1].max()
        return "the rope is caught on its way to the anchor" if bowed_m > LIFT_M else None


class ReadyToPull(CameraCheck):
    """An anchor is placed, if the mode needs one."""

    VERIFIES: ClassVar[bool] = False

    mode: Mode

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        return NO_ANCHOR if self.mode == "tension" and layout_of(context).anchor_m is None else None


class Pulled(CameraCheck):
    """`taut` or `drawn`, by the mode."""

    VERSION: ClassVar[int] = Taut.VERSION + Drawn.VERSION - 1

    mode: Mode
    tension_n: Force
    distance_m: Distance
    heading_rad: Heading

    def objection(self, context: Context) -> Wait[str | None]:
        if self.mode == "tension":
            return Taut(tension_n=self.tension_n).objection(context)
        return Drawn(distance_m=self.distance_m, heading_rad=self.heading_rad).objection(context)
