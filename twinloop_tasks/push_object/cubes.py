"""Two cubes: seeing them, telling which is which, and whether the struck one has arrived."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hardware_profiles.schema.values import Number
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Distance, Duration
from twinloop_tasks.common.equipment import ItemKind
from twinloop_tasks.common.items.geometry import Upright, at_worst_m, radius_m, top_m
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.common.items.looking import ABOVE_M, on_table_m, see_items, xy
from twinloop_tasks.common.needs import CameraCheck
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, wrap_rad, yaw_rotation

_SEARCH_S = 1.5
_SAME_EDGE_M = 0.002
_EDGE_WEIGHT = 20.0
"""An edge is measured far better than a push is foreseen."""
_FIT_M = 0.001
"""How much worse a cube that is partly hidden is placed than an item that is seen whole."""
_STILL_M = 0.003
_BEYOND_M, _BEYOND_SLACK_M = (0.05, 0.2), 0.012
"""From the struck cube to the target, and the camera's error in that."""
_MOST_BEARING_RAD = math.radians(40)
_MOST_APART_M = 0.2
_HAND_M = 0.08
"""Around the way of the push, and behind it."""
_AT_HOME_RAD = 0.1
_ROLLED_EDGES = 0.8
"""Rolling onto another face moves a cube by a whole edge. This leaves room for the fits' errors."""
_ABUTTING = 0.6
"""Of its edge: a cube that is nearer than this to where the first should be is the first."""
_UNSEEN = FaultCode.OBJECT_NOT_SEEN, FaultCode.FIXTURE_NOT_SEEN


@dataclass(frozen=True, eq=False)
class Cubes:
    first: Item
    struck: Item
    others: tuple[Item, ...] = ()


@dataclass(eq=False)
class Trail:
    """The struck cube, from one sighting to the next.

    A cube looks the same on every face. So it is known to stand as it stood only while it has
    never gone far enough, between two sightings upright, to have rolled over.
    """

    cube: Item
    doubt: str | None = None

    def leads_to(self, cube: Item) -> bool:
        return apart_m(cube, self.cube) < _ROLLED_EDGES * float(self.cube.size_m[2])

    def extend(self, cube: Item) -> None:
        if not (self.doubt or self.leads_to(cube)):
            self.doubt = (
                f"the struck cube may have tipped onto another face: it went "
                f"{apart_m(cube, self.cube) * 1e3:.0f} mm without being seen upright, and its edge "
                f"is {cube.size_m[2] * 1e3:.0f} mm"
            )
        self.cube = cube


def apart_m(one: Item, other: Item) -> float:
    return math.dist(one.pose.position_m[:2], other.pose.position_m[:2])


def _is_cube(item: Item) -> bool:
    return item.shape is ItemKind.BOX and bool(np.ptp(item.size_m) < _SAME_EDGE_M)


def _edges_differ_m(one: Item, other: Item) -> float:
    return abs(float(one.size_m[2] - other.size_m[2]))


def _in_order(cubes: list[Item], known: Cubes | None, target_m: Array) -> list[Item]:
    """At first sight the struck one is the nearer to the target. Later, the first could be."""
    if not known:
        return sorted(cubes, key=lambda cube: -math.dist(cube.pose.position_m[:2], target_m[:2]))

    def unlike_m(order: list[Item]) -> float:
        edges_m = sum(map(_edges_differ_m, order, (known.first, known.struck)))
        return apart_m(order[0], known.first) + _EDGE_WEIGHT * edges_m

    return min(cubes, cubes[::-1], key=unlike_m)


def sight_cubes(context: Context, target_m: Array, *, struck_alone: bool = False) -> Wait[Cubes]:
    """With `struck_alone`, a first cube that is hidden is taken to be where the fingers left it."""
    cubes = yield from _search(context, target_m, struck_alone)
    if trail := context.memory.get("trail"):
        trail.extend(cubes.struck)
    return cubes


