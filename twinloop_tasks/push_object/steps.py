"""Steps that push one cube against another, so that the second stops at a target.

What plans a push loads MuJoCo, so it is imported only once a push is to be planned.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from hardware_profiles.schema.values import Number
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Force
from skill_executor.steps.travel import (
    at_height,
    creep,
    first_feasible,
    follow,
    go_home,
    safe_height_m,
    travel,
)
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_tasks.common.items.geometry import doubt_m, top_m
from twinloop_tasks.common.items.item import Item, sync_items
from twinloop_tasks.common.items.looking import ABOVE_M, on_table_m, stand_back
from twinloop_tasks.common.needs import CameraStep
from twinloop_tasks.push_object.cubes import (
    Cubes,
    Trail,
    apart_m,
    glimpse_struck,
    hidden_cubes,
    in_the_way,
    out_of_scope,
    sight_cubes,
)
from twinloop_tasks.push_object.planning.problem import (
    Plan,
    PlanningError,
    Push,
    PushPlanner,
    PushProblem,
)
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation
from twinloop_types.motion import LEAST_SPEED, Grip, MoveTool, PushAgainst

_PACES = (0.012, 22.0), (0.006, 28.0), (0.004, 34.0)
"""A speed, and the load on the wrist at which it is given up."""
_EASE_M = 0.001
_CLIMB_EDGES, _MOST_CLIMB = 0.1, 0.12
"""Where pad and table both grip well, a pad that dips wedges the cube under it. So a stroke is
slow, and rises by this share of the cube's edge, at no more than this slope."""
_PLANNED_M_S = 0.03
"""Cubes hardly coast at either speed, and a faster stroke is sooner simulated."""
_DESCENT_SPEED = 0.6
_PLANNING_S = 60.0
_MOST_MISS_M = 0.015
_MOVED_M = 0.005
_GAP_SLACK_M = 0.003
_BACK_OFF_M = 0.006
_UNCOVER_M = 0.035
_UNSEEN_EDGES = 0.62
"""The struck cube is pushed no further than this unseen, so that its trail holds."""
_TOUCHING_EDGES, _TOUCHING_M = 0.6, 0.002
"""Of both edges together, and for the camera: cubes that are turned meet before they abut."""
_HALF_TURN = Pose(np.zeros(3), yaw_rotation(math.pi))


@dataclass(frozen=True, eq=False)
class _Setup:
    """A problem, and how the hand is held for it."""

    problem: PushProblem
    gap_m: float
    pusher_from_tool: Pose

    def start(self, push: Push) -> Pose:
        return self.problem.start(push) @ self.pusher_from_tool

    def end(self, push: Push) -> Pose:
        up_m = min(_CLIMB_EDGES * self.problem.first.size_m[2], _MOST_CLIMB * push.stroke_m)
        return self.start(push).shifted(yaw_rotation(push.heading_rad) @ [push.stroke_m, 0, up_m])


def _clear_height_m(context: Context, cubes: Cubes) -> float:
    tops_m = map(top_m, (cubes.first, cubes.struck, *cubes.others))
    return max(safe_height_m(context), max(tops_m) + 1.2 * ABOVE_M)


def _speed(context: Context, speed_m_s: float) -> float:
    return float(np.clip(speed_m_s / context.profile.control.tool_speed_m_s, LEAST_SPEED, 1.0))


def _look_from_beside(
    context: Context, cubes: Cubes, above: Pose, target_m: Array, *, struck_alone: bool = False
) -> Wait[Cubes]:
    """With the hand near, and turned like `above`, but further from the camera than both cubes."""
    camera_m = context.profile.camera.optical_pose.pose.position_m
    places_m = (cube.pose.position_m for cube in (cubes.first, cubes.struck))
    far_m = max(places_m, key=lambda place_m: math.dist(place_m, camera_m))
    yield from stand_back(context, at_height(Pose(far_m, above.rotation), above.position_m[2]))
    return (yield from sight_cubes(context, target_m, struck_alone=struck_alone))


def _set_fingers(context: Context, wanted_m: float) -> Wait[None]:
    if not abs(context.twin.gap_m - wanted_m) < _GAP_SLACK_M / 2:
        yield from context.do(Grip(wanted_m))
    if not abs((gap_m := context.twin.gap_m) - wanted_m) < _GAP_SLACK_M:
        message = f"the fingers stopped {gap_m * 1e3:.0f} mm apart, and not {wanted_m * 1e3:.0f} mm"
        raise FaultError(FaultCode.GRIPPER_STUCK, message)


