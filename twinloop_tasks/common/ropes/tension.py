"""Pulling a tied rope to a tension, and feeling what holds it."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from skill_executor.context import Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.base import Distance
from twinloop_tasks.common.needs import CameraStep
from twinloop_tasks.common.ropes.geometry import tip_first
from twinloop_tasks.common.ropes.gripping import grip_near_tip
from twinloop_types import polyline
from twinloop_types.entities import ANCHOR
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation
from twinloop_types.motion import MoveTool

Force = Annotated[float, Field(gt=0, le=100), NOT_A_FLAG]

NO_ANCHOR = (
    "no anchor is placed; set cell.anchor.position_m, announce a layout, or give mode=distance"
)
LIFT_M = 0.02
CARRY_SPEED, _CREEP_SPEED = 0.5, 0.02
_SLACK_M = 0.012
"""Left before creeping. It covers the errors of the rope's length and of the anchor's place."""
_CREEPS, _TAUT_N = 6, 0.4
_TRIES, _SETTLE_S, _FEEL_S = 24, 0.15, 0.1
_SPARE_N = 0.2
_SLACK_PULL_N, _LOST_N = 0.3, 0.25
"""A free rope's weight and stiffness, and what it loses by straightening, are less."""
_EASED_N, _STIFFER = 0.5, 1.25
_SETTLES_M, _STAYED_M = 0.003, 0.005


@dataclass(frozen=True, eq=False)
class FeltTie:
    """What `tension` felt of whatever holds the rope.

    The pads feel drag and the anchor as one pull. But the tie is a spring, which pulls nothing
    while the rope is slack, is as soft as declared, and gives back what it took.
    """

    slack_n: float
    lost_n: float
    """How much less a place pulls on the way back than it did on the way out."""
    stiffness_n_m: float
    tool: Pose
    """At the full pull."""
    outwards_n_m: float = 0.0
    """The stiffness near the full pull, which has none of the joints' play in it."""
    slid_m: float = 0.0
    """How much further out the rope became taut the second time."""

    def objection(self, context: Context) -> str | None:
        if math.dist(self.tool.position_m, context.twin.cell_from_tool.position_m) > _STAYED_M:
            return "the hand has moved since `tension` felt what holds the rope"
        if self.slack_n > _SLACK_PULL_N:
            return f"something drags on the rope: it pulled {self.slack_n:.2f} N while slack"
        if self.lost_n > _LOST_N:
            return f"something drags on the rope: {self.lost_n:.2f} N was lost on the way back"
        if self.slid_m > _SETTLES_M:
            return f"something drags on the rope: it slid {self.slid_m * 1e3:.0f} mm under load"
        if self.stiffness_n_m > _STIFFER * context.profile.cell.anchor.stiffness_n_m[1]:
            return (
                f"something clamps the rope: at {self.stiffness_n_m:.0f} N/m it is stiffer than "
                "cell.anchor.stiffness_n_m"
            )
        return None


def held_tip(context: Context) -> tuple[Pose, Array]:
    """The tool, and the way from it to the tip that it holds."""
    if context.tip_in_tool_m is None:
        raise FaultError(FaultCode.GRASP_MISSED, "no step has gripped the rope")
    tool = context.twin.cell_from_tool
    return tool, (tool.rotation @ context.tip_in_tool_m) * [1, 1, 0]


def told_anchor_m(context: Context) -> Array:
    if not (anchor := context.told.pose(ANCHOR)):
        raise FaultError(FaultCode.PRECONDITION_UNMET, NO_ANCHOR)
    return anchor.position_m


def felt_n(context: Context, for_s: float) -> Wait[list[float]]:
    pulls_n = [context.contact.shear_n]
    for _ in context.pause(for_s):
        yield
        pulls_n.append(context.contact.shear_n)
    if not np.isfinite(pulls_n).all():
        raise FaultError(FaultCode.SENSOR_STALE, "no sensor measures the pull")
    return pulls_n


def _settled(context: Context) -> Wait[tuple[float, Pose]]:
    """The pull at rest, and where the tool then is."""
    yield from context.pause(_SETTLE_S)
    return float(np.mean((yield from felt_n(context, _FEEL_S)))), context.twin.cell_from_tool


class GraspFreeEnd(CameraStep):
    """Grip the end that is not tied to the anchor."""

    from_tip_m: Distance = 0.04

    def run(self, context: Context) -> Wait[None]:
        anchor_m, rope = told_anchor_m(context), (yield from context.see_rope())
        free_m = max(rope.points_m[[0, -1]], key=lambda end_m: math.dist(end_m, anchor_m))
        points_m = tip_first(rope, free_m)
        if points_m is None:
            raise FaultError(FaultCode.ROPE_NOT_SEEN, "the rope's free end is hidden")
        context.memory["rope_length_m"] = polyline.length_m(points_m)
        yield from grip_near_tip(context, points_m, self.from_tip_m)


