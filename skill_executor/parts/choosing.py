"""Chooses a grasp that suits a part's placement, and that the twin would carry out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from hardware_profiles.shapes.balance import resting_normals
from skill_executor.context import Context, Wait
from skill_executor.grasping.candidates import Candidate, GraspSearch
from skill_executor.grasping.hand import hand_of
from skill_executor.grasping.part import PartModel, samples_of
from skill_executor.grasping.squeeze import Squeeze
from skill_executor.parts.beliefs import beliefs, heap_under
from skill_executor.parts.site import site_of
from skill_executor.parts.target import Target, tilt_rad
from skill_executor.steps.travel import Route, at_height, safe_height_m
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, wrap_rad
from twinloop_types.motion import Around
from twinloop_types.shapes import Shape, Symmetry

MOST_TILT_RAD = 2.0
"""Between pick and place. To turn a part further over takes a second grasp."""
LEVEL_RAD = 0.15
_LEAN_RAD, _MOST_LEAN_RAD = 0.4, 0.7
_STAND_OFF_M = 0.08
"""From a part to the fingertips, at which the camera still sees it under the hand."""
_OVER_M, _COAXIAL_RAD = 0.02, 0.02
_DROOP_RAD = 0.25
"""By which a part may turn between the pads."""
_BESIDE_M = 0.12
_ALIKE_M, _RETRY_COST = 0.008, 2.0
MOST_GOALS = 4
HALF_TURN = Pose.from_rpy((0, 0, 0), (0, 0, math.pi))


@dataclass(frozen=True, eq=False)
class Choice:
    grasp: Candidate
    way: Route
    """To where the hand stands off from the part."""
    goal: Pose | None


def approaches(now: Pose, goal: Pose | None) -> list[Array]:
    """In the part's frame. A part that must be tilted is gripped at half the angle, if it can."""
    down = -now.rotation[2]
    if goal is None or tilt_rad(now, goal) < LEVEL_RAD:
        return [down]
    if tilt_rad(now, goal) > MOST_TILT_RAD:
        return []
    return [unit(down - goal.rotation[2]), down]


def leaning_approaches(shape: Shape, now: Pose) -> list[Array]:
    """For a part in a heap: square to a face that it nearly lies on, down, and from four sides."""
    down, downs = -now.rotation[2], resting_normals(shape)
    square = downs[(downs @ down).argmax()]
    sides = np.array([now.rotation[0], now.rotation[1], -now.rotation[0], -now.rotation[1]])
    ways = [square] * int(square @ down > math.cos(_MOST_LEAN_RAD))
    ways += [down, *(unit(down + math.tan(_LEAN_RAD) * side) for side in sides)]
    return [way for at, way in enumerate(ways) if all(way @ e < 0.99 for e in ways[:at])]


def choose(
    context: Context, name: str, now: Pose, target: Target | None, *, picky: bool = False
) -> Wait[Choice]:
    """If `picky`, another part would do as well, so it tries less and takes only a steady grasp."""
    hand, entity = hand_of(context.profile), context.entities[name]
    part = PartModel(entity.shape, *context.job.load_of(entity))
    goals = [*target.poses_now(context, now)[:MOST_GOALS]] if target else [None]
    squeeze, handicap = Squeeze(context.profile, entity, part), partial(_handicap, context, name)
    site = site_of(context, name)
    refusals: list[Fault] = []
    why = "it would have to be turned over"
    for spare_m, goal in product(dict.fromkeys([target.SPARE_M if target else 0.0, 0.0]), goals):
        deepest = [goal.shifted(-spare_m * goal.rotation[:, 2])] if goal else []
        around, ways = site.surroundings([now, *deepest]), approaches(now, goal)
        if ways and heap_under(context, name, now):
            ways = ways[:-1] + leaning_approaches(entity.shape, now)
        for approach in ways[: 2 if picky else None]:
            # Wherever it goes, it is to land before the fingertips do.
            behind = [[*-approach, (part.points_m @ approach).max()]] * bool(
                entity.heap and not goal
            )
            floors = np.vstack([around.floors, *behind])
            search = GraspSearch(hand, part, approach, replace(around, floors=floors))
            for best in squeeze.best_of(search, _downs(now, goal), handicap, picky=picky):
                if best is None:
                    yield
                    continue
                for grasp in _both_ways(context, entity.shape, best, now, goal):
                    way, rest = _route(context, name, grasp, now, goal)
                    refusal = yield from context.rehearse([*way, *rest], grasp.opening_m)
                    if not refusal:
                        return Choice(grasp, way, goal)
                    refusals.append(refusal)
            why = "it would shift between the pads" if search.ranked else search.flaw
    if refusals:
        message = (
            f"the twin refuses every grasp of the {name}, the best since {refusals[0].message}"
        )
        raise FaultError(refusals[0].code, message)
    suits = " and suits its place" if target else ""
    raise FaultError(FaultCode.UNREACHABLE, f"no grasp fits the {name} as it lies{suits}: {why}")


