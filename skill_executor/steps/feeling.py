"""Feeling for the table, and for whatever is to bear a part."""

import math

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.grasping.hand import hand_of
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.motion import MoveTool, Probe

UP = np.array([0.0, 0.0, 1.0])
_WORTH_SAYING_M = 0.001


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


def touch_off(context: Context, speed: float = 1.0) -> Wait[None]:
    """Straight down until the fingertips meet the table, which corrects the twin."""
    twin, tool = context.twin, context.twin.cell_from_tool
    deeper_m = twin.doubt_m + context.profile.cell.table_within_m
    depth_m = tips_over_table_m(context, tool, twin.gap_m) + deeper_m
    yield from context.do(Probe(tool.shifted(-depth_m * UP), speed))
    if not context.twin.touched:
        raise FaultError(
            FaultCode.FIXTURE_NOT_SEEN,
            f"the fingertips did not feel the table, which seems more than {deeper_m * 1e3:.0f} mm "
            "lower than declared; correct cell.table_height_m, or run `twinloop survey`",
        )


def come_down(context: Context, grasp: Pose, gap_m: float, speed: float) -> Wait[Pose]:
    """To a pose in which the fingers are to close to this gap. Returns the pose that it took.

    Fingers cannot be slowed, and many swing down as they close. So if the table may be in their
    way, it is felt first. If the hand cannot get down to it, it stays as much higher.
    """
    gaps_m = gap_m, context.twin.gap_m
    clear_m = min(tips_over_table_m(context, grasp, each_m) for each_m in gaps_m)
    if (short_m := context.twin.doubt_m - clear_m) > 0:
        safe = grasp.shifted(short_m * UP)
        if math.dist(context.twin.cell_from_tool.position_m[:2], grasp.position_m[:2]) > 0.001:
            yield from context.do(MoveTool(safe, speed))
        try:
            yield from touch_off(context, speed)
        except FaultError as error:
            if error.fault.code not in FORESEEN:
                raise
            grasp = safe
    yield from context.do(MoveTool(grasp, speed))
    return grasp


def land(context: Context, lowest: Pose) -> Wait[bool]:
    """Slowly towards a pose, until something bears what is held. False if nothing does."""
    yield from context.do(Probe(lowest, throughout=True))
    return context.twin.touched