def _stroke(
    context: Context, end: Pose, ahead: Array, stop_m: Array, due: Callable[[], bool] = bool
) -> Wait[None]:
    """To the end, or until something else is `due`.

    Each time that the cube begins to wedge, the fingers ease off and go on more slowly.
    """
    for speed_m_s, most_n in _PACES:
        move = PushAgainst(
            end, _speed(context, speed_m_s), pushed=ITEM, against=STRUCK, stop_m=stop_m
        )
        if not (yield from creep(context, move, partial(_halts, context, most_n, due))) or due():
            return
        yield from context.do(MoveTool(context.twin.cell_from_tool.shifted(-_EASE_M * ahead)))
    message = f"the cubes resist the slowest push with over {most_n:g} N"
    raise FaultError(FaultCode.SNAGGED, message)


def _halts(context: Context, most_n: float, due: Callable[[], bool]) -> bool:
    return context.contact.wrist_load_n > most_n or due()


class _Watch:
    """Keeps the struck cube's trail in a stroke, and knows when the hand must let it be seen."""

    def __init__(self, context: Context) -> None:
        self._context, self._trail = context, context.memory["trail"]
        self._first: Item = context.memory["cubes"].first
        self._given_up = False
        self.glimpses = self._glimpses()

    def _glimpses(self) -> Wait[None]:
        while True:
            before, first = self._trail.cube, self._context.memory["cubes"].first
            yield from glimpse_struck(self._context, self._trail)
            if self._trail.cube is not before:
                self._first = first

    def due(self) -> bool:
        """The struck cube goes no further than the first, nor than the first has overrun it."""
        first, struck = self._context.memory["cubes"].first, self._trail.cube
        touching_m = _TOUCHING_EDGES * (first.size_m[2] + struck.size_m[2]) + _TOUCHING_M
        unseen_m = min(apart_m(first, self._first), touching_m - apart_m(first, struck))
        lost = self._given_up or self._trail.doubt
        return not lost and bool(unseen_m > _UNSEEN_EDGES * struck.size_m[2])

    def look(self, target_m: Array) -> Wait[None]:
        """The fingers leave the cube, and come back to just behind it."""
        context, cubes = self._context, self._context.memory["cubes"]
        back_m = context.memory["push_back_m"]
        behind = context.twin.cell_from_tool.shifted(back_m)
        above = at_height(behind, _clear_height_m(context, cubes))
        yield from _withdraw(context)
        ahead_m = (cubes.first.size_m[2] + cubes.struck.size_m[2]) / 2 * unit(-back_m)
        pushed = replace(cubes.struck, pose=cubes.first.pose.shifted(ahead_m))
        try:
            yield from _look_from_beside(
                context, replace(cubes, struck=pushed), above, target_m, struck_alone=True
            )
        except FaultError as error:
            if error.fault.code is not FaultCode.OBJECT_NOT_SEEN:
                raise
            self._given_up = True  # The first hides it. The push goes on, and may not be verified.
        self._first = cubes.first
        yield from travel(context, above)
        yield from context.do(MoveTool(behind, _DESCENT_SPEED))
        context.memory["push_back_m"] = back_m


def _withdraw(context: Context) -> Wait[None]:
    """Backwards first, or the fingers would lift the edge that they press on."""
    if (back_m := context.memory.get("push_back_m")) is not None:
        yield from context.do(MoveTool(context.twin.cell_from_tool.shifted(back_m)))
        del context.memory["push_back_m"]
    if cubes := context.memory.get("cubes"):
        tool, clear_m = context.twin.cell_from_tool, _clear_height_m(context, cubes)
        yield from follow(context, [at_height(tool, max(clear_m, tool.position_m[2]))])


class LeaveCubes(CameraStep):
    """Draw the fingers back from a cube that they were pushing, and lift them clear."""

    def run(self, context: Context) -> Wait[None]:
        yield from _withdraw(context)


