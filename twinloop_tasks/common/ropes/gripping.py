"""Taking hold of a rope from above."""

from collections.abc import Iterator, Sequence

import numpy as np

from skill_executor.context import STALE_S, Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.feeling import come_down
from skill_executor.steps.grasp_feel import confirm_grasp
from skill_executor.steps.handling import OPEN_GAP_M
from twinloop_tasks.common.layout import cell_from_eyelet
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad
from twinloop_types.motion import Around, Grip

TABLE_CLEARANCE_M = 0.0008
_BELOW_ROPE_M = 0.008
"""How far the fingertips reach past the rope's axis, where the table allows."""
_MOST_CREEP_M = 0.01
_NEARBY_M = 0.12
_DESCENT_SPEED = 0.5
_PURCHASE_S = 0.4
_GENTLE_FROM_M, _GENTLE_STEP_M = 0.009, 0.0012
_WEDGED_N, _UNWEDGE_S = 8.0, 0.3
_OTHER_ARCS_M, _NEAR_ARCS = (0.0, 0.015, -0.012, 0.035, 0.06), 3

Place = tuple[Array, Array]
"""A point on the rope, and the direction in which the pads are to lie."""


def grip_near_tip(context: Context, points_m: Array, from_tip_m: float) -> Wait[None]:
    """`points_m` start at the tip. It grips a little further along if it must."""
    first = context.retries % _NEAR_ARCS  # Not where it has just failed.
    others_m = _OTHER_ARCS_M[first:] + _OTHER_ARCS_M[:first]
    arcs_m = [from_tip_m + other_m for other_m in others_m if from_tip_m + other_m > 0]
    yield from grip_from_above(
        context,
        [
            (polyline.point_at(points_m, s), polyline.direction_at(points_m, s, 0.03))
            for s in arcs_m
        ],
    )
    context.tip_in_tool_m = context.twin.cell_from_tool.inverse().apply(points_m[0])


def grip_from_above(context: Context, places: Sequence[Place]) -> Wait[None]:
    """Close the fingers at the first place that the twin allows, and confirm it by touch."""
    aimed_at = yield from context.see_rope()
    yield from travel.rise(context)
    gap_m = -1.0 if abs(context.twin.gap_m - OPEN_GAP_M) < 0.003 else OPEN_GAP_M
    *approach, grasp = yield from travel.first_feasible(context, _routes(context, places), gap_m)
    yield from travel.follow(context, approach, gap_m=gap_m, onward=True)
    if grasp.position_m[2] < context.profile.cell.table_height_m + _BELOW_ROPE_M:
        yield from context.settle()  # To see whether a rope that lies there has crept.
    grasp = grasp.shifted(_crept_m(context, aimed_at, grasp))
    diameter_m = aimed_at.size.diameter_m
    # The fingertips still reach below the axis of a rope that lies on the table.
    may_rise_m = max(diameter_m / 2 - 2 * TABLE_CLEARANCE_M, 0.0)
    grasp = yield from come_down(context, grasp, diameter_m, _DESCENT_SPEED, may_rise_m)
    if grasp.position_m[2] < context.profile.cell.table_height_m + _BELOW_ROPE_M:
        yield from _close_gently(context, diameter_m)
    yield from context.do(Grip(0.0))
    yield from confirm_grasp(context, "rope", _PURCHASE_S)
    context.gripping, context.max_pull_n = True, context.profile.cell.rope.max_tension_n / 2


def _routes(context: Context, places: Sequence[Place]) -> Iterator[travel.Route]:
    """Upright at each place; then the other way round, and leaning."""
    # Of the gripper's two headings, the one nearer to the eyelet's comes first. The wrist then
    # ends where it began, however many attempts there are.
    axis_rad = heading_rad(cell_from_eyelet(context).rotation[:, 0])
    axis_rad = travel.either_way_rad(axis_rad, travel.pads_heading_rad(context))
    profile = context.profile

    def route(place: Place, turn_rad: float = 0.0, lean_rad: float = 0.0) -> travel.Route:
        yaw_rad = travel.either_way_rad(heading_rad(place[1]), axis_rad) + turn_rad
        corner_m = np.sin(lean_rad) * profile.gripper.pad_width_m
        lowest_m = profile.cell.table_height_m + TABLE_CLEARANCE_M + corner_m
        height_m = max(float(place[0][2]) - _BELOW_ROPE_M, lowest_m)
        upright = travel.at_height(travel.pointing_down(place[0], yaw_rad), height_m)
        grasp = travel.leaning(context, upright, lean_rad)
        above = travel.at_height(grasp, max(travel.safe_height_m(context), height_m + 0.03))
        return [Around.to(above), grasp]

    yield from map(route, places)
    yield route(places[0], np.pi)
    yield from (route(places[0], 0.0, lean_rad) for lean_rad in travel.LEANS_RAD[1:])


def _crept_m(context: Context, before: RopeEstimate, grasp: Pose) -> Array:
    """How far the rope has crept between the fingers since it was aimed at, if that is seen."""
    rope, across = context.latest_rope, grasp.rotation[:, 0]
    if not (rope and rope.found and rope.registered and context.now_s - rope.stamp_s < STALE_S):
        return 0 * across
    before_m = polyline.facing(before.points_m, rope.points_m)
    nearby = rope.visible & (np.linalg.norm(before_m - grasp.position_m, axis=1) < _NEARBY_M)
    moved_m = np.linalg.norm(rope.points_m - before_m, axis=1)[nearby]
    if len(moved_m) and np.median(moved_m) > _MOST_CREEP_M:
        message = f"the rope has moved {np.median(moved_m) * 1e3:.0f} mm since it was aimed at"
        raise FaultError(FaultCode.OBJECT_MOVED, message)
    apart_m = (rope.points_m - grasp.position_m) * [1, 1, 0]
    nearest = np.linalg.norm(apart_m, axis=1).argmin()
    aside_m = float(apart_m[nearest] @ across)
    return across * aside_m * (rope.visible[nearest] and abs(aside_m) < _MOST_CREEP_M)


def _close_gently(context: Context, diameter_m: float) -> Wait[None]:
    """A pad that meets a lying rope first, at speed, wedges it against the table."""
    for gap_m in np.arange(diameter_m + _GENTLE_FROM_M, diameter_m, -_GENTLE_STEP_M).tolist():
        yield from context.do(Grip(gap_m))
        give_up_s = context.now_s + _UNWEDGE_S
        while context.contact.wrist_load_n > _WEDGED_N and context.now_s < give_up_s:
            yield
