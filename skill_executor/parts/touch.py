"""Closing on a part, setting it down and leaving it, each by touch."""

import math

import numpy as np

from sim_bridge.twin.table import held_doubt_m
from skill_executor.context import Context, Wait
from skill_executor.grasping.hand import hand_of
from skill_executor.grasping.squeeze import SQUEEZE_M
from skill_executor.parts.beliefs import beliefs, held, twin_belief
from skill_executor.parts.choosing import stand_off
from skill_executor.parts.site import Landing
from skill_executor.steps.feeling import UP, bumps, land, land_on_table, over_table
from skill_executor.steps.grasp_feel import confirm_grasp
from skill_executor.steps.travel import Route, follow, reach, unless
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.motion import LEAST_SPEED, Belief, Grip, MoveTool, SyncEntities

WIDTH_SLACK_M, MOST_DRIFT_M = 0.007, 0.015
_CLOSING_STEP_M = 0.0013
_WEDGED_N, _UNWEDGE_M, _UNWEDGES = 4.0, 0.0004, 2
_RUN_UP_M = 0.003
_LEAST_SWING = 0.08
"""How far the pads come down for each unit that the gap closes, below which nothing wedges."""
_PURCHASE_S, _FEEL_S = 0.6, 0.06
_NEARING_M_S, _RIGHTING_M_S, _BUMP_N = 0.015, 0.0035, 4.0
_SPARE_M = 0.0005


def feel(context: Context, after_s: float) -> Wait[None]:
    """Waits for readings from after the last motion, so that no step is taken blind."""
    since_s = context.now_s + after_s
    yield from context.until(
        lambda: context.contact.stamp_s >= since_s,
        1.0,
        FaultCode.SENSOR_STALE,
        "a fresh contact estimate",
    )


def close_in_steps(context: Context, tool: Pose, first_m: float, last_m: float) -> Wait[None]:
    """Until the part is held. Whenever a pad wedges it against the table, the tool rises."""
    for gap_m in np.arange(first_m, last_m, -_CLOSING_STEP_M):
        yield from context.do(Grip(float(gap_m)))
        yield from feel(context, _FEEL_S)
        if context.contact.purchase is Purchase.HELD:
            break
        for _ in range(_UNWEDGES):
            if context.contact.wrist_load_n > _WEDGED_N:
                tool = tool.shifted(_UNWEDGE_M * UP)
                yield from context.do(MoveTool(tool))
                yield from feel(context, _FEEL_S)


def close_on(
    context: Context,
    what: str,
    tool: Pose,
    width_m: float,
    doubt_m: float,
    late: Belief | None = None,
) -> Wait[None]:
    """In steps, if the pads swing down as they close: the first to touch wedges the part.

    The twin is given `late` just before the squeeze.
    """
    hand = hand_of(context.profile)
    swing = (hand.tip_m(width_m - 0.001) - hand.tip_m(width_m))[2] / 0.001
    first_m = min(width_m + 2 * doubt_m, context.twin.gap_command_m)
    last_m = max(width_m - WIDTH_SLACK_M, 0.0)
    if swing > _LEAST_SWING:
        yield from close_in_steps(context, tool, first_m, last_m)
        if not (context.profile.maybe_touch or context.profile.maybe_gel):
            # Without pad sensors, only fingers that are seen to close and stop show a grasp.
            yield from context.do(Grip(min(context.twin.gap_m + _RUN_UP_M, hand.max_gap_m)))
    if late:
        yield from context.do(SyncEntities((late,)))
    yield from context.do(Grip(max(width_m - SQUEEZE_M, 0.0)))
    yield from confirm_grasp(context, what, _PURCHASE_S)
    if abs((gap_m := context.twin.gap_m) - width_m) > WIDTH_SLACK_M:
        message = f"the fingers are {gap_m * 1e3:.0f} mm apart, and not {width_m * 1e3:.0f} mm"
        raise FaultError(FaultCode.GRASP_MISSED, message)


def carry(
    context: Context, name: str, route: Route, speed: float, *, onward: bool = False
) -> Wait[None]:
    """A part that only rocks in the pads is kept. The placement is verified in any case."""
    going = follow(context, route, speed, onward=onward)
    if (yield from unless(context, going, lambda: not held(context, name))):
        raise FaultError(FaultCode.GRASP_SLIPPED, f"the {name} has left the fingers")


