"""Steps for a loose box or cup: finding it, gripping it, carrying it and letting it go."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hardware_profiles.schema.values import Number
from sim_bridge.twin.table import held_doubt_m
from skill_executor.context import Context, Wait
from skill_executor.parts.touch import close_in_steps
from skill_executor.steps.feeling import come_down, land_on_table, over_table
from skill_executor.steps.grasp_feel import confirm_grasp
from skill_executor.steps.surroundings import look_around, undeclared, undeclared_near
from skill_executor.steps.travel import (
    at_height,
    creep,
    first_feasible,
    follow,
    pads_heading_rad,
    pointing_down,
    rise,
    safe_height_m,
    travel,
    unless,
)
from twinloop_tasks.common.equipment import ItemClass, ItemKind
from twinloop_tasks.common.items.geometry import (
    doubt_m,
    grasp_headings_rad,
    in_the_way,
    radius_m,
    top_m,
    uprights,
)
from twinloop_tasks.common.items.item import Item, sync_items
from twinloop_tasks.common.items.looking import ABOVE_M, on_table_m, see_items, stand_back, xy
from twinloop_tasks.common.needs import CameraStep
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import GRAVITY_M_S2, Pose
from twinloop_types.motion import Around, Grip, MoveTool

Kind = Literal["any", "box", "cup"]

_SEARCH_S = 1.5
_MOVED_M = 0.008
DEPTH_M = 0.037
"""How far down an item the fingertips reach, where the table allows."""
_OVER_TABLE_M = 0.006
_WIDTH_SLACK_M = 0.007
_SQUEEZE_M = 0.012
"""Past the width that was seen. Fingers that were sent further are slower to open again."""
_PURCHASE_S = 0.6
_LEAST_LIFT_M = 0.02
_HAND_M = 0.11
"""Nearer than this to the way, a thing is passed over and not beside."""
_CARRY_SPEED, _CLEAR_M, _TIP_RAD = 1.0, 0.002, 0.15
_NEARING_SPEED, _LEANING_M = 0.012, {ItemKind.BOX: 0.0, ItemKind.CUP: 0.0045}
"""A cup may swing by 10° between the pads. It then meets the table early, and rights itself."""
_SETTLE_S, _LET_GO_M = 0.14, 0.012
_EASING_M = np.arange(-0.0006, 0.001, 0.0003)
_BORNE_N = 2.0


@dataclass(frozen=True, eq=False)
class Found:
    kind: Kind
    item: Item
    others: tuple[Item, ...]


@dataclass(frozen=True, eq=False)
class Hold:
    sighting: Found
    tool_at_m: float
    """The tool's height when the item stands on the table."""


def sight(context: Context, kind: Kind) -> Wait[Found]:
    """The one item of this kind. A hole in one image may spoil it, so several are tried."""
    deadline_s, name = context.now_s + _SEARCH_S, "box or cup" if kind == "any" else kind
    while context.now_s < deadline_s:
        items = (yield from see_items(context)).items
        # Half hidden, something that was seen whole to be no item may pass for one.
        items = tuple(
            each for each in items if not undeclared_near(context, each.pose.position_m, 0)
        )
        fitting = [item for item in items if kind in ("any", item.shape)]
        if len(fitting) > 1:
            places = " and ".join(
                f"a {item.shape} at {xy(item.pose.position_m)}" for item in fitting
            )
            message = f"the camera sees {places}; name the kind, or leave one on the table"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message)
        if fitting:
            return Found(kind, fitting[0], tuple(item for item in items if item not in fitting))
    message = f"waited {_SEARCH_S:g} s for the camera to see a whole, upright {name} of cell.items"
    raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)


def held(context: Context) -> Hold | None:
    return context.memory.get("item_hold") if context.contact.purchase is Purchase.HELD else None


def _keep_hold(context: Context) -> Hold:
    if not (hold := held(context)):
        raise FaultError(FaultCode.GRASP_MISSED, "no item is held; grasp_item must come first")
    weight_n = GRAVITY_M_S2 * ItemClass.of(context.profile.cell).mass_kg[1]
    context.gripping, context.max_pull_n = True, 3 * weight_n
    return hold


def _weightless(context: Context) -> bool:
    """Only taxels are fine enough to miss the lightest item."""
    lightest_n = GRAVITY_M_S2 * ItemClass.of(context.profile.cell).mass_kg[0]
    return context.contact.source == "taxels" and context.contact.shear_n < 0.4 * lightest_n