def glimpse_struck(context: Context, trail: Trail) -> Wait[None]:
    """One image during a push, in which the hand may hide either cube."""
    with suppress(FaultError):
        items = (yield from see_items(context, cubes=True)).items
        first: Item = context.memory["cubes"].first
        for cube in filter(_is_cube, items):
            alike = _edges_differ_m(cube, trail.cube) < _SAME_EDGE_M
            if alike and apart_m(cube, first) > _ABUTTING * cube.size_m[2] and trail.leads_to(cube):
                trail.extend(cube)
                return


def _search(context: Context, target_m: Array, struck_alone: bool) -> Wait[Cubes]:
    deadline_s, cubes = context.now_s + _SEARCH_S, []
    known: Cubes | None = context.memory.get("cubes")
    while context.now_s < deadline_s:
        items = (yield from see_items(context, cubes=True)).items
        cubes = [item for item in items if _is_cube(item)]
        others = tuple(item for item in items if item not in cubes)
        if len(cubes) > 2:
            places = ", ".join(xy(cube.pose.position_m) for cube in cubes)
            message = f"the camera sees cubes at {places}; leave two on the table"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message)
        if len(cubes) == 2:
            first, struck = _in_order(cubes, known, target_m)
            return Cubes(first, struck, others)
        if cubes and known and struck_alone:
            differ_m = [_edges_differ_m(cubes[0], each) for each in (known.struck, known.first)]
            if differ_m[0] < _SAME_EDGE_M < differ_m[1] / 2:
                return Cubes(known.first, cubes[0], others)
    message = (
        f"waited {_SEARCH_S:g} s for two upright cubes of cell.items, and saw {len(cubes)}; "
        "stand two in the camera's view"
    )
    raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)


def hidden_cubes(context: Context, target_m: Array) -> Wait[Cubes | None]:
    """If the first is seen alone where a push ends: it, and the struck one as if they abutted."""
    known: Cubes | None = context.memory.get("cubes")
    items = (yield from see_items(context, cubes=True)).items
    cubes = [item for item in items if _is_cube(item)]
    if not (known and len(cubes) == 1 and _edges_differ_m(cubes[0], known.first) < _SAME_EDGE_M):
        return None
    first, size_m = cubes[0], known.struck.size_m
    alike = _edges_differ_m(first, known.struck) < 2 * _SAME_EDGE_M
    if alike and apart_m(first, known.first) > first.size_m[0] / 2:  # It may be the struck one.
        return None
    first_m, yaw_rad = first.pose.position_m, heading_rad(first.pose.rotation[:, 0])
    aim_rad = heading_rad(target_m - first_m)
    turn = yaw_rotation(aim_rad + wrap_rad(4 * (yaw_rad - aim_rad)) / 4)
    ahead_m, left_m, _ = (target_m - first_m) @ turn
    abutting_m = (first.size_m[0] + size_m[0]) / 2 + _FIT_M
    if not math.hypot(ahead_m - abutting_m, left_m) < first.size_m[0]:
        return None
    place_m = first_m + turn @ [abutting_m, left_m, (size_m[2] - first.size_m[2]) / 2]
    others = tuple(item for item in items if item is not first)
    return Cubes(first, Item(ItemKind.BOX, Pose(place_m, turn), size_m), others)


