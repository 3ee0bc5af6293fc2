"""Feeling for the table, and for whatever is to bear a part."""

import math

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.grasping.hand import hand_of
from skill_executor.grasping.squeeze import SQUEEZE_M
from skill_executor.steps.tool_sight import see_tool
from skill_executor.steps.travel import at_height, creep
from skill_executor.steps.wrist_dip import WristDip
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.motion import MOST_SEEN_M, MoveTool, Probe, SyncTable

UP = np.array([0.0, 0.0, 1.0])
_WORTH_SAYING_M = 0.001
_SPARE_M, _HOP_M, _AGAIN_M = 0.0005, 0.0003, 0.002
_DEEPER = 2.0
"""Times the doubt, to which a landing is searched for."""
_BUMP_N = 8.0
_NEAR_M = 0.01
_LEAST_SEEN_M, _SIGMAS = 0.0015, 3.0
_MOST_SLANT, _EASE_RAD = 1.5, 0.0005
_ASIDE_M = 0.005
"""How far from between the fingers a thing may lie."""


def table_seems(context: Context) -> str:
    """For a fault's message. Empty unless the table has been felt, and not where declared."""
    felt_m = context.latest_twin.felt_m if context.latest_twin else math.nan
    if not abs(felt_m) >= _WORTH_SAYING_M:
        return ""
    way, tool = ("higher", "longer") if felt_m > 0 else ("lower", "shorter")
    return f"the table seems {abs(felt_m) * 1e3:.1f} mm {way} than declared, or the tool {tool}"


def tips_over_table_m(context: Context, tool: Pose, gap_m: float) -> float:
    """Of the lowest corner of the fingertips."""
    hand = hand_of(context.profile)
    _, x_m, y_m, z_m = hand.slices_m(np.array(gap_m))[0]
    lowest_m = tool.apply(hand.tip_m(gap_m) + z_m * UP)[2] - np.abs(tool.rotation[2, :2]) @ [
        x_m,
        y_m,
    ]
    return float(lowest_m) - context.profile.cell.table_height_m


def slant(context: Context, tool: Pose) -> Array:
    """The way down in which the arm is softest, for each metre of height.

    Pressed that way, the tool has no urge to slide, so the twin may close faster.
    """
    kinematics = context.kinematics
    positions_rad = kinematics.inverse(tool, context.twin.measured_rad)
    gives_m_n = kinematics.compliance_m_n(positions_rad)[2]
    aside = gives_m_n[:2] / gives_m_n[2]
    return -np.append(aside / max(math.hypot(*aside) / _MOST_SLANT, 1.0), 1.0)


def touch_off(
    context: Context, over: Pose, speed: float = 1.0, room_m: float = math.inf
) -> Wait[None]:
    """Down until the fingertips meet the table under a pose, which corrects the twin.

    They may come down as far as `room_m` to a side of it, in the direction that they close in.
    """
    twin, within_m = context.twin, context.profile.cell.table_within_m
    on_table = over.shifted(-tips_over_table_m(context, over, twin.gap_m) * UP)
    deeper_m = twin.doubt_m + within_m
    if not (yield from _dip(context, on_table, speed, room_m)):
        down, across = slant(context, on_table), unit(over.rotation[:, 0] * [1, 1, 0])
        most = room_m / twin.doubt_m
        down += across * (np.clip(down @ across, -most, most) - down @ across)
        above_m = (twin.doubt_m + _SPARE_M) * -down
        yield from descend(context, on_table.shifted(above_m), speed)
        yield from context.do(Probe(on_table.shifted(deeper_m * down)))
    if not context.twin.touched:
        raise FaultError(
            FaultCode.FIXTURE_NOT_SEEN,
            f"the fingertips did not feel the table, which seems more than {deeper_m * 1e3:.0f} mm "
            "lower than declared; correct cell.table_height_m, or run `twinloop survey`",
        )
    yield from context.do(MoveTool(context.twin.cell_from_tool.shifted(_SPARE_M * UP)))


def _dip(context: Context, on_table: Pose, speed: float, room_m: float) -> Wait[bool]:
    """The lightest touch. False if it met nothing, or the doubt is too great for it."""
    twin, kinematics = context.twin, context.kinematics

    def clear_m(joints_rad: Array) -> float:
        return tips_over_table_m(context, kinematics.forward(joints_rad), twin.gap_m)

    dip = WristDip(context, kinematics.inverse(on_table, twin.measured_rad), clear_m, _EASE_RAD)
    if not dip.spans(2 * (height_m := twin.doubt_m + _SPARE_M)):
        return False
    start, end = dip.pose(height_m, -1), dip.pose(-height_m, 1)
    across = on_table.rotation[:, 0]
    start_m, end_m = ((each.position_m - on_table.position_m) @ across for each in (start, end))
    shift_m = np.clip(start_m, -room_m, room_m) - start_m
    if abs(end_m + shift_m) > room_m + _ASIDE_M:  # It seldom goes all the way.
        return False
    yield from descend(context, start.shifted(shift_m * across), speed)
    yield from context.do(Probe(end.shifted(shift_m * across)))
    return context.twin.touched