def _dropped(item: Item) -> FaultError:
    return FaultError(FaultCode.GRASP_SLIPPED, f"the {item.shape} no longer hangs in the fingers")


def _open(context: Context) -> Wait[None]:
    open_m = context.profile.gripper.max_gap_m
    if not min(context.twin.gap_m, context.twin.gap_command_m) > open_m - 0.002:
        yield from context.do(Grip(open_m))


def _width_m(item: Item, grasp: Pose) -> float:
    return float(item.size_m[np.abs(grasp.rotation[:, 0] @ item.pose.rotation).argmax()])


def _clear_height_m(context: Context, sighting: Found) -> float:
    tops_m = [*map(top_m, (sighting.item, *sighting.others)), *map(top_m, undeclared(context))]
    return max(safe_height_m(context), max(tops_m) + ABOVE_M)


class FindItem(CameraStep):
    """Find the one box or cup, and stand the twin's where it is."""

    object: Kind = "any"

    def run(self, context: Context) -> Wait[None]:
        context.memory["item"] = sighting = yield from sight(context, self.object)
        yield from context.do(sync_items(sighting.item))
        yield from look_around(context, [sighting.item])
        for later in context.job.steps_after(self):
            if isinstance(later, CarryItem):  # Now, while the item still stands.
                later.check_room(context, sighting)
                break


class GraspItem(CameraStep):
    """Grip what was found on both sides, from above, after a last look from beside it."""

    def run(self, context: Context) -> Wait[None]:
        found: Found | None = context.memory.get("item")
        if not found:
            raise FaultError(FaultCode.OBJECT_NOT_SEEN, "find_item must come before grasp_item")
        yield from _open(context)
        above, _ = yield from self._choose(context, found)
        yield from stand_back(context, above)
        seen = yield from sight(context, found.kind)
        moved_m = math.dist(seen.item.pose.position_m, found.item.pose.position_m)
        yield from context.do(sync_items(seen.item))
        if moved_m > _MOVED_M:
            message = (
                f"the {seen.item.shape} has moved by {moved_m * 1e3:.0f} mm since it was found"
            )
            raise FaultError(FaultCode.OBJECT_MOVED, message)
        above, grasp = yield from self._choose(context, seen)
        yield from follow(context, [Around.to(above)], onward=True)
        grasp = yield from come_down(context, grasp, _width_m(seen.item, grasp), 0.6)
        yield from self._close(context, seen.item, grasp)
        context.memory["item_hold"] = Hold(seen, float(context.twin.cell_from_tool.position_m[2]))
        _keep_hold(context)

    def _close(self, context: Context, item: Item, grasp: Pose) -> Wait[None]:
        """In steps: a pad that swings down as it closes wedges an item that it meets first."""
        width_m = _width_m(item, grasp)
        first_m = width_m + 2 * doubt_m(context)
        first_m = min(first_m, context.profile.gripper.max_gap_m)
        yield from close_in_steps(context, grasp, first_m, width_m - _WIDTH_SLACK_M)
        yield from context.do(Grip(max(width_m - _SQUEEZE_M, 0.0)))
        yield from confirm_grasp(context, item.shape, _PURCHASE_S)
        if abs((gap_m := context.twin.gap_m) - width_m) > _WIDTH_SLACK_M:
            message = f"the fingers are {gap_m * 1e3:.0f} mm apart, and not {width_m * 1e3:.0f} mm"
            raise FaultError(FaultCode.GRASP_MISSED, message)

    def _choose(self, context: Context, sighting: Found) -> Wait[tuple[Pose, Pose]]:
        """The best grasp that the twin would not refuse, and the pose above it."""
        item, table_m = sighting.item, context.profile.cell.table_height_m
        height_m = max(top_m(item) - DEPTH_M, table_m + max(_OVER_TABLE_M, context.twin.doubt_m))
        grasps = [
            at_height(pointing_down(item.pose.position_m, yaw_rad), height_m)
            for yaw_rad in grasp_headings_rad(context, item, sighting.others)
        ]
        if not grasps:
            raise FaultError(FaultCode.UNREACHABLE, f"the {item.shape} is too wide for the fingers")
        clear_m, tool = _clear_height_m(context, sighting), context.twin.cell_from_tool
        start = at_height(tool, max(clear_m, tool.position_m[2]))
        routes = [[start, Around.to(at_height(grasp, clear_m)), grasp] for grasp in grasps]
        _, above, grasp = yield from first_feasible(context, routes)
        yield from follow(context, [start])
        return above, grasp


