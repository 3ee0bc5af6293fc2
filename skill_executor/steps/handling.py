"""Steps and motions for any rope: looking, gripping from above and letting go."""

import numpy as np

from skill_executor.context import STALE_S, Context, Wait
from skill_executor.steps.base import Step
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation
from twinloop_types.motion import Grip, MoveJoints, MoveTool, SyncRope

OPEN_GAP_M = 0.035
_TABLE_CLEARANCE_M = 0.0008
_BELOW_ROPE_M = 0.008
"""How far the fingertips reach past the rope's axis, where the table allows."""
_HEADROOM_M = 0.025
_MOST_CREEP_M = 0.01
_DESCENT_SPEED = 0.5
_PURCHASE_S = 0.4
_PADS_ALONG_X = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
"""The tool pointing down, its fingers closing along y, so that a rope along x lies in the pads."""


def safe_height_m(context: Context) -> float:
    """Where the fingertips clear the eyelet."""
    eyelet = context.profile.cell.eyelet
    top_m = context.cell_from_eyelet.position_m[2] + eyelet.bore_m[1] / 2 + 2 * eyelet.wire_radius_m
    return float(top_m + _HEADROOM_M)


def at_height(pose: Pose, height_m: float) -> Pose:
    return Pose(np.append(pose.position_m[:2], height_m), pose.rotation)


def rise(context: Context) -> Wait[None]:
    tool, height_m = context.twin.cell_from_tool, safe_height_m(context)
    if tool.position_m[2] < height_m - 0.002:
        yield from context.do(MoveTool(at_height(tool, height_m)))


def grip_from_above(context: Context, point_m: Array, direction: Array) -> Wait[None]:
    """Close the fingers on the rope at a point, and confirm the grasp from the sensors."""
    yield from rise(context)
    if not abs(context.twin.gap_m - OPEN_GAP_M) < 0.003:
        yield from context.do(Grip(OPEN_GAP_M))
    # The gripper is symmetric, so take whichever of its two headings is nearer to the eyelet's.
    # The wrist then ends where it began, however many attempts there are.
    now_rad = heading_rad(context.twin.cell_from_tool.rotation[:, 1])
    axis_rad = heading_rad(context.cell_from_eyelet.rotation[:, 0])
    threading_rad = now_rad + wrap_rad(2 * (axis_rad - now_rad)) / 2
    yaw_rad = threading_rad + wrap_rad(2 * (heading_rad(direction) - axis_rad)) / 2
    lowest_m = context.profile.cell.table_height_m + _TABLE_CLEARANCE_M
    height_m = max(float(point_m[2]) - _BELOW_ROPE_M, lowest_m)
    grasp = at_height(Pose(point_m, yaw_rotation(yaw_rad) @ _PADS_ALONG_X), height_m)
    yield from context.do(MoveTool(at_height(grasp, max(safe_height_m(context), height_m + 0.03))))
    grasp = grasp.shifted(_crept_m(context, point_m, grasp.rotation[:, 0]))
    yield from context.do(MoveTool(grasp, _DESCENT_SPEED))
    yield from context.do(Grip(0.0))
    yield from context.until(
        lambda: context.contact.purchase is Purchase.HELD,
        _PURCHASE_S,
        FaultCode.GRASP_MISSED,
        "the fingers to feel the rope",
    )
    context.gripping, context.max_pull_n = True, context.profile.cell.rope.max_tension_n / 2


def _crept_m(context: Context, point_m: Array, across: Array) -> Array:
    """How far the rope has moved between the fingers since it was aimed at, if that is seen.

    A pad that meets the rope first wedges it against the table instead of sliding it over.
    """
    rope = context.latest_rope
    if not (rope and rope.found and rope.registered and context.now_s - rope.stamp_s < STALE_S):
        return 0 * across
    apart_m = rope.points_m - point_m
    nearest = np.linalg.norm(apart_m, axis=1).argmin()
    aside_m = float(apart_m[nearest] @ across)
    return across * aside_m * (rope.visible[nearest] and abs(aside_m) < _MOST_CREEP_M)


class Release(Step):
    """Open the fingers and lift them clear."""

    def run(self, context: Context) -> Wait[None]:
        context.gripping, context.tip_in_tool_m = False, None
        if not min(context.twin.gap_m, context.twin.gap_command_m) > OPEN_GAP_M - 0.003:
            yield from context.do(Grip(OPEN_GAP_M))
        yield from rise(context)


class Look(Step):
    """Find the rope and lay the twin's on it. With `from_home`, clear the camera's view first."""

    from_home: bool = True

    def run(self, context: Context) -> Wait[None]:
        if self.from_home:
            yield from rise(context)
            yield from context.do(MoveJoints(context.profile.arm.per_joint("home_rad")))
            context.expect_rope(context.cell_from_eyelet.position_m)
        yield from context.see_rope()
        yield from context.do(SyncRope())
