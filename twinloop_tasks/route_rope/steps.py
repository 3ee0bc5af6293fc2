"""The steps of routing a rope through open clips."""

from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from hardware_profiles.documents import NOT_A_FLAG
from skill_executor.context import Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.base import Distance, Duration
from skill_executor.steps.feeling import clear_of_table
from skill_executor.steps.handling import Release
from skill_executor.steps.rope_checks import Passage, passages
from twinloop_tasks.common.equipment import MAX_CLIPS, Clips
from twinloop_tasks.common.layout import layout_of
from twinloop_tasks.common.needs import CameraCheck, CameraStep
from twinloop_tasks.common.ropes.geometry import not_let_go, tip_first
from twinloop_tasks.common.ropes.gripping import TABLE_CLEARANCE_M, grip_near_tip
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation
from twinloop_types.motion import MoveTool

CLIP_MISSED = FaultCode("clip_missed")
ClipNumber = Annotated[int, Field(ge=1, le=MAX_CLIPS), NOT_A_FLAG]

_OVER_CLIP_M = 0.008
_NOSE_UP_RAD = np.radians(18)
_BESIDE_M = 0.035
_DRAW_M = 0.022
_CLEARANCE_M = 0.007
_MOST_SKEW_RAD = np.radians(22)
"""From the clip's axis. Beyond it the thickest rope no longer fits the slot with room to spare."""
_CARRY_SPEED = 0.6
_PULL_SHARE = 0.85
"""Of the valid tension. A stiff rope that is bent through the clips resists even when free."""
_MARGIN_M = 0.001


def _clip(context: Context, number: int) -> Pose:
    if number > len(layout_of(context).clips):
        message = f"clip {number} is not placed; set cell.clips.places or announce a layout"
        raise FaultError(FaultCode.PRECONDITION_UNMET, message)
    return layout_of(context).clips[number - 1]


def _seat(context: Context, rope: RopeEstimate, number: int, *, predicted: bool) -> Passage | None:
    """A rope in the slot is a radius from its wall, and one beside it a wire's width more."""
    clips, radius_m = Clips.of(context.profile.cell), context.profile.cell.rope.diameter_m[0] / 2
    outside_m = np.array([clips.slot_m / 2 + 2 * clips.wire_radius_m, clips.height_m]) + radius_m

    def sure(each: Passage) -> bool:
        """That a hidden stretch lies neither beside the clip nor on top of it."""
        at_worst_m = np.abs(each.place_m[1:]) + each.doubt_m
        return each.doubt_m < clips.slot_m / 2 and bool((at_worst_m < outside_m).all())

    inside = [
        each
        for each in passages(rope, _clip(context, number), predicted=predicted)
        if abs(each.place_m[1]) < clips.slot_m / 2 + _MARGIN_M
        and each.place_m[2] < clips.height_m - 2 * clips.wire_radius_m
        and (predicted or sure(each))
    ]
    return inside[0] if len(inside) == 1 else None


class GraspForClip(CameraStep):
    """Grip the end that is to go through this clip next, unless it is already held.

    A rope that already runs past the clip, but beside it, is gripped just beyond the clip.
    """

    clip: ClipNumber
    from_tip_m: Distance = 0.025

    def run(self, context: Context) -> Wait[None]:
        if context.gripping and not context.memory.get("mid_rope"):
            return
        yield from Release().run(context)
        rope, clip = (yield from context.see_rope()), _clip(context, self.clip)
        beside = [
            each
            for each in passages(rope, clip, predicted=True)
            if abs(each.place_m[1]) < _BESIDE_M and each.through_m > 2 * _BESIDE_M
        ]
        context.memory["mid_rope"] = bool(beside)
        if beside:
            arcs_m = beside[0].through_m + np.linspace(-0.06, 0.06, 25)
            points_m = polyline.point_at(beside[0].points_m, arcs_m)
            return (yield from grip_near_tip(context, points_m, 0.06 - _BESIDE_M))
        seat = _seat(context, rope, self.clip - 1, predicted=True) if self.clip > 1 else None
        from_end_m = tip_first(rope, seat.points_m[0] if seat else clip.position_m)
        if from_end_m is None:
            raise FaultError(FaultCode.TIP_HIDDEN, "the rope's leading end is hidden")
        yield from grip_near_tip(context, from_end_m, self.from_tip_m)


