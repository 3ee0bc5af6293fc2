"""Steps for a loose box or cup: finding it, gripping it, carrying it and letting it go."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hardware_profiles.schema.values import Number
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Step
from skill_executor.steps.item_geometry import (
    grasp_headings_rad,
    in_the_way,
    radius_m,
    surest_heading_rad,
    top_m,
    uprights,
)
from skill_executor.steps.travel import (
    at_height,
    first_feasible,
    follow,
    pointing_down,
    rise,
    safe_height_m,
    travel,
)
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.layout import Item
from twinloop_types.motion import Grip, MoveTool, SyncItem

Kind = Literal["any", "box", "cup"]

ABOVE_M = 0.03
"""From an item's top to the fingertips, when the hand is clear of it."""
_SEARCH_S = 1.5
_STAND_BACK_M = 0.09
_MOVED_M = 0.008
_DEPTH_M = 0.03
"""How far down an item the fingertips reach, where the table allows."""
_OVER_TABLE_M = 0.006
_WIDTH_SLACK_M = 0.007
_SQUEEZE_M = 0.012
"""Past the width that was seen. Fingers that were sent further are slower to open again."""
_PURCHASE_S = 0.6
_LIFTS_M = (0.0, 0.08, 0.2)
_LEAST_LIFT_M = 0.02
_HAND_M = 0.11
"""Nearer than this to the way, a thing is passed over and not beside."""
_CARRY_SPEED = 0.7
_HOVER_M = 0.0003
_TOUCH_STEP_M, _TOUCH_STEPS = 0.00015, 12
_FEEL_S = 0.1
_BORNE_N = 1.0
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Sighting:
    kind: Kind
    item: Item
    others: tuple[Item, ...]


@dataclass(frozen=True, eq=False)
class Hold:
    sighting: Sighting
    tool_at_m: float
    """The tool's height when the item stands on the table."""


def sight(context: Context, kind: Kind) -> Wait[Sighting]:
    """The one item of this kind. A hole in one image may spoil it, so several are tried."""
    deadline_s, name = context.now_s + _SEARCH_S, "box or cup" if kind == "any" else kind
    while context.now_s < deadline_s:
        items = (yield from context.see_items()).items
        fitting = [item for item in items if kind in ("any", item.shape)]
        if len(fitting) > 1:
            places = " and ".join(f"a {item.shape} at {_xy(item.pose.position_m)}" for item in fitting)
            message = f"the camera sees {places}; name the kind, or leave one on the table"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message)
        if fitting:
            return Sighting(kind, fitting[0], tuple(item for item in items if item not in fitting))
    message = f"waited {_SEARCH_S:g} s for the camera to see a whole, upright {name} of cell.items"
    raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)


def on_table_m(context: Context, x_m: float, y_m: float) -> Array:
    return np.array([x_m, y_m, context.profile.cell.table_height_m])


def held(context: Context) -> Hold | None:
    return context.memory.get("item_hold") if context.contact.purchase is Purchase.HELD else None


def _xy(place_m: Array) -> str:
    return f"({place_m[0]:.3f}, {place_m[1]:.3f}) m"


def _keep_hold(context: Context) -> Hold:
    if not (hold := held(context)):
        raise FaultError(FaultCode.GRASP_MISSED, "no item is held; grasp_item must come first")
    weight_n = 9.81 * context.profile.cell.items.mass_kg[1]
    context.gripping, context.max_pull_n = True, 3 * weight_n
    return hold


def _open(context: Context) -> Wait[None]:
    open_m = context.profile.gripper.max_gap_m
    if not min(context.twin.gap_m, context.twin.gap_command_m) > open_m - 0.002:
        yield from context.do(Grip(open_m))


def _clear_height_m(context: Context, sighting: Sighting) -> float:
    tops_m = map(top_m, (sighting.item, *sighting.others))
    return max(safe_height_m(context), max(tops_m) + ABOVE_M)


def _stand_back(context: Context, above: Pose) -> Wait[None]:
    """To where the hand hides nothing below `above`: behind it, or failing that well over it."""
    camera_m = context.profile.camera.optical_pose.pose.position_m
    away = unit((above.position_m - camera_m) * [1, 1, 0])
    try:
        yield from travel(context, above.shifted(_STAND_BACK_M * away))
    except FaultError as error:
        if error.fault.code not in FORESEEN:
            raise
        yield from travel(context, above.shifted(_STAND_BACK_M * _UP))


class FindItem(Step):
    """Find the one box or cup, and stand the twin's where it is."""

    object: Kind = "any"

    def run(self, context: Context) -> Wait[None]:
        context.memory["item"] = sighting = yield from sight(context, self.object)
        yield from context.do(SyncItem(sighting.item))