def lower(context: Context, name: str, tool: Pose, heights: Landing) -> Wait[float]:
    """Towards `tool`, until something bears the part. Returns how far over its rest that is."""
    hold, rest = beliefs(context).hold, tool.shifted(heights.rest_m * UP)
    assert hold
    doubt_m = height_doubt_m(context)
    over = (
        tool.shifted((heights.rim_m + doubt_m) * UP)
        if heights.has_rim
        else over_table(context, rest, doubt_m)
    )
    if (yield from context.rehearse([over, rest.shifted(_SPARE_M * UP)])):
        # The twin's part may have slipped otherwise than the real one, which is felt for.
        yield from context.do(SyncEntities((Belief(name, None),)))
    if context.twin.cell_from_tool.position_m[2] > over.position_m[2] + MOST_DRIFT_M:
        yield from carry(context, name, [over.shifted(MOST_DRIFT_M * UP)], 0.5)
    # It may have turned between the pads and hang lower. It then lands early, and turns back.
    for higher_m, speed_m_s in (
        (min(hold.grasp.drift_m, MOST_DRIFT_M), _NEARING_M_S),
        (0.0, _RIGHTING_M_S),
    ):
        if context.twin.cell_from_tool.position_m[2] > over.position_m[2] + higher_m + _SPARE_M:
            move = MoveTool(over.shifted(higher_m * UP), _speed(context, speed_m_s))
            if (yield from _bumps(context, move)):
                return _over_rest_m(context, tool, heights)
    if heights.has_rim:
        yield from land(context, rest.shifted(-doubt_m * UP))
    else:
        yield from land_on_table(context, rest, doubt_m)
    return _over_rest_m(context, tool, heights)


def hover(context: Context, name: str, tool: Pose) -> Wait[None]:
    """Down to a pose in which the part should touch nothing, or until it does."""
    context.gripping = context.may_slip = False  # To the pads, a landing is like a slip.
    if (yield from context.rehearse([tool])):
        yield from context.do(SyncEntities((Belief(name, None),)))
    if not (yield from _bumps(context, MoveTool(tool.shifted(MOST_DRIFT_M * UP), 0.6))):
        yield from _bumps(context, MoveTool(tool, _speed(context, 2 * _NEARING_M_S)))


def height_doubt_m(context: Context) -> float:
    """Of the part that is held, where it is now."""
    hold = beliefs(context).hold
    assert hold
    return held_doubt_m(hold.picked_at.position_m, context.twin.cell_from_tool.position_m)


def _bumps(context: Context, move: MoveTool) -> Wait[bool]:
    try:
        return (yield from bumps(context, move, _BUMP_N))
    except FaultError as error:
        if error.fault.code is not FaultCode.UNEXPECTED_CONTACT:
            raise
        return True


def _over_rest_m(context: Context, tool: Pose, heights: Landing) -> float:
    return float(context.twin.cell_from_tool.position_m[2] - tool.position_m[2] - heights.rest_m)


def _speed(context: Context, speed_m_s: float) -> float:
    return float(np.clip(speed_m_s / context.profile.control.tool_speed_m_s, LEAST_SPEED, 1))


def leave(context: Context) -> Wait[None]:
    """Opens the fingers as far as the grasp had room for, and backs away from the part."""
    known = beliefs(context)
    if not (hold := known.hold):
        return
    context.gripping = context.may_slip = False
    context.max_pull_n = math.inf
    tool = context.twin.cell_from_tool
    part = tool @ hold.tool_from_part if held(context, hold.name) else hold.picked_at
    yield from context.do(Grip(hold.grasp.opening_m))
    # The twin's part may have come to lie otherwise than the real one, and in the way.
    yield from context.do(SyncEntities((Belief(hold.name, None),)))
    yield from reach(context, stand_off(context, hold.name, part, tool))
    yield from context.do(SyncEntities((twin_belief(context, hold.name, part),)))
    known.poses[hold.name], known.hold = part, None


def leave_if_empty(context: Context) -> Wait[None]:
    """After a grasp that missed or was lost, the fingers may still stand around the part."""
    if (hold := beliefs(context).hold) and not held(context, hold.name):
        yield from leave(context)