class LayInClip(CameraStep):
    """Carry the held rope over a clip and down behind it, so that it sinks into the slot."""

    clip: ClipNumber

    def run(self, context: Context) -> Wait[None]:
        if context.tip_in_tool_m is None:
            raise FaultError(FaultCode.GRASP_MISSED, "no step has gripped the rope")
        cell, clip = context.profile.cell, _clip(context, self.clip)
        context.max_pull_n = _PULL_SHARE * cell.rope.max_tension_n
        tool, (way, standoff_m) = context.twin.cell_from_tool, self._line(context, clip)
        forwards = tool.rotation[:, 1] * np.sign(context.tip_in_tool_m[1])
        level = yaw_rotation(heading_rad(way) - heading_rad(forwards)) @ tool.rotation
        over_m = clip.position_m[2] + Clips.of(cell).height_m + _OVER_CLIP_M
        beyond_m, before_m = (clip.position_m + side * standoff_m * way for side in (1, -1))
        if (tool.position_m - before_m) @ way > 0:
            route = [tool, Pose(beyond_m, level)]
        else:
            # Nose up, or a stiff rope would rise out of the clip behind.
            raised = Rotation.from_rotvec(_NOSE_UP_RAD * np.cross(way, [0, 0, 1])).as_matrix()
            route = [Pose(before_m, raised @ level), Pose(beyond_m, raised @ level)]
            if self.clip == 1:
                route.insert(0, tool)
            else:  # Turning right beside the clip behind would lever the rope against it.
                drawn = tool.shifted(_DRAW_M * (forwards + np.array([0, 0, 0.25])))
                yield from context.do(MoveTool(drawn, _CARRY_SPEED))
        for pose in route:
            yield from travel.travel(context, travel.at_height(pose, over_m), speed=_CARRY_SPEED)
        down = travel.at_height(Pose(beyond_m, level), cell.table_height_m + 2 * TABLE_CLEARANCE_M)
        yield from context.do(MoveTool(clear_of_table(context, down), _CARRY_SPEED))
        if not _seat(context, (yield from context.see_rope()), self.clip, predicted=True):
            raise FaultError(CLIP_MISSED, f"the rope has not sunk into clip {self.clip}")

    def _line(self, context: Context, clip: Pose) -> tuple[Array, float]:
        """Through the slot, skewed towards the rope's course; and how near the tool may stand."""
        profile, tool = context.profile, context.twin.cell_from_tool
        clips, axis_rad = Clips.of(profile.cell), heading_rad(clip.rotation[:, 0])
        course_m = [tool.position_m, *(each.position_m for each in layout_of(context).clips)]
        around_m = course_m[self.clip - 1 : self.clip + 2]
        skew_rad = wrap_rad(heading_rad(around_m[-1] - around_m[0]) - axis_rad)
        skew_rad = float(np.clip(skew_rad, -_MOST_SKEW_RAD, _MOST_SKEW_RAD))
        corner_m = np.array([clips.length_m / 2, clips.slot_m / 2 + 2 * clips.wire_radius_m])
        reach_m = float(corner_m @ np.abs([np.cos(skew_rad), np.sin(skew_rad)]))
        standoff_m = reach_m + profile.gripper.pad_width_m / 2 + _CLEARANCE_M
        return yaw_rotation(axis_rad + skew_rad)[:, 0], standoff_m


class InClip(CameraCheck):
    """The rope lies in this clip's slot, as seen or, under the hand, as predicted."""

    VERIFIES: ClassVar[bool] = False

    clip: ClipNumber

    def objection(self, context: Context) -> Wait[str | None]:
        seat = _seat(context, (yield from context.see_rope()), self.clip, predicted=True)
        return None if seat else f"the rope is not in clip {self.clip}"


class ClipsPlaced(CameraCheck):
    VERIFIES: ClassVar[bool] = False

    count: ClipNumber

    def objection(self, context: Context) -> Wait[str | None]:
        yield
        placed = len(layout_of(context).clips)
        return None if placed == self.count else f"{placed} clips are placed, not {self.count}"


class Routed(CameraCheck):
    """The released rope is seen in every clip, in turn, with enough beyond the outer two."""

    past_m: Distance = 0.028
    for_s: Duration = 0.25

    def objection(self, context: Context) -> Wait[str | None]:
        _clip(context, 1)
        for rope in (yield from context.watch_rope(self.for_s)):
            if objection := not_let_go(context, rope):
                return objection
            seats = []
            for number in range(1, len(layout_of(context).clips) + 1):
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