class Tension(CameraStep):
    """Straighten the held rope from the anchor, and pull until the pads feel this much."""

    tension_n: Force
    within_n: Force = 0.06

    def run(self, context: Context) -> Wait[None]:
        anchor = context.profile.cell.anchor
        if self.tension_n > anchor.max_tension_n - 2 * _SPARE_N:
            message = f"{self.tension_n:g} N is too near cell.anchor.max_tension_n"
            raise FaultError(FaultCode.BAD_GOAL, message)
        context.memory.pop("tie", None)
        way = yield from self._straighten(context)
        slack_n, tool = yield from _settled(context)
        if slack_n > _SLACK_PULL_N:  # It may have lain straight, or be shorter than it looked.
            yield from context.do(MoveTool(tool.shifted(-_SLACK_M * way), CARRY_SPEED))
            slack_n, _ = yield from _settled(context)
        context.max_pull_n = anchor.max_tension_n - _SPARE_N
        low, tie = yield from self._out_and_back(context, way, slack_n)
        if tie.lost_n > _LOST_N:  # A rope settles once, and by little. Friction takes every time.
            again, tie = yield from self._out_and_back(context, way, slack_n)
            tie = replace(tie, slid_m=float((again.position_m - low.position_m) @ way))
        yield from context.do(MoveTool(tie.tool, CARRY_SPEED))
        pull_n, _ = yield from _settled(context)
        yield from self._adjust(context, way, pull_n, tie.tool, tie.outwards_n_m)
        context.memory["tie"] = tie

    def _out_and_back(
        self, context: Context, way: Array, slack_n: float
    ) -> Wait[tuple[Pose, FeltTie]]:
        """From where the rope becomes taut to the full pull, and back there."""
        low_n, low = yield from self._take_up(context, way)
        high_n, outwards_n_m = yield from self._adjust(context, way, low_n, low)
        high = context.twin.cell_from_tool
        most_n_m = context.profile.cell.anchor.stiffness_n_m[1]
        least_m = _EASED_N / most_n_m  # Any shorter a way would tell nothing.
        further_m = max(least_m - float((high.position_m - low.position_m) @ way), 0.0)
        yield from context.do(MoveTool(low.shifted(-further_m * way), CARRY_SPEED))
        back_n, back = yield from _settled(context)
        eased_m = max(float((high.position_m - back.position_m) @ way), least_m / 2)
        lost_n = low_n - back_n - most_n_m * further_m
        return low, FeltTie(slack_n, lost_n, (high_n - back_n) / eased_m, high, outwards_n_m)

    def _take_up(self, context: Context, way: Array) -> Wait[tuple[float, Pose]]:
        """Until it pulls even at rest, and by enough for a loss to show."""
        for _ in range(_CREEPS):
            move = MoveTool(context.twin.cell_from_tool.shifted(1.5 * _SLACK_M * way), _CREEP_SPEED)
            if (yield from travel.creep(context, move, lambda: context.contact.shear_n > _TAUT_N)):
                pull_n, tool = yield from _settled(context)
                if pull_n > _SLACK_PULL_N:
                    return pull_n, tool
        raise FaultError(FaultCode.NOT_VERIFIED, "the rope does not become taut; is it tied?")

    def _straighten(self, context: Context) -> Wait[Array]:
        anchor_m, (tool, to_tip_m) = told_anchor_m(context), held_tip(context)
        way = unit((tool.position_m + to_tip_m - anchor_m) * [1, 1, 0])
        length_m = context.memory.get("rope_length_m", 0.0) - float(np.linalg.norm(to_tip_m))
        reach_m = max(length_m - _SLACK_M, math.dist(tool.position_m[:2], anchor_m[:2]))
        turn = yaw_rotation(heading_rad(way) - heading_rad(to_tip_m))
        lifted = tool.shifted(np.array([0, 0, LIFT_M]))
        goal = Pose(anchor_m + reach_m * way, turn @ tool.rotation)
        for pose in (lifted, travel.at_height(goal, lifted.position_m[2])):
            yield from travel.reach(context, pose, CARRY_SPEED)
        return way

    def _adjust(
        self, context: Context, way: Array, pull_n: float, goal: Pose, stiffness_n_m: float = 0.0
    ) -> Wait[tuple[float, float]]:
        """By secant steps, the first as for the stiffest tie unless the stiffness is known.

        Returns the pull and the stiffness. Once the arm has turned back, the play in its joints
        swallows short steps, and the tie only seems softer.
        """
        least_n_m, most_n_m = context.profile.cell.anchor.stiffness_n_m
        turned, stiffness_n_m = bool(stiffness_n_m), stiffness_n_m or most_n_m
        for _ in range(_TRIES):
            if abs(short_n := self.tension_n - pull_n) < self.within_n:
                return pull_n, stiffness_n_m
            turned |= short_n < 0
            step_m, last_n = 0.9 * short_n / stiffness_n_m, pull_n
            goal = goal.shifted(step_m * way)
            yield from context.do(MoveTool(goal, CARRY_SPEED))
            pull_n, _ = yield from _settled(context)
            # A rope stiffens as it straightens, so never trust a much softer slope.
            slope_n_m = max((pull_n - last_n) / step_m, stiffness_n_m / (1 if turned else 2.5))
            stiffness_n_m = float(np.clip(slope_n_m, least_n_m / 2, most_n_m))
        raise FaultError(FaultCode.NOT_VERIFIED, f"the pull will not settle; it is {pull_n:.2f} N")
