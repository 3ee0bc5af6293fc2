"""Steps that push one cube against another, so that the second stops at a target.

What plans a push loads MuJoCo, so it is imported only once a push is to be planned.
"""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from hardware_profiles.schema.values import Number
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Force
from skill_executor.steps.surroundings import look_around
from skill_executor.steps.travel import go_home
from twinloop_tasks.common.items.geometry import doubt_m
from twinloop_tasks.common.items.item import sync_items
from twinloop_tasks.common.items.looking import on_table_m
from twinloop_tasks.common.needs import CameraStep
from twinloop_tasks.push_object.cubes import (
    Cubes,
    Trail,
    apart_m,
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
from twinloop_tasks.push_object.setups import Setup, look_from_beside, setups_for, take_up
from twinloop_tasks.push_object.stroke import Stroke, withdraw
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array, heading_rad, unit

_PLANNING_S = 60.0
_MOST_MISS_M = 0.015
_MOVED_M = 0.005
_UNCOVER_M = 0.035


class LeaveCubes(CameraStep):
    """Draw the fingers back from a cube that they were pushing, and lift them clear."""

    def run(self, context: Context) -> Wait[None]:
        yield from withdraw(context)


class _Pushing(CameraStep):
    FEELS: ClassVar[tuple[Force, ...]] = ("wrist_load_n",)

    x_m: Number
    y_m: Number

    def _target_m(self, context: Context) -> Array:
        return on_table_m(context, self.x_m, self.y_m)

    def _find(self, context: Context) -> Wait[Cubes]:
        cubes = yield from sight_cubes(context, target_m := self._target_m(context))
        if doubt := context.memory.setdefault("trail", Trail(cubes.struck)).doubt:
            raise FaultError(FaultCode.NOT_VERIFIED, doubt)
        if why := out_of_scope(cubes, target_m, begun="cubes" in context.memory):
            raise FaultError(FaultCode.PRECONDITION_UNMET, why)
        context.memory["cubes"] = cubes
        yield from context.do(sync_items(cubes.first, cubes.struck))
        yield from look_around(context, (cubes.first, cubes.struck))
        if made := context.memory.pop("push_made", None):
            from twinloop_tasks.push_object.planning.hindsight import cube_friction

            problem, push = made
            seen_m = cubes.struck.pose.position_m
            context.memory["cube_friction"] = yield from cube_friction(problem, push, seen_m)
        return cubes

    def _look_again(self, context: Context, setup: Setup, push: Push) -> Wait[None]:
        cubes = context.memory["cubes"]
        seen = yield from look_from_beside(
            context, cubes, setup.start(push), self._target_m(context)
        )
        moved_m = max(apart_m(seen.first, cubes.first), apart_m(seen.struck, cubes.struck))
        if moved_m > _MOVED_M:
            message = f"a cube has moved by {moved_m * 1e3:.0f} mm since the push was planned"
            raise FaultError(FaultCode.OBJECT_MOVED, message)

    def _nudge(
        self, context: Context, setups: list[Setup], nudge: Push, *, look: bool
    ) -> Wait[bool]:
        """Of the first cube alone. False if something is in the way, or the twin refuses it."""
        cubes = context.memory["cubes"]
        if in_the_way(cubes, cubes.first.pose.position_m + nudge.stroke_m * nudge.ahead):
            return False
        try:
            setup = yield from take_up(context, setups, nudge)
            if look:
                yield from self._look_again(context, setup, nudge)
            yield from Stroke(context, setup, nudge, cubes.struck.pose.position_m[:2]).make()
        except FaultError as error:
            if error.fault.code not in {*FORESEEN, FaultCode.WOULD_MISS}:
                raise
            yield from withdraw(context)
            yield from go_home(context)
            return False
        return True


class UncoverCube(_Pushing):
    """If a push has left the struck cube hidden behind the first, slide the first aside."""

    def run(self, context: Context) -> Wait[None]:
        yield from go_home(context)
        if not (cubes := (yield from hidden_cubes(context, self._target_m(context)))):
            return
        context.memory["cubes"], first = cubes, cubes.first
        yield from context.do(sync_items(first, cubes.struck))
        ahead_rad = heading_rad(cubes.struck.pose.rotation[:, 0])
        setups = yield from setups_for(context, cubes, self._target_m(context))
        camera_m = context.profile.camera.optical_pose.pose.position_m
        sight = unit((cubes.struck.pose.position_m - camera_m) * [1, 1, 0])
        # The line of sight to the struck cube's middle passes the first's on this side.
        off_m = cubes.struck.pose.position_m - first.pose.position_m
        side = -math.copysign(math.pi / 2, np.cross(sight, off_m)[2])
        stroke_m = setups[0].problem.standoff_m - float(first.size_m[0]) / 2 + _UNCOVER_M
        for way_rad in side, -side:
            nudge = Push(ahead_rad + way_rad, 0.0, stroke_m)
            if (yield from self._nudge(context, setups, nudge, look=False)):
                return


class LineUpCubes(_Pushing):
    """Find both cubes. If the struck one would roll off the first, nudge the first into line."""

    def run(self, context: Context) -> Wait[None]:
        cubes = yield from self._find(context)
        setups = yield from setups_for(context, cubes, self._target_m(context))
        if not (nudge := setups[0].problem.nudge(fussy=context.memory.pop("push_refused", False))):
            return
        # The hand passes the struck cube, so the twin's is as large as the camera's error allows.
        more_m = 2 * doubt_m(context) * np.array([1, 1, 0])
        wider = replace(cubes.struck, size_m=cubes.struck.size_m + more_m)
        yield from context.do(sync_items(cubes.first, wider))
        yield from self._nudge(context, setups, nudge, look=True)  # The push may do without.


class PushCubes(_Pushing):
    """Find both cubes, plan one stroke, have the twin rehearse it, and make it."""

    def planner(self, context: Context) -> PushPlanner:
        from twinloop_tasks.push_object.planning import evolution

        return evolution.plan

    def run(self, context: Context) -> Wait[None]:
        cubes = yield from self._find(context)
        setups = yield from setups_for(context, cubes, self._target_m(context))
        try:
            yield from self._attempt(context, setups)
        except FaultError as error:
            if error.fault.code is FaultCode.WOULD_MISS:  # The next attempt lines them up better.
                context.memory["push_refused"] = True
            raise

    def _attempt(self, context: Context, setups: list[Setup]) -> Wait[None]:
        setup = yield from take_up(context, setups, setups[0].problem.first_guess)
        plan = yield from self._plan(context, setup.problem)
        if not plan.miss_m <= _MOST_MISS_M:
            message = (
                f"the best push that was found misses the target by {plan.miss_m * 1e3:.0f} mm"
            )
            raise FaultError(FaultCode.WOULD_MISS, message)
        yield from self._look_again(context, setup, plan.push)
        yield from Stroke(context, setup, plan.push, plan.stop_m).make()
        context.memory["push_made"] = setup.problem, plan.push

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