class CarryItem(CameraStep):
    """Lift what is held, no higher than the way needs, and bring it over a place on the table."""

    x_m: Number
    y_m: Number

    def check_room(self, context: Context, found: Found) -> None:
        target_m = on_table_m(context, self.x_m, self.y_m)
        if thing := in_the_way(context, target_m, radius_m(found.item), found.others):
            message = f"{thing} is in the way of the target at {xy(target_m)}; clear it away"
            raise FaultError(FaultCode.WOULD_COLLIDE, message)

    def run(self, context: Context) -> Wait[None]:
        hold, tool = _keep_hold(context), context.twin.cell_from_tool
        others = hold.sighting.others
        target_m = on_table_m(context, self.x_m, self.y_m)
        self.check_room(context, hold.sighting)
        passed_m = [
            each.top_m - target_m[2]
            for each in uprights(context, others)
            if each.distance_m(tool.position_m, target_m) < _HAND_M
        ]
        height_m = hold.tool_at_m + max(passed_m, default=0.0) + _LEAST_LIFT_M
        best_rad = pads_heading_rad(context)
        routes = [
            [
                at_height(tool, height_m),
                Around.to(at_height(down, height_m)),
                at_height(down, hold.tool_at_m + _CLEAR_M),
            ]
            for turn in (0, 1, -1, 2)
            for down in [pointing_down(target_m, best_rad + turn * math.pi / 4)]
        ]
        up, over, _ = yield from first_feasible(context, routes)
        yield from follow(context, [up], _CARRY_SPEED, onward=True)

        def dropped() -> bool:
            lifted_m = context.twin.cell_from_tool.position_m[2] - hold.tool_at_m
            return lifted_m > _LEAST_LIFT_M / 2 and _weightless(context)

        # It ends at rest, where the next step can weigh what hangs.
        going = travel(context, over, speed=_CARRY_SPEED, max_tilt_rad=_TIP_RAD)
        if (yield from unless(context, going, dropped)):
            raise _dropped(hold.sighting.item)


class SetDownItem(CameraStep):
    """Lower what is held, the last of the way by touch, until the table bears it."""

    def run(self, context: Context) -> Wait[None]:
        hold, tool = _keep_hold(context), context.twin.cell_from_tool
        hanging_n, item = context.contact.wrist_load_n, hold.sighting.item

        def pressed() -> bool:
            return context.contact.wrist_load_n > hanging_n + _BORNE_N

        def borne() -> bool:
            return (
                pressed() or _weightless(context) or context.contact.purchase is not Purchase.HELD
            )

        rest = at_height(tool, hold.tool_at_m)
        within_m = held_doubt_m(item.pose.position_m, rest.position_m)
        over = over_table(context, rest, within_m)
        near = at_height(over, over.position_m[2] + _LEANING_M[item.shape])
        if (yield from creep(context, MoveTool(near, _CARRY_SPEED), borne)):
            raise _dropped(item)
        context.gripping = False  # To the pads, the table is like a slip.
        yield from creep(context, MoveTool(over, _NEARING_SPEED), pressed)
        if not (yield from land_on_table(context, rest, within_m)):
            message = f"the {item.shape} is lower than it stood, and nothing bears it"
            raise FaultError(FaultCode.NOT_VERIFIED, message)


class ReleaseItem(CameraStep):
    """Open the fingers fully, lift them clear, and leave the camera a view of what they held."""

    def run(self, context: Context) -> Wait[None]:
        context.gripping, hold = False, context.memory.pop("item_hold", None)
        height_m = context.twin.cell_from_tool.position_m[2]
        stands = hold and height_m < hold.tool_at_m + _LEAST_LIFT_M / 2
        if hold and stands and hold.sighting.item.shape is ItemKind.CUP:
            # One that leans in the fingers, and is let go at once, rolls round on its rim for long.
            for gap_m in (context.twin.gap_m + _EASING_M).tolist():
                yield from context.do(Grip(min(gap_m, context.profile.gripper.max_gap_m)))
                yield from context.pause(_SETTLE_S)
        open_m = context.profile.gripper.max_gap_m
        if stands:  # They open the rest of the way as they rise.
            yield from context.do(Grip(min(context.twin.gap_m + _LET_GO_M, open_m)))
        else:
            yield from _open(context)
        if not (sighting := context.memory.get("item")):
            return (yield from rise(context))
        tool = context.twin.cell_from_tool
        above = at_height(tool, max(_clear_height_m(context, sighting), tool.position_m[2]))
        yield from follow(context, [above], onward=bool(stands), gap_m=open_m if stands else -1)
        if stands:
            yield from stand_back(context, above)