class _Pushing(CameraStep):
    FEELS: ClassVar[tuple[Force, ...]] = ("wrist_load_n",)

    x_m: Number
    y_m: Number

    def _find(self, context: Context) -> Wait[Cubes]:
        target_m = on_table_m(context, self.x_m, self.y_m)
        cubes = yield from sight_cubes(context, target_m)
        if doubt := context.memory.setdefault("trail", Trail(cubes.struck)).doubt:
            raise FaultError(FaultCode.NOT_VERIFIED, doubt)
        if why := out_of_scope(cubes, target_m, begun="cubes" in context.memory):
            raise FaultError(FaultCode.PRECONDITION_UNMET, why)
        context.memory["cubes"] = cubes
        yield from context.do(sync_items(cubes.first, cubes.struck))
        return cubes

    def _setups(self, context: Context, cubes: Cubes, heading: float) -> Wait[list[_Setup]]:
        """For a stroke along this heading, the best first."""
        from twinloop_tasks.push_object.planning.beliefs import (
            LEANS_RAD,
            Hand,
            believed_problem,
            leans_rad,
        )

        profile, target_m = context.profile, on_table_m(context, self.x_m, self.y_m)
        leans = leans_rad(profile, cubes.first, heading)
        hand, speed, setups = Hand(profile), _speed(context, _PLANNED_M_S), []
        for lean_rad in LEANS_RAD if context.memory.get("push_refused") else leans:
            stance = hand.stance(cubes.first, lean_rad)
            problem = believed_problem(profile, cubes.first, cubes.struck, target_m, stance, speed)
            setups.append(_Setup(problem, stance.gap_m, stance.pusher_from_tool))
        yield  # That may have taken long, and what follows needs the time.
        return setups

    def _aim_rad(self, context: Context, cubes: Cubes) -> float:
        return heading_rad(on_table_m(context, self.x_m, self.y_m) - cubes.struck.pose.position_m)

    def _choose(self, context: Context, setups: list[_Setup], push: Push) -> Wait[_Setup]:
        """The first, either way round, with which the arm reaches both ends of the stroke."""
        cubes, tool = context.memory["cubes"], context.twin.cell_from_tool
        clear_m, either = _clear_height_m(context, cubes), list[_Setup]()
        for setup in setups:
            both = setup, replace(setup, pusher_from_tool=setup.pusher_from_tool @ _HALF_TURN)
            either += sorted(
                both, key=lambda each: -np.vdot(each.start(push).rotation, tool.rotation)
            )
        yield from _set_fingers(context, setups[0].gap_m)
        routes = [
            [above, each.start(push), above, at_height(each.end(push), clear_m)]
            for each in either
            for above in [at_height(each.start(push), clear_m)]
        ]
        route = yield from first_feasible(context, routes)
        return next(setup for setup, each in zip(either, routes, strict=True) if each is route)

    def _look_again(self, context: Context, setup: _Setup, push: Push) -> Wait[None]:
        cubes, target_m = context.memory["cubes"], on_table_m(context, self.x_m, self.y_m)
        above = at_height(setup.start(push), _clear_height_m(context, cubes))
        seen = yield from _look_from_beside(context, cubes, above, target_m)
        moved_m = max(apart_m(seen.first, cubes.first), apart_m(seen.struck, cubes.struck))
        if moved_m > _MOVED_M:
            message = f"a cube has moved by {moved_m * 1e3:.0f} mm since the push was planned"
            raise FaultError(FaultCode.OBJECT_MOVED, message)

    def _push(self, context: Context, setup: _Setup, push: Push, stop_m: Array) -> Wait[None]:
        """It ends at home, which leaves the camera a view of the outcome."""
        cubes = context.memory["cubes"]
        yield from travel(context, at_height(setup.start(push), _clear_height_m(context, cubes)))
        yield from context.do(MoveTool(setup.start(push), _DESCENT_SPEED))
        start, edge_m = setup.start(push), float(cubes.first.size_m[0])
        ahead = yaw_rotation(push.heading_rad)[:, 0]
        context.memory["push_back_m"] = -_BACK_OFF_M * ahead
        end, watch = setup.end(push), _Watch(context)
        while True:
            for _ in _stroke(context, end, ahead, stop_m, watch.due):
                come_m = (context.twin.cell_from_tool.position_m - start.position_m) @ ahead
                shift_m = max(float(come_m) + edge_m / 2 - setup.problem.standoff_m, 0.0) * ahead
                first = replace(cubes.first, pose=cubes.first.pose.shifted(shift_m))
                context.memory["cubes"] = replace(cubes, first=first)
                next(watch.glimpses)
                yield
            left_m = (end.position_m - context.twin.cell_from_tool.position_m) @ ahead
            if not watch.due() or left_m < _EASE_M:
                break
            yield from watch.look(on_table_m(context, self.x_m, self.y_m))
        yield from _withdraw(context)
        yield from go_home(context)

    def _nudge(self, context: Context, cubes: Cubes, nudge: Push, *, look: bool) -> Wait[bool]:
        """Of the first cube alone. False if something is in the way, or the twin refuses it."""
        way_m = yaw_rotation(nudge.heading_rad) @ [nudge.stroke_m, 0, 0]
        if in_the_way(cubes, cubes.first.pose.position_m + way_m):
            return False
        setups = yield from self._setups(context, cubes, nudge.heading_rad)
        try:
            setup = yield from self._choose(context, setups, nudge)
            if look:
                yield from self._look_again(context, setup, nudge)
            yield from self._push(context, setup, nudge, cubes.struck.pose.position_m[:2])
        except FaultError as error:
            if error.fault.code not in {*FORESEEN, FaultCode.WOULD_MISS}:
                raise
            yield from _withdraw(context)
            yield from go_home(context)
            return False
        return True


