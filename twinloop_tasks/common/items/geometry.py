"""Where an item may be gripped, carried and put down, and how well the camera places it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skill_executor.context import Context
from skill_executor.steps.surroundings import Boxed, in_words, undeclared
from skill_executor.steps.travel import either_way_rad, pads_heading_rad
from twinloop_tasks.common.equipment import EYELET, Clips, Eyelet, ItemKind
from twinloop_tasks.common.items.item import Item, bounding_halves_m
from twinloop_tasks.common.layout import layout_of
from twinloop_types import polyline
from twinloop_types.entities import OBSTACLE
from twinloop_types.geometry import Array, heading_rad, wrap_rad

_LEAST_DOUBT_M = 0.0035
"""Things are seen where the robot would reach them, and its joints are only so true."""
_SIGMAS = 3.0
_LEAST_PLAY_M = 0.01
"""Between the open fingers and the item, on both sides together."""
_FINGER_M = 0.015
"""Around the middle of a pad, with the finger behind it."""


@dataclass(frozen=True, eq=False)
class Upright:
    """A cylinder around something that stands on the table."""

    name: str
    middle_m: Array
    radius_m: float
    top_m: float

    def distance_m(self, start_m: Array, end_m: Array) -> float:
        """From a line, seen from above."""
        line_m = np.array([start_m, end_m + 1e-9]) * [1, 1, 0]
        return (
            float(polyline.project(line_m, self.middle_m[None] * [1, 1, 0])[1][0]) - self.radius_m
        )


def top_m(item: Boxed) -> float:
    return float(item.pose.position_m[2] + item.size_m[2] / 2)


def radius_m(item: Item) -> float:
    return float(math.hypot(*item.size_m[:2]) if item.shape is ItemKind.BOX else item.size_m[0]) / 2


def uprights(context: Context, others: Sequence[Item] = ()) -> list[Upright]:
    """The fixtures, these items, and what was seen and not declared."""
    cell = context.profile.cell
    found = [
        Upright(f"a {each.shape}", each.pose.position_m, radius_m(each), top_m(each))
        for each in others
    ]
    found += [
        Upright(in_words(box), box.pose.position_m, math.hypot(*box.size_m[:2]) / 2, top_m(box))
        for box in undeclared(context)
    ]
    if (eyelet := Eyelet.maybe(cell)) and (pose := context.told.pose(EYELET)):
        middle_m, ring_m = pose.position_m, eyelet.reach_m
        found.append(Upright("the eyelet", middle_m, ring_m, middle_m[2] + ring_m))
    for number, clip in enumerate(layout_of(context).clips, 1):
        clips, foot_m = Clips.of(cell), clip.position_m
        around_m = math.hypot(clips.length_m, clips.slot_m + 4 * clips.wire_radius_m) / 2
        found.append(Upright(f"clip {number}", foot_m, around_m, foot_m[2] + clips.height_m))
    return found


def in_the_way(
    context: Context, place_m: Array, room_m: float, others: Sequence[Item] = ()
) -> str | None:
    """What stands within `room_m` of a place on the table."""
    for upright in uprights(context, others):
        if upright.distance_m(place_m, place_m) < room_m:
            return upright.name
    for name, obstacle in context.profile.cell.obstacles.items():
        local_m = np.abs(obstacle.pose.inverse().apply(place_m))
        halves_m = bounding_halves_m(context.entities[f"{OBSTACLE} {name}"])
        if np.linalg.norm(np.maximum(local_m - halves_m, 0)) < room_m:
            return f"the obstacle {name!r}"
    return None


def doubt_m(context: Context) -> float:
    """How far the last look may have misplaced what it saw."""
    seen = context.latest_sightings.seen if context.latest_sightings else ()
    return max([_LEAST_DOUBT_M, *(_SIGMAS * each.sigma_m for each in seen)])


def at_worst_m(context: Context, seen_m: Array, target_m: Array) -> float:
    """The furthest that what is seen at one place may truly be from another, seen from above."""
    return math.dist(seen_m[:2], target_m[:2]) + doubt_m(context)


def grasp_headings_rad(context: Context, item: Item, others: Sequence[Item]) -> list[float]:
    """Of the pads, for each way in which the open fingers fit around the item; the best first."""
    middle_m, open_m = item.pose.position_m, context.profile.gripper.max_gap_m
    now_rad = pads_heading_rad(context)
    best_rad = now_rad + context.retries * math.pi / 2  # Not the way that has just failed.
    if item.shape is ItemKind.BOX:
        ways = [(heading_rad(item.pose.rotation[:, i]), item.size_m[1 - i]) for i in (0, 1)]
    else:
        ways = [(now_rad + turn * math.pi / 4, item.size_m[0]) for turn in range(4)]
    headings_rad = [
        either_way_rad(way_rad, now_rad)
        for way_rad, width_m in ways
        if width_m + _LEAST_PLAY_M <= open_m
    ]

    def cost(way_rad: float) -> tuple[bool, float]:
        reach_m = (open_m / 2 + _FINGER_M) * np.array([-math.sin(way_rad), math.cos(way_rad), 0])
        crowded = any(
            each.distance_m(middle_m - reach_m, middle_m + reach_m) < _FINGER_M
            for each in uprights(context, others)
        )
        return crowded, abs(wrap_rad(2 * (way_rad - best_rad)))

    return sorted(headings_rad, key=cost)
