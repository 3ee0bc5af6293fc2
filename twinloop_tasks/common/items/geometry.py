"""Where an item may be gripped, carried and put down, and how well the camera places it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skill_executor.context import Context
from skill_executor.steps.travel import either_way_rad, pads_heading_rad
from twinloop_tasks.common.equipment import EYELET, Clips, Eyelet, ItemKind
from twinloop_tasks.common.items.item import Item, bounding_halves_m
from twinloop_tasks.common.layout import layout_of
from twinloop_types import polyline
from twinloop_types.entities import OBSTACLE
from twinloop_types.geometry import Array, heading_rad, wrap_rad

_CAMERA_SHIFT_M = 0.0035
"""An eyelet that is declared 2 mm off, and the errors of its fit and of the item's."""
_CAMERA_YAW_RAD = math.radians(0.5)
"""Registration cannot correct it, so it turns all that is seen about the eyelet."""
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


def top_m(item: Item) -> float:
    return float(item.pose.position_m[2] + item.size_m[2] / 2)


def radius_m(item: Item) -> float:
    return float(math.hypot(*item.size_m[:2]) if item.shape is ItemKind.BOX else item.size_m[0]) / 2


def uprights(context: Context, others: Sequence[Item] = ()) -> list[Upright]:
    """The fixtures, and these items."""
    cell = context.profile.cell
    found = [
        Upright(f"a {each.shape}", each.pose.position_m, radius_m(each), top_m(each))
        for each in others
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


def _sweep_m(context: Context, place_m: Array) -> Array:
    """How far, and along which line, the camera's yaw may displace what it sees at a place."""
    if (eyelet := context.told.pose(EYELET)) is None:
        return np.zeros(2)
    x_m, y_m, _ = place_m - eyelet.position_m
    return _CAMERA_YAW_RAD * np.array([-y_m, x_m])


def _shift_m(context: Context) -> float:
    """How far it may displace it in any direction. With no eyelet, its registration says that."""
    if context.told.pose(EYELET):
        return _CAMERA_SHIFT_M
    seen = context.latest_sightings.seen if context.latest_sightings else ()
    return max([_CAMERA_SHIFT_M, *(_SIGMAS * each.sigma_m for each in seen)])


def at_worst_m(context: Context, seen_m: Array, target_m: Array) -> float:
    """The furthest that what is seen at one place may truly be from another, seen from above."""
    off_m, sweep_m = (seen_m - target_m)[:2], _sweep_m(context, seen_m)
    return max(math.hypot(*(off_m + way * sweep_m)) for way in (-1, 1)) + _shift_m(context)


def doubt_m(context: Context, seen_m: Array, direction: Array) -> float:
    """How far the camera may misplace something along a level direction."""
    return abs(float(_sweep_m(context, seen_m) @ direction[:2])) + _shift_m(context)


def surest_heading_rad(context: Context, place_m: Array) -> float:
    """With the pads along this, the fingers close in the direction that the camera is sure of.

    So they come down clear of the item. And the camera's error along the pads, which they leave
    uncorrected, is put down with the item, where it cancels in the next look.
    """
    sweep_m, now_rad = _sweep_m(context, place_m), pads_heading_rad(context)
    return either_way_rad(heading_rad(sweep_m), now_rad) if sweep_m.any() else now_rad


def grasp_headings_rad(context: Context, item: Item, others: Sequence[Item]) -> list[float]:
    """Of the pads, for each way in which the open fingers fit around the item; the best first."""
    middle_m, open_m = item.pose.position_m, context.profile.gripper.max_gap_m
    best_rad, now_rad = surest_heading_rad(context, middle_m), pads_heading_rad(context)
    if item.shape is ItemKind.BOX:
        ways = [(heading_rad(item.pose.rotation[:, i]), item.size_m[1 - i]) for i in (0, 1)]
    else:
        ways = [(best_rad + turn * math.pi / 4, item.size_m[0]) for turn in range(4)]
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
