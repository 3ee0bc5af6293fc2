"""The steps of routing a rope through open clips."""

from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from hardware_profiles.schema.cell import MAX_CLIPS
from skill_executor.context import Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.base import Check, Distance, Duration, Step
from skill_executor.steps.gripping import TABLE_CLEARANCE_M, grip_near_tip
from skill_executor.steps.rope_geometry import Passage, passages, tip_first
from twinloop_types.estimates import Purchase, RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose, heading_rad, wrap_rad, yaw_rotation
from twinloop_types.motion import MoveTool

ClipNumber = Annotated[int, Field(ge=1, le=MAX_CLIPS), NOT_A_FLAG]

_OVER_CLIP_M = 0.012
_CLEARANCE_M = 0.007
_MOST_SKEW_RAD = np.radians(22)
"""From the clip's axis. Beyond it the thickest rope no longer fits the slot with room to spare."""
_CARRY_SPEED, _LOWER_SPEED = 0.5, 0.25
_PULL_SHARE = 0.85
"""Of the valid tension. A stiff rope that is bent through the clips resists even when free."""
_MARGIN_M = 0.001


def _clip(context: Context, number: int) -> Pose:
    if number > len(context.layout.clips):
        message = f"clip {number} is not placed; set cell.clips.places or announce a layout"
        raise FaultError(FaultCode.PRECONDITION_UNMET, message)
    return context.layout.clips[number - 1]


def _seat(context: Context, rope: RopeEstimate, number: int, *, predicted: bool) -> Passage | None:
    """A rope in the slot is a radius from its wall, and one beside it a wire's width more."""
    clips = context.profile.cell.clips
    inside = [
        each
        for each in passages(rope, _clip(context, number), predicted=predicted)
        if abs(each.place_m[1]) < clips.slot_m / 2 + _MARGIN_M
        and each.place_m[2] < clips.height_m - 2 * clips.wire_radius_m
        and (predicted or each.doubt_m < clips.slot_m / 2)
    ]
    return inside[0] if len(inside) == 1 else None


class GraspForClip(Step):
    """Grip the end that is to go through this clip next, unless it is already held."""

    clip: ClipNumber
    from_tip_m: Distance = 0.025

    def run(self, context: Context) -> Wait[None]:
        if not context.gripping:
            rope = yield from context.see_rope()
            seat = _seat(context, rope, self.clip - 1, predicted=True) if self.clip > 1 else None
            near_m = seat.points_m[0] if seat else _clip(context, self.clip).position_m
            points_m = tip_first(rope, near_m)
            if points_m is None:
                raise FaultError(FaultCode.TIP_HIDDEN, "the rope's leading end is hidden")
            yield from grip_near_tip(context, points_m, self.from_tip_m)


class LayInClip(Step):
    """Carry the held end over a clip and down behind it, so that the rope sinks into the slot."""

    clip: ClipNumber

    def run(self, context: Context) -> Wait[None]:
        if context.tip_in_tool_m is None:
            raise FaultError(FaultCode.GRASP_MISSED, "no step has gripped the rope")
        cell, clip = context.profile.cell, _clip(context, self.clip)
        context.max_pull_n = _PULL_SHARE * cell.rope.max_tension_n
        tool, goal = context.twin.cell_from_tool, self._beyond(context, clip, context.tip_in_tool_m)
        over_m = clip.position_m[2] + cell.clips.height_m + _OVER_CLIP_M
        yield from context.do(MoveTool(travel.at_height(tool, over_m), _CARRY_SPEED))
        yield from travel.travel(context, travel.at_height(goal, over_m), _CARRY_SPEED)
        yield from context.do(MoveTool(goal, _LOWER_SPEED))
        if not _seat(context, (yield from context.see_rope()), self.clip, predicted=True):
            raise FaultError(FaultCode.CLIP_MISSED, f"the rope has not sunk into clip {self.clip}")

    def _beyond(self, context: Context, clip: Pose, tip_in_tool_m: np.ndarray) -> Pose:
        """On a line through the slot, skewed towards where the rope comes from."""
        profile, tool = context.profile, context.twin.cell_from_tool
        clips, axis_rad = profile.cell.clips, heading_rad(clip.rotation[:, 0])
        from_m = (_clip(context, self.clip - 1) if self.clip > 1 else tool).position_m
        skew_rad = wrap_rad(heading_rad(clip.position_m - from_m) - axis_rad) / 2
        skew_rad = float(np.clip(skew_rad, -_MOST_SKEW_RAD, _MOST_SKEW_RAD))
        corner_m = np.array([clips.length_m / 2, clips.slot_m / 2 + 2 * clips.wire_radius_m])
        reach_m = corner_m @ np.abs([np.cos(skew_rad), np.sin(skew_rad)])
        standoff_m = reach_m + profile.gripper.pad_width_m / 2 + _CLEARANCE_M
        place_m = clip.position_m + standoff_m * yaw_rotation(axis_rad + skew_rad)[:, 0]
        forwards = tool.rotation[:, 1] * np.sign(tip_in_tool_m[1])
        turn = yaw_rotation(axis_rad + skew_rad - heading_rad(forwards))
        lowest_m = profile.cell.table_height_m + 2 * TABLE_CLEARANCE_M
        return travel.at_height(Pose(place_m, turn @ tool.rotation), lowest_m)


class InClip(Check):
    """The rope lies in this clip's slot, as seen or, under the hand, as predicted."""

    clip: ClipNumber

    def objection(self, context: Context) -> Wait[str | None]:
        seat = _seat(context, (yield from context.see_rope()), self.clip, predicted=True)
        return None if seat else f"the rope is not in clip {self.clip}"


class ClipsPlaced(Check):
    count: ClipNumber

    def objection(self, context: Context) -> Wait[str | None]:
        yield
        placed = len(context.layout.clips)
        return None if placed == self.count else f"{placed} clips are placed, not {self.count}"


class Routed(Check):
    """The released rope is seen in every clip, in turn, with enough beyond the outer two."""

    past_m: Distance = 0.028
    for_s: Duration = 0.25

    def objection(self, context: Context) -> Wait[str | None]:
        _clip(context, 1)
        for rope in (yield from context.watch_rope(self.for_s)):
            if context.contact.purchase is not Purchase.NONE:
                return "the gripper has not let go"
            seats = []
            for number in range(1, len(context.layout.clips) + 1):
                if not (seat := _seat(context, rope, number, predicted=False)):
                    return f"the rope is not in clip {number}"
                seats.append(seat)
            for first, second in pairwise(seats):
                same_way = (first.points_m[0] == second.points_m[0]).all()
                if not (same_way and second.through_m < first.through_m):
                    return "the rope does not pass the clips in turn"
            if (least_m := min(seats[0].behind_m, seats[-1].through_m)) < self.past_m:
                return f"an end of the rope is only {least_m * 1e3:.0f} mm from its clip"
        return None
