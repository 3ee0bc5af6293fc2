"""Steps that make a rope show its material, for `twinloop calibrate rope` to read from a bag."""

from itertools import chain
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from skill_executor.context import Context, Wait
from skill_executor.steps import travel
from skill_executor.steps.base import Duration
from twinloop_tasks.common.layout import layout_of
from twinloop_tasks.common.needs import CameraCheck, CameraStep
from twinloop_tasks.common.ropes.geometry import not_let_go
from twinloop_tasks.common.ropes.gripping import grip_from_above
from twinloop_types import polyline
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation
from twinloop_types.motion import Grip, MoveTool

_UP = np.array([0.0, 0.0, 1.0])
_OTHER_ARCS_M = (0.0, 0.02, -0.02, 0.04, -0.04)
_CLEAR_M = 0.03
_LIFT_SPEED, _CARRY_SPEED = 0.2, 0.6
_SHAKE_M = 0.05
_LEAST_SEEN = 0.5
_LAY_BACK_M, _LET_GO_M = 0.15, (0.015, 0.04, 0.08)
_FIRST_SQUEEZE_M = 0.003
_EASES, _FEEL_S = 60, 0.3
_EASE_SHARE = 0.12
_SLIPPED_SHARE = 0.55
_SLIPPING_SHARES, _SLIPPING_S = (0.3, 0.65), 0.12
"""The felt pull passes through these even if the rope snaps loose, but in half that time."""
_LEAST_GRIP_N, _LEAST_PULL_N = 0.3, 1.0


class GraspMiddle(CameraStep):
    """Grip the rope half way along."""

    def run(self, context: Context) -> Wait[None]:
        points_m = (yield from context.see_rope()).points_m
        context.memory["rope_length_m"] = length_m = polyline.length_m(points_m)
        arcs_m = [length_m / 2 + other_m for other_m in _OTHER_ARCS_M]
        places = [
            (polyline.point_at(points_m, s), polyline.direction_at(points_m, s, 0.03))
            for s in arcs_m
        ]
        yield from grip_from_above(context, places)


class HangAndShake(CameraStep):
    """Lift the held rope clear, side-on to the camera; jolt it and let it ring; lay it down."""

    shakes: Annotated[int, Field(ge=1, le=10), NOT_A_FLAG] = 2
    watch_s: Duration = 2.5

    def run(self, context: Context) -> Wait[None]:
        if "rope_length_m" not in context.memory or not context.gripping:
            raise FaultError(FaultCode.GRASP_MISSED, "no step has gripped the rope")
        # A swinging rope rocks on the pads, which feels like slip. Only losing it matters here.
        context.gripping, context.may_slip = False, True
        start, camera = context.twin.cell_from_tool, context.profile.camera.optical_pose.pose
        towards = unit((camera.position_m - start.position_m) * [1, 1, 0])
        across_rad = heading_rad(towards) + np.pi / 2
        across_rad = travel.either_way_rad(across_rad, travel.pads_heading_rad(context))
        height_m = start.position_m[2] + context.memory["rope_length_m"] / 2 + _CLEAR_M
        # Slowly: a rope that swings across the pads rolls between them, and so works its way out.
        yield from context.do(
            MoveTool(travel.at_height(start, start.position_m[2] + _CLEAR_M), _LIFT_SPEED)
        )
        high = travel.at_height(travel.pointing_down(start.position_m, across_rad), height_m)
        yield from context.do(MoveTool(high, _LIFT_SPEED))
        # A limp rope swings when it is moved along, and a stiff one when it is moved up.
        jolt_m = _SHAKE_M * (yaw_rotation(across_rad)[:, 0] + _UP)
        for shake in range(self.shakes):
            yield from context.do(MoveTool(high if shake % 2 else high.shifted(jolt_m)))
            ropes = yield from context.watch_rope(self.watch_s)
            if context.contact.purchase not in (Purchase.HELD, Purchase.SLIPPING):
                raise FaultError(FaultCode.GRASP_SLIPPED, "the rope has left the fingers")
            if np.mean([rope.visible.mean() for rope in ropes]) < _LEAST_SEEN:
                raise FaultError(FaultCode.ROPE_NOT_SEEN, "most of the hanging rope is hidden")
        context.memory["probed"] = True
        # Drawn sideways as it comes down, it lies in a bow and not in a heap.
        back_m = _middle_of_table_m(context) - start.position_m
        aside_m = np.copysign(_LAY_BACK_M, back_m @ towards) * towards
        downs = (
            [Pose(start.position_m + aside_m + _UP * up_m, high.rotation)] for up_m in _LET_GO_M
        )
        yield from travel.follow(
            context, (yield from travel.first_feasible(context, downs)), _CARRY_SPEED
        )