class UncoverCube(_Pushing):
    """If a push has left the struck cube hidden behind the first, slide the first aside."""

    def run(self, context: Context) -> Wait[None]:
        yield from go_home(context)
        target_m = on_table_m(context, self.x_m, self.y_m)
        if not (cubes := (yield from hidden_cubes(context, target_m))):
            return
        context.memory["cubes"], first = cubes, cubes.first
        yield from context.do(sync_items(first, cubes.struck))
        ahead_rad = heading_rad(cubes.struck.pose.rotation[:, 0])
        (setup, *_) = yield from self._setups(context, cubes, ahead_rad)
        camera_m = context.profile.camera.optical_pose.pose.position_m
        sight = unit((cubes.struck.pose.position_m - camera_m) * [1, 1, 0])
        # The line of sight to the struck cube's middle passes the first's on this side.
        off_m = cubes.struck.pose.position_m - first.pose.position_m
        side = -math.copysign(math.pi / 2, np.cross(sight, off_m)[2])
        stroke_m = setup.problem.standoff_m - float(first.size_m[0]) / 2 + _UNCOVER_M
        for way_rad in side, -side:
            nudge = Push(ahead_rad + way_rad, 0.0, stroke_m)
            if (yield from self._nudge(context, cubes, nudge, look=False)):
                return


class LineUpCubes(_Pushing):
    """Find both cubes. If the struck one would roll off the first, nudge the first into line."""

    def run(self, context: Context) -> Wait[None]:
        cubes = yield from self._find(context)
        setups = yield from self._setups(context, cubes, self._aim_rad(context, cubes))
        if not (nudge := setups[0].problem.nudge):
            return
        # The hand passes the struck cube, so the twin's is as large as the camera's error allows.
        struck = cubes.struck
        more_m = doubt_m(context)
        wider = replace(struck, size_m=struck.size_m + np.array([2 * more_m, 2 * more_m, 0]))
        yield from context.do(sync_items(cubes.first, wider))
        yield from self._nudge(context, cubes, nudge, look=True)  # The push may do without.


class PushCubes(_Pushing):
    """Find both cubes, plan one stroke, have the twin rehearse it, and make it."""

    def planner(self, context: Context) -> PushPlanner:
        from twinloop_tasks.push_object.planning import evolution

        return evolution.plan

    def run(self, context: Context) -> Wait[None]:
        cubes = yield from self._find(context)
        setups = yield from self._setups(context, cubes, self._aim_rad(context, cubes))
        try:
            yield from self._attempt(context, setups)
        except FaultError as error:
            if error.fault.code is FaultCode.WOULD_MISS:  # The next attempt leans less.
                context.memory["push_refused"] = True
            raise

    def _attempt(self, context: Context, setups: list[_Setup]) -> Wait[None]:
        setup = yield from self._choose(context, setups, setups[0].problem.first_guess)
        plan = yield from self._plan(context, setup.problem)
        if not plan.miss_m <= _MOST_MISS_M:
            message = (
                f"the best push that was found misses the target by {plan.miss_m * 1e3:.0f} mm"
            )
            raise FaultError(FaultCode.WOULD_MISS, message)
        yield from self._look_again(context, setup, plan.push)
        yield from self._push(context, setup, plan.push, plan.stop_m)

    def _plan(self, context: Context, problem: PushProblem) -> Wait[Plan]:
        deadline_s = context.now_s + _PLANNING_S
        try:
            work = self.planner(context)(problem)
            while context.now_s < deadline_s:
                next(work)
                yield
        except StopIteration as stop:
            return stop.value
        except PlanningError as error:
            message = f"no push can be planned: {error}"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message) from error
        raise FaultError(FaultCode.TIMED_OUT, f"waited {_PLANNING_S:g} s for the plan of a push")
