"""The steps of threading a rope through an eyelet."""

import math
from typing import ClassVar

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.steps.base import Check, Distance, Duration, Step
from skill_executor.steps.handling import OPEN_GAP_M
from skill_executor.steps.rope_checks import Passage, find_passage
from skill_executor.steps.travel import (
    BLEND_M,
    at_height,
    follow,
    go_home,
    reach,
    safe_height_m,
    travel,
)
from twinloop_tasks.common.equipment import Eyelet
from twinloop_tasks.common.layout import cell_from_eyelet, see_eyelet
from twinloop_tasks.common.needs import CameraStep
from twinloop_tasks.common.ropes.geometry import not_let_go, tip_first
from twinloop_tasks.common.ropes.gripping import grip_from_above, grip_near_tip
from twinloop_tasks.thread_rope.clearance import EACH_SIDE_M, standoff_m
from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation
from twinloop_types.motion import MoveTool

_FINGER_SWING_M = OPEN_GAP_M / 2 + 0.007
_TIP_STANDOFF_M = 0.015
_ALIGN_LOOKS = 4
_CARRY_SPEED = 1.0
_INSERT_SPEED = 0.3


def _passage(context: Context, rope: RopeEstimate, *, predicted: bool = False) -> Passage | None:
    """Within the widest bore, and nearer than a rope that lies outside the narrowest ring."""
    eyelet = Eyelet.of(context.profile.cell)
    radius_m = min(eyelet.bore_m[1] / 2, eyelet.bore_m[0] / 2 + 2 * eyelet.wire_radius_m)
    return find_passage(rope, cell_from_eyelet(context), radius_m, predicted=predicted)


def _gripped_tip_m(context: Context) -> Array:
    """Where the tip would be if it had not moved in the fingers, nor drooped."""
    if context.tip_in_tool_m is None:
        raise FaultError(FaultCode.TIP_NOT_ALIGNED, "no `grasp` step has gripped a tip")
    return context.twin.cell_from_tool.apply(context.tip_in_tool_m)


def see_held_tip(context: Context) -> Wait[Array]:
    """The rope from the end that sticks out of the fingers: seen, or else as the twin predicts."""
    rope = yield from context.see_rope()
    expected_m = _gripped_tip_m(context)
    end = (
        0
        if math.dist(rope.points_m[0], expected_m) < math.dist(rope.points_m[-1], expected_m)
        else -1
    )
    points_m, doubt_m = rope.points_m[:: end or 1], REGION_95_SIGMAS * rope.sigma_m[end]
    if (
        tip_first(rope, expected_m) is None
        and doubt_m > Eyelet.of(context.profile.cell).bore_m[0] / 2
    ):
        message = f"the rope's tip is hidden, and known only to within {doubt_m * 1e3:.0f} mm"
        raise FaultError(FaultCode.TIP_HIDDEN, message)
    overhang_m = math.dist(expected_m, context.twin.cell_from_tool.position_m)
    if math.dist(points_m[0], expected_m) > overhang_m / 2:
        raise FaultError(FaultCode.TIP_NOT_ALIGNED, "the rope's tip is not before the fingers")
    return points_m


def pointing(tool: Pose, tip_m: Array, target_m: Array, axis: Array) -> Pose:
    """The tool's pose that puts the held tip on a target, heading along an axis."""
    turn = yaw_rotation(heading_rad(axis) - heading_rad(tip_m - tool.position_m))
    return Pose(target_m - turn @ (tip_m - tool.position_m), turn @ tool.rotation)


def confirm_through(context: Context) -> Wait[None]:
    rope = yield from context.see_rope()
    if not _passage(context, rope, predicted=True):  # The hand may hide it.
        raise FaultError(FaultCode.BORE_MISSED, "the tip is not beyond the bore")


class ThreadingStep(Step):
    NEEDS: ClassVar[tuple[str, ...]] = (*CameraStep.NEEDS, "cell.eyelet")


class GraspNearTip(ThreadingStep):
    """Grip the rope near the end that lies closer to the eyelet."""

    from_tip_m: Distance

    def run(self, context: Context) -> Wait[None]:
        yield from see_eyelet(context)
        rope = yield from context.see_rope()
        points_m = tip_first(rope, cell_from_eyelet(context).position_m)
        if points_m is None:
            raise FaultError(FaultCode.ROPE_NOT_SEEN, "the end that is nearer the eyelet is hidden")
        yield from grip_near_tip(context, points_m, self.from_tip_m)