def sight_table(context: Context) -> Wait[None]:
    """If the camera sees the hand over the table, that shortens the slow search for it.

    It also shows if a surveyed cell has changed by more than the little doubt that it declares.
    """
    vague = context.twin.doubt_m > 2 * _LEAST_SEEN_M
    if (vague or math.isnan(context.twin.felt_m)) and (seen := (yield from see_tool(context))):
        higher_m = float(context.twin.cell_from_tool.position_m[2] - seen.pose.position_m[2])
        doubt_m = max(_LEAST_SEEN_M, _SIGMAS * seen.sigma_m)
        surer = vague and doubt_m < context.twin.doubt_m
        if (surer or abs(higher_m) > doubt_m) and abs(higher_m) < MOST_SEEN_M:
            yield from context.do(SyncTable(higher_m, doubt_m))


def come_down(
    context: Context, grasp: Pose, width_m: float, speed: float, may_rise_m: float = 0.0
) -> Wait[Pose]:
    """To a pose in which the fingers are to close on something this wide. Returns the pose taken.

    Fingers cannot be slowed, and many swing down as they close. So if the table may be in their
    way, it is felt first. The hand stays as much higher instead, if it cannot get down to the
    table, or if that is within `may_rise_m` and nothing has failed yet.
    """
    gaps_m = max(width_m - SQUEEZE_M, 0.0), context.twin.gap_m
    clear_m = min(tips_over_table_m(context, grasp, gap_m) for gap_m in gaps_m)
    if clear_m < max(context.twin.doubt_m, _NEAR_M):
        yield from sight_table(context)
    twin = context.twin
    rise_m = max(twin.doubt_m - clear_m, 0.0)
    # The last touch may have been on something else, and the cause of the last failure.
    if rise_m > may_rise_m or (context.retries and clear_m < max(twin.doubt_m, _AGAIN_M)):
        try:
            room_m = max((twin.gap_m - width_m) / 2 - _ASIDE_M, 0)
            yield from touch_off(context, grasp, speed, room_m)
            rise_m = 0.0
        except FaultError as error:
            if error.fault.code not in FORESEEN:
                raise
    grasp = grasp.shifted(rise_m * UP)
    yield from descend(context, grasp, speed)
    return grasp


def clear_of_table(context: Context, tool: Pose) -> Pose:
    """For a hand that is above it: raised until its fingertips are sure to be clear."""
    clear_m = tips_over_table_m(context, tool, context.twin.gap_m)
    return tool.shifted(max(context.twin.doubt_m + _SPARE_M - clear_m, 0.0) * UP)


def land(context: Context, lowest: Pose) -> Wait[bool]:
    """Slowly towards a pose, until something bears what is held. False if nothing does."""
    context.gripping = context.may_slip = False  # To the pads, a landing is like a slip or a snag.
    yield from context.do(Probe(lowest, throughout=True))
    return context.twin.touched


def land_on_table(context: Context, rest: Pose, doubt_m: float) -> Wait[bool]:
    """From `over_table`, to wherever within the doubt it is borne. It ends over `rest`."""
    down = slant(context, rest)
    if not (yield from land(context, rest.shifted(_DEEPER * doubt_m * down))):
        return False
    landed = at_height(rest, context.twin.cell_from_tool.position_m[2])
    if math.dist(landed.position_m, context.twin.cell_from_tool.position_m) < _SPARE_M:
        return True
    yield from context.do(MoveTool(context.twin.cell_from_tool.shifted(_HOP_M * UP)))
    yield from context.do(MoveTool(landed.shifted(_HOP_M * UP)))
    return (yield from land(context, landed.shifted(-doubt_m * UP)))


def over_table(context: Context, rest: Pose, doubt_m: float) -> Pose:
    """Where a slanting search begins, for a surface that the tool should meet in a pose."""
    return rest.shifted(-(doubt_m + _SPARE_M) * slant(context, rest))


def bumps(context: Context, move: MoveTool, rise_n: float) -> Wait[bool]:
    """Halts if the load on the wrist rises by this much. False if the move ends first."""
    limit_n = context.contact.wrist_load_n + rise_n
    return (yield from creep(context, move, lambda: context.contact.wrist_load_n > limit_n))


def descend(context: Context, pose: Pose, speed: float) -> Wait[None]:
    """The twin guards against what is fixed. A loose thing may be elsewhere than it believes."""
    if (yield from bumps(context, MoveTool(pose, speed), _BUMP_N)):
        raise FaultError(FaultCode.GRASP_MISSED, "the fingers met something on their way down")