def _middle_of_table_m(context: Context) -> Array:
    cell = context.profile.cell
    return np.array([np.mean(cell.work_x_m), np.mean(cell.work_y_m), cell.table_height_m])


def _is_slipping(context: Context, pull_n: float) -> bool:
    contact, (least, most) = context.contact, _SLIPPING_SHARES
    return least < contact.shear_n / pull_n < most and contact.normal_n > _LEAST_GRIP_N


class EaseToSlip(CameraStep):
    """Ease the grip on a taut, tied rope, little by little, until about half the pull is gone.

    A full grip would hold far more than the rope may be pulled with.
    """

    def run(self, context: Context) -> Wait[None]:
        if layout_of(context).anchor_m is None or not context.gripping:
            raise FaultError(FaultCode.GRASP_MISSED, "no step has gripped a tied rope")
        context.gripping, context.may_slip = False, True
        pull_n, grip_n = context.contact.shear_n, context.contact.normal_n
        if not pull_n > _LEAST_PULL_N:
            raise FaultError(FaultCode.NOT_VERIFIED, f"the rope is not taut: {pull_n:.1f} N")
        slips_n = pull_n / (2 * context.profile.cell.rope.pad_friction[0])
        gap_m, step_m, slipping_s = max(context.twin.gap_m - _FIRST_SQUEEZE_M, 0.0), 0.0, 0.0
        for _ in range(_EASES):
            for _ in chain(context.do(Grip(gap_m)), context.pause(_FEEL_S)):
                before_s = context.now_s
                yield
                slipping_s += (context.now_s - before_s) * _is_slipping(context, pull_n)
            last_n, grip_n = grip_n, context.contact.normal_n
            if context.contact.shear_n < _SLIPPED_SHARE * pull_n:
                if slipping_s < _SLIPPING_S:
                    message = "the rope went from held to free at once, and did not slide"
                    raise FaultError(FaultCode.GRASP_SLIPPED, message)
                context.memory["probed"] = True
                return
            # Secant steps that fall short, since a grip that is once too light is lost.
            less_n = max(_EASE_SHARE * grip_n, (grip_n - slips_n) / 2)
            most_m = _FIRST_SQUEEZE_M / 4 if grip_n > 2 * slips_n or not step_m else step_m
            step_m = min(most_m, (step_m or most_m) * less_n / max(last_n - grip_n, 1e-6))
            gap_m += step_m
        raise FaultError(FaultCode.NOT_VERIFIED, f"the rope still holds at {grip_n:.1f} N of grip")


class ReadyToProbe(CameraCheck):
    """The rope is tied for a pull, and free for a lift."""

    VERIFIES = False

    mode: Literal["shape", "slip"]

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        tied = layout_of(context).anchor_m is not None
        if self.mode == "shape":
            return "the rope is tied; untie it, or give mode=slip" if tied else None
        if context.contact.source != "taxels":
            return "only taxels can measure so light a grip; pull to slip on a bench instead"
        return None if tied else "no anchor is placed; set cell.anchor.position_m"


class Probed(CameraCheck):
    """A probing step has run to its end, and the rope is let go and seen on the table."""

    def objection(self, context: Context) -> Wait[str | None]:
        if not context.memory.get("probed"):
            return "the rope has not been probed"
        rope = yield from context.see_rope()
        if objection := not_let_go(context, rope):
            return objection
        if rope.visible.mean() < _LEAST_SEEN:
            return "most of the rope is hidden"
        table_m = context.profile.cell.table_height_m
        lying = np.median(rope.points_m[rope.visible, 2]) < table_m + 2 * rope.size.diameter_m
        return None if lying else "the rope is not on the table"