class AlignTip(ThreadingStep):
    """Carry the tip to just before the bore, and correct by eye until it is on the axis."""

    tolerance_m: Distance = 0.002

    def run(self, context: Context) -> Wait[None]:
        eyelet = cell_from_eyelet(context)
        axis = eyelet.rotation[:, 0]
        target_m = eyelet.position_m - _TIP_STANDOFF_M * axis
        yield from self._carry(context, target_m, axis)
        for _ in range(_ALIGN_LOOKS):
            tip_m = (yield from see_held_tip(context))[0]
            error_m = target_m - tip_m
            if np.linalg.norm(error_m) < self.tolerance_m:
                return
            goal = pointing(context.twin.cell_from_tool, tip_m, target_m, axis)
            yield from reach(context, goal, _CARRY_SPEED)
        raise FaultError(
            FaultCode.TIP_NOT_ALIGNED,
            f"the tip was {np.linalg.norm(error_m) * 1e3:.0f} mm off at the last of "
            f"{_ALIGN_LOOKS} looks",
        )

    def _carry(self, context: Context, target_m: Array, axis: Array) -> Wait[None]:
        tool, tip_m = context.twin.cell_from_tool, _gripped_tip_m(context)
        goal = pointing(tool, tip_m, target_m, axis)
        # A rope that starts beside or beyond the eyelet has to be carried over it.
        ahead_m = (
            cell_from_eyelet(context).inverse().apply(np.array([tip_m, tool.position_m]))[:, 0]
        )
        over = ahead_m.max() > -_TIP_STANDOFF_M
        height_m = safe_height_m(context) if over else float(goal.position_m[2])
        yield from reach(context, at_height(tool, height_m), _CARRY_SPEED, onward=True)
        yield from travel(
            context, at_height(goal, height_m), speed=_CARRY_SPEED, blend_m=BLEND_M * over
        )
        if over:
            yield from context.do(MoveTool(goal, _CARRY_SPEED))


class Insert(ThreadingStep):
    """Push the tip through the bore until the fingers nearly touch the ring."""

    def run(self, context: Context) -> Wait[None]:
        eyelet = cell_from_eyelet(context)
        axis = eyelet.rotation[:, 0]
        points_m = yield from see_held_tip(context)
        tool = context.twin.cell_from_tool
        # Each part of a drooping rope should be in the bore's middle as it passes.
        held_m = float(np.linalg.norm(points_m[0] - tool.position_m))
        route = []
        for arc_m in (0.005, held_m - standoff_m(context.profile)):
            goal = tool.shifted(eyelet.position_m - polyline.point_at(points_m, arc_m))
            too_near_m = float((goal.position_m - eyelet.position_m) @ axis) + standoff_m(
                context.profile
            )
            route.append(goal.shifted(-max(too_near_m, 0) * axis))
        yield from follow(context, route, _INSERT_SPEED)
        yield from confirm_through(context)


class Regrasp(ThreadingStep):
    """Grip the end that has come through, on the far side."""

    def run(self, context: Context) -> Wait[None]:
        passage = _passage(context, (yield from context.see_rope()))
        nearest_m = standoff_m(context.profile)
        if passage is None or passage.through_m < nearest_m:  # The hand may hide it.
            yield from go_home(context)
            passage = _passage(context, (yield from context.see_rope()))
        if passage is None or passage.through_m < nearest_m:
            raise FaultError(FaultCode.BORE_MISSED, "too little rope is through the bore to grip")
        eyelet = cell_from_eyelet(context)
        axis = eyelet.rotation[:, 0]
        arc_m = float(np.clip(passage.through_m - nearest_m - 0.01, 0.008, 0.025))
        point_m = polyline.point_at(passage.points_m, arc_m)
        direction = -polyline.direction_at(passage.points_m, arc_m, 0.03)
        beyond_m = float((point_m - eyelet.position_m) @ axis)
        # Pads that lie along the rope do not lever it against the ring. But turning them swings
        # an open finger towards the ring, so turn only as far as there is room.
        room = (beyond_m - nearest_m) / _FINGER_SWING_M
        if room < 1:
            most_rad = np.arcsin(max(room, 0.0))
            turn_rad = wrap_rad(heading_rad(direction) - heading_rad(axis))
            direction = yaw_rotation(float(np.clip(turn_rad, -most_rad, most_rad))) @ axis
            point_m = point_m + max(nearest_m - beyond_m, 0.0) * axis
        yield from grip_from_above(context, [(point_m, direction)])


class PullThrough(ThreadingStep):
    """Draw the held end along the eyelet's axis, to this far from its plane."""

    distance_m: Distance

    def run(self, context: Context) -> Wait[None]:
        eyelet, tool = cell_from_eyelet(context), context.twin.cell_from_tool
        goal = Pose(eyelet.apply(np.array([self.distance_m, 0, 0])), tool.rotation)
        height_m = float(tool.position_m[2])  # Level, so that the rope is not bent over the ring.
        yield from reach(context, at_height(goal, height_m), 2 * _INSERT_SPEED)


class Threaded(Check):
    """The released rope passes through the bore, with enough on each side, and stays so."""

    NEEDS: ClassVar[tuple[str, ...]] = ThreadingStep.NEEDS
    through_m: Distance
    behind_m: Distance
    for_s: Duration = 0.0

    def objection(self, context: Context) -> Wait[str | None]:
        for rope in (yield from context.watch_rope(self.for_s)):
            passage = _passage(context, rope)
            if objection := not_let_go(context, rope):
                return objection
            if passage is None:
                return "the rope does not pass through the bore"
            if passage.through_m < self.through_m or passage.behind_m < self.behind_m:
                return (
                    f"{passage.through_m * 1e3:.0f} mm of rope is through the bore and "
                    f"{passage.behind_m * 1e3:.0f} mm is behind it"
                )
        return None

    def implied_task(self) -> str | None:
        return "thread_rope" if min(self.through_m, self.behind_m) >= EACH_SIDE_M else None