def stand_off(context: Context, name: str, part: Pose, tool: Pose) -> Pose:
    """Back along the tool's z, until the fingertips are clear of the part."""
    points_m = (tool.inverse() @ part).apply(samples_of(context.entities[name].shape).points_m)
    return tool.shifted(tool.rotation[:, 2] * (min(points_m[:, 2].min(), 0) - _STAND_OFF_M))


def carrying(context: Context, name: str, tool_from_part: Pose, start: Pose, end: Pose) -> Route:
    """Up, and across to over `end`."""
    points_m = tool_from_part.apply(samples_of(context.entities[name].shape).points_m)
    hangs_m = max(-(points_m @ each.rotation[2]).min() for each in (start, end))
    reach_m = float(np.linalg.norm(points_m[:, :2], axis=1).max())
    if tilt_rad(start, end) > LEVEL_RAD:
        hangs_m = float(np.linalg.norm(points_m, axis=1).max())
    ends_m = np.array([start.position_m, end.position_m])
    low_m, high_m = (
        ends_m.min(axis=0) - reach_m - _BESIDE_M,
        ends_m.max(axis=0) + reach_m + _BESIDE_M,
    )
    top_m = site_of(context, name).top_m(low_m, high_m)
    clear_m = top_m + max(hangs_m, 0.0) + _OVER_M + _DROOP_RAD * reach_m
    clear_m = max(clear_m, start.position_m[2], end.position_m[2])
    return [at_height(start, clear_m), Around.to(at_height(end, clear_m))]


def _downs(now: Pose, goal: Pose | None) -> list[Array]:
    tilted = [goal] if goal and tilt_rad(now, goal) > LEVEL_RAD else []
    return [-each.rotation[2] for each in (now, *tilted)]


def _handicap(context: Context, name: str, grasp: Candidate) -> float:
    """For each time that a grasp like it has been tried."""
    at = grasp.part_from_tool
    tried = [each.part_from_tool for of, each in beliefs(context).tried if of == name]
    alike = (
        math.dist(at.position_m, each.position_m) < _ALIKE_M
        and abs(at.rotation[:, 0] @ each.rotation[:, 0]) > 0.98
        for each in tried
    )
    return _RETRY_COST * sum(map(bool, alike))


def _both_ways(
    context: Context, shape: Shape, grasp: Candidate, now: Pose, goal: Pose | None
) -> Iterator[Candidate]:
    """With the hand either way round, first the way that winds the wrist less.

    A part that is round about the hand's own axis needs no turn of the wrist at all.
    """

    def winding_rad(grasp: Candidate) -> float:
        poses = [context.twin.cell_from_tool, now @ grasp.part_from_tool]
        poses += [goal @ grasp.part_from_tool] if goal else []
        turns_rad = np.diff([heading_rad(each.rotation[:, 0]) for each in poses])
        return float(np.abs(np.cumsum([*map(wrap_rad, turns_rad)])).max())

    at, axis = grasp.part_from_tool, shape.exact.axis
    if axis and abs(axis.rotation[:, 2] @ at.rotation[:, 2]) > math.cos(_COAXIAL_RAD):
        unturned = context.twin.cell_from_tool @ at.inverse()
        spun = Symmetry(axis=axis).nearest(now, unturned)
        yield replace(grasp, part_from_tool=now.inverse() @ spun @ at)
    yield from sorted([grasp, replace(grasp, part_from_tool=at @ HALF_TURN)], key=winding_rad)


def _route(
    context: Context, name: str, grasp: Candidate, now: Pose, goal: Pose | None
) -> tuple[Route, Route]:
    """To where the hand stands off; and from there to the part, and on to over its goal."""
    tool, start = now @ grasp.part_from_tool, context.twin.cell_from_tool
    off, safe_m = stand_off(context, name, now, tool), safe_height_m(context)
    up = [at_height(start, safe_m)] if start.position_m[2] < safe_m else []
    held = grasp.part_from_tool.inverse()
    over = carrying(context, name, held, tool, goal @ grasp.part_from_tool)[1:] if goal else []
    return [*up, Around.to(off)], [tool, off, *over]