class GraspItem(Step):
    """Grip what was found on both sides, from above, after a last look from beside it."""

    def run(self, context: Context) -> Wait[None]:
        found: Sighting | None = context.memory.get("item")
        if not found:
            raise FaultError(FaultCode.OBJECT_NOT_SEEN, "find_item must come before grasp_item")
        yield from _open(context)
        above, _ = yield from self._choose(context, found)
        yield from _stand_back(context, above)
        seen = yield from sight(context, found.kind)
        moved_m = math.dist(seen.item.pose.position_m, found.item.pose.position_m)
        yield from context.do(SyncItem(seen.item))
        if moved_m > _MOVED_M:
            message = f"the {seen.item.shape} has moved by {moved_m * 1e3:.0f} mm since it was found"
            raise FaultError(FaultCode.OBJECT_MOVED, message)
        above, grasp = yield from self._choose(context, seen)
        yield from follow(context, [above])
        yield from context.do(MoveTool(grasp, 0.6))
        width_m = seen.item.size_m[np.abs(grasp.rotation[:, 0] @ seen.item.pose.rotation).argmax()]
        yield from context.do(Grip(max(width_m - _SQUEEZE_M, 0.0)))
        yield from context.until(
            lambda: context.contact.purchase is Purchase.HELD,
            _PURCHASE_S,
            FaultCode.GRASP_MISSED,
            f"the fingers to feel the {seen.item.shape}",
        )
        if abs((gap_m := context.twin.gap_m) - width_m) > _WIDTH_SLACK_M:
            message = f"the fingers are {gap_m * 1e3:.0f} mm apart, and not {width_m * 1e3:.0f} mm"
            raise FaultError(FaultCode.GRASP_MISSED, message)
        context.memory["item_hold"] = Hold(seen, float(grasp.position_m[2]))
        _keep_hold(context)

    def _choose(self, context: Context, sighting: Sighting) -> Wait[tuple[Pose, Pose]]:
        """The best grasp that the twin would not refuse, and the pose above it."""
        item, table_m = sighting.item, context.profile.cell.table_height_m
        height_m = max(top_m(item) - _DEPTH_M, table_m + _OVER_TABLE_M)
        grasps = [
            at_height(pointing_down(item.pose.position_m, yaw_rad), height_m)
            for yaw_rad in grasp_headings_rad(context, item, sighting.others)
        ]
        if not grasps:
            raise FaultError(FaultCode.UNREACHABLE, f"the {item.shape} is too wide for the fingers")
        clear_m, tool = _clear_height_m(context, sighting), context.twin.cell_from_tool
        start = at_height(tool, max(clear_m, tool.position_m[2]))
        routes = [[start, at_height(grasp, clear_m), grasp] for grasp in grasps]
        _, above, grasp = yield from first_feasible(context, routes)
        yield from follow(context, [start])
        return above, grasp


class CarryItem(Step):
    """Lift what is held, no higher than the way needs, and bring it over a place on the table."""

    x_m: Number
    y_m: Number

    def run(self, context: Context) -> Wait[None]:
        hold, tool = _keep_hold(context), context.twin.cell_from_tool
        item, others = hold.sighting.item, hold.sighting.others
        target_m = on_table_m(context, self.x_m, self.y_m)
        if thing := in_the_way(context, target_m, radius_m(item), others):
            raise FaultError(FaultCode.WOULD_COLLIDE, f"{thing} stands at {_xy(target_m)}")
        passed_m = [
            each.top_m - target_m[2]
            for each in uprights(context, others)
            if each.distance_m(tool.position_m, target_m) < _HAND_M
        ]
        height_m = hold.tool_at_m + max(passed_m, default=0.0) + _LEAST_LIFT_M
        best_rad = surest_heading_rad(context, target_m)
        routes = [
            [at_height(tool, up_m), at_height(down, up_m), at_height(down, hold.tool_at_m)]
            for up_m in np.add(height_m, _LIFTS_M)
            for turn in (0, 1, -1, 2)
            for down in [pointing_down(target_m, best_rad + turn * math.pi / 4)]
        ]
        route = yield from first_feasible(context, routes)
        yield from follow(context, route[:-1], _CARRY_SPEED)


class SetDownItem(Step):
    """Lower what is held, the last of the way by touch, until the table bears it."""

    def run(self, context: Context) -> Wait[None]:
        hold, tool = _keep_hold(context), context.twin.cell_from_tool
        hanging = context.contact
        for step in range(_TOUCH_STEPS):
            height_m = hold.tool_at_m + _HOVER_M - step * _TOUCH_STEP_M
            yield from context.do(MoveTool(at_height(tool, height_m), 0.5))
            context.gripping = False  # The table shifts the pads' pressure, as a slip would.
            yield from self._feel(context)
            now = context.contact
            lighter = now.shear_n < hanging.shear_n / 2 or now.purchase is not Purchase.HELD
            if lighter or abs(now.wrist_load_n - hanging.wrist_load_n) > _BORNE_N:
                return
        message = f"the {hold.sighting.item.shape} is lower than it stood, and nothing bears it"
        raise FaultError(FaultCode.NOT_VERIFIED, message)

    def _feel(self, context: Context) -> Wait[None]:
        """Waits for readings from after the motion, so that no step is taken blind."""
        since_s = context.now_s + _FEEL_S
        yield from context.until(
            lambda: context.contact.stamp_s >= since_s, 1.0, FaultCode.SENSOR_STALE, "touch"
        )


class ReleaseItem(Step):
    """Open the fingers fully, lift them clear, and leave the camera a view of what they held."""

    def run(self, context: Context) -> Wait[None]:
        context.gripping, hold = False, context.memory.pop("item_hold", None)
        yield from _open(context)
        if not (sighting := context.memory.get("item")):
            return (yield from rise(context))
        tool = context.twin.cell_from_tool
        above = at_height(tool, max(_clear_height_m(context, sighting), tool.position_m[2]))
        yield from follow(context, [above])
        if hold and tool.position_m[2] < hold.tool_at_m + _LEAST_LIFT_M / 2:
            yield from _stand_back(context, above)