def out_of_scope(cubes: Cubes, target_m: Array, *, begun: bool) -> str | None:
    """Why no push is planned for this scene. Once it has `begun`, the rest may be of any length."""
    first_m, struck_m = cubes.first.pose.position_m, cubes.struck.pose.position_m
    left_m, (least_m, most_m) = math.dist(struck_m[:2], target_m[:2]), _BEYOND_M
    bearing_rad = abs(wrap_rad(heading_rad(target_m - struck_m) - heading_rad(struck_m - first_m)))
    cube, behind = f"the cube at {xy(struck_m)}", bearing_rad > math.pi / 2
    if not (begun or least_m - _BEYOND_SLACK_M <= left_m <= most_m + _BEYOND_SLACK_M):
        how = "near" if left_m < least_m else "far"
        return (
            f"the target is {left_m * 1e3:.0f} mm from {cube}, which is too {how}; "
            f"choose one {least_m:g} to {most_m:g} m beyond it"
        )
    if begun and behind:
        return f"{cube} is {left_m * 1e3:.0f} mm past the target, and no push brings it back"
    if bearing_rad > _MOST_BEARING_RAD:
        where = "behind" if behind else f"{math.degrees(bearing_rad):.0f}° aside of"
        return (
            f"pushed from {xy(first_m)}, the target is {where} {cube}; "
            "choose one beyond it, or stand the cubes in line"
        )
    if apart_m(cubes.first, cubes.struck) > _MOST_APART_M:
        return f"the cubes are over {_MOST_APART_M:g} m apart; stand them nearer each other"
    return in_the_way(cubes, target_m)


def in_the_way(cubes: Cubes, end_m: Array) -> str | None:
    """Of a push of the first cube towards `end_m`. The twin knows the fixtures, but not these."""
    first_m = cubes.first.pose.position_m
    hand_m = first_m - _HAND_M * unit(end_m - first_m)
    for other in cubes.others:
        place_m = other.pose.position_m
        upright = Upright(other.shape, place_m, radius_m(other), top_m(other))
        if upright.distance_m(hand_m, end_m) < _HAND_M:
            return f"a {other.shape} at {xy(place_m)} is in the way; take it off the table"
    return None


class CubesInLine(CameraCheck):
    """Two cubes and a place are a scene that the planner covers.

    Away from home the arm may hide a cube. It then passes, and the steps ask again from home.
    """

    VERIFIES: ClassVar[bool] = False

    x_m: Number
    y_m: Number

    def objection(self, context: Context) -> Wait[str | None]:
        target_m = on_table_m(context, self.x_m, self.y_m)
        try:
            cubes = yield from sight_cubes(context, target_m)
        except FaultError as error:
            if error.fault.code is FaultCode.PRECONDITION_UNMET:
                return error.fault.message
            away_rad = context.twin.measured_rad - context.profile.arm.per_joint("home_rad")
            if error.fault.code in _UNSEEN and np.abs(away_rad).max() > _AT_HOME_RAD:
                return None
            raise
        return out_of_scope(cubes, target_m, begun=False)


class CubePushed(CameraCheck):
    """The struck cube stands at a place, whatever the camera's error, and is still for `for_s`."""

    x_m: Number
    y_m: Number
    within_m: Distance
    for_s: Duration = 0.0

    def objection(self, context: Context) -> Wait[str | None]:
        target_m = on_table_m(context, self.x_m, self.y_m)
        seen = before = yield from sight_cubes(context, target_m, struck_alone=True)
        if self.for_s and not self._objection(context, seen, target_m):
            yield from context.pause(self.for_s)
            seen = yield from sight_cubes(context, target_m, struck_alone=True)
        if apart_m(seen.struck, before.struck) > _STILL_M:
            return "the struck cube is moving"
        return self._objection(context, seen, target_m)

    def _objection(self, context: Context, cubes: Cubes, target_m: Array) -> str | None:
        trail: Trail | None = context.memory.get("trail")
        if not trail:
            return "no step has watched the struck cube, which may have tipped onto another face"
        if trail.doubt:
            return trail.doubt
        seen_m = cubes.struck.pose.position_m
        if (worst_m := at_worst_m(context, seen_m, target_m) + _FIT_M) > self.within_m:
            return (
                f"the struck cube is seen {math.dist(seen_m[:2], target_m[:2]) * 1e3:.1f} mm from "
                f"the target, which the camera's error could make {worst_m * 1e3:.1f} mm"
            )
        over_m = context.twin.cell_from_tool.position_m[2] - max(
            map(top_m, (cubes.first, cubes.struck))
        )
        return None if over_m > 0.8 * ABOVE_M else "the hand is not clear of the cubes"
