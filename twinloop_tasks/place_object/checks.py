"""Checks on a loose box or cup, and on the place where it is wanted."""

import math
from typing import ClassVar

from hardware_profiles.schema.values import Number
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Distance, Duration
from twinloop_tasks.common.equipment import ItemKind
from twinloop_tasks.common.items.geometry import at_worst_m, radius_m, top_m
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.common.items.looking import ABOVE_M, on_table_m
from twinloop_tasks.common.needs import CameraCheck
from twinloop_tasks.place_object.rolling import rolling
from twinloop_tasks.place_object.steps import Kind, held, sight
from twinloop_types.estimates import Purchase

_STILL_M = 0.002
"""Two looks at an item that is still differ by less."""
_RESTARTS = 3
"""Of the wait for stillness, since a new registration also shifts what is seen."""
_SAME_HEIGHT_M, _OF_DEPTH_NOISE = 0.002, 0.7


def _tipped(context: Context, item: Item) -> str | None:
    """A box looks as upright on any face, so its height is compared with the goal's first look."""
    found = context.memory.get("item")
    before = context.memory.setdefault("item_at_first", found.item if found else item)
    camera = context.profile.camera
    range_m = math.dist(camera.optical_pose.pose.position_m, item.pose.position_m)
    slack_m = max(_SAME_HEIGHT_M, _OF_DEPTH_NOISE * context.depth_noise_at_1m_m * range_m**2)
    if item.shape is ItemKind.CUP or abs(item.size_m[2] - before.size_m[2]) <= slack_m:
        return None
    return (
        f"the box stands {item.size_m[2] * 1e3:.0f} mm high and stood {before.size_m[2] * 1e3:.0f} "
        "mm, so it has tipped onto another face"
    )


def _moved(item: Item, before: Item) -> bool:
    return math.dist(item.pose.position_m[:2], before.pose.position_m[:2]) > _STILL_M


class HoldingItem(CameraCheck):
    """The fingers still hold what grasp_item gripped."""

    VERIFIES: ClassVar[bool] = False

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        return None if held(context) else "the fingers hold no item"


class ItemPlaced(CameraCheck):
    """It stands at a place, whatever the camera's error, untouched and still for `for_s`."""

    x_m: Number
    y_m: Number
    within_m: Distance
    object: Kind = "any"
    for_s: Duration = 0.0

    def objection(self, context: Context) -> Wait[str | None]:
        first: Item | None = None
        until_s, restarts = math.inf, _RESTARTS
        while context.contact.purchase is Purchase.NONE:
            last = context.now_s >= until_s or not self.for_s
            item = (yield from sight(context, self.object)).item
            if first and restarts and _moved(item, first):
                first, until_s, last, restarts = None, math.inf, False, restarts - 1
            first, until_s = first or item, min(until_s, context.now_s + self.for_s)
            if objection := _tipped(context, item) or self._objection(context, item, first):
                return objection
            if last:
                return (yield from self._rolling(context, item))
            yield from context.pause(min(until_s - context.now_s, 0.25))
        return "the fingers have not let go"

    def _rolling(self, context: Context, item: Item) -> Wait[str | None]:
        """One that was found moving is watched even with no `for_s`, so that it is placed again."""
        if item.shape is not ItemKind.CUP or not (self.for_s or context.memory.get("item_moving")):
            return None
        objection = yield from rolling(context)
        context.memory["item_moving"] = objection is not None
        return objection

    def _objection(self, context: Context, item: Item, first: Item) -> str | None:
        seen_m, target_m = item.pose.position_m, on_table_m(context, self.x_m, self.y_m)
        if (worst_m := at_worst_m(context, seen_m, target_m)) > self.within_m:
            return (
                f"the {item.shape} is seen {math.dist(seen_m[:2], target_m[:2]) * 1e3:.1f} mm from "
                f"the target, which the camera's error could make {worst_m * 1e3:.1f} mm"
            )
        if _moved(item, first):
            context.memory["item_moving"] = True
            return f"the {item.shape} is moving"
        tool_m = context.twin.cell_from_tool.position_m
        over = tool_m[2] - top_m(item) > 0.8 * ABOVE_M
        reach_m = radius_m(item) + context.profile.gripper.max_gap_m + ABOVE_M
        if not (over or math.dist(tool_m[:2], seen_m[:2]) > reach_m):
            return f"the hand is not clear of the {item.shape}"
        return None
