"""The steps `find`, `pick` and `place`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from hardware_profiles.schema.entities import EntityName
from skill_executor.context import Context, Wait
from skill_executor.grasping.part import samples_of
from skill_executor.job import Job
from skill_executor.parts import touch
from skill_executor.parts.beliefs import (
    SIGMAS,
    Hold,
    adopt,
    at_rest,
    beliefs,
    heap_under,
    held,
    look,
)
from skill_executor.parts.choosing import MOST_GOALS, Choice, carrying, choose, stand_off
from skill_executor.parts.heaps import box_around, choose_among, standing, survey
from skill_executor.parts.placing import put_down
from skill_executor.parts.spots import put_into
from skill_executor.parts.target import Target
from skill_executor.steps.base import Force, Step
from skill_executor.steps.feeling import come_down, descend, sight_table
from skill_executor.steps.surroundings import in_words, look_around, undeclared_near
from skill_executor.steps.travel import Route, follow, go_home
from twinloop_types.entities import Sighting
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import GRAVITY_M_S2, Pose, turn_rad
from twinloop_types.motion import Belief, SyncEntities

_AT_ONCE = 4
"""Entities to a look, so that perception answers in time."""
_MOVED_M = 0.004
_DOUBT_M = (0.002, 0.005)
_SNAG_N = 5.0
_DESCENT_SPEED = 0.6


def next_place(job: Job, step: Step, name: str) -> "Place | None":
    """If it has one pose for the part. With no name, if it has one for whatever is held."""
    place = _next_place(job, step, name)
    return place.model_copy(update={"entity": name}) if place and not place.into else None


def _next_place(job: Job, step: Step, name: str) -> "Place | None":
    places = (each for each in job.steps_after(step) if isinstance(each, Place))
    return next((each for each in places if each.entity in (name, "")), None)


def _find(context: Context, name: str, target: Target | None) -> Wait[None]:
    """With what it is to go into, so that the camera's error is the same for both."""
    holders = [target.holder] if target and target.holder else []
    holders += [heap] if (heap := context.entities[name].heap) else []
    untold = [each for each in holders if not context.entities[each].pose]
    yield from adopt(context, (yield from look(context, [name, *untold], holders)))


def _check_room(context: Context, name: str, goals: Sequence[Pose]) -> None:
    """Before the part is picked up. On something undeclared it would not stand."""
    points_m = samples_of(context.entities[name].shape).points_m[::20]
    under = [
        next(
            filter(
                None, (undeclared_near(context, each_m, 0.0) for each_m in goal.apply(points_m))
            ),
            None,
        )
        for goal in goals[:MOST_GOALS]
    ]
    if under and all(under) and under[0]:
        message = f"{in_words(under[0])}, is where the {name} is to go; clear it away"
        raise FaultError(FaultCode.WOULD_COLLIDE, message)


class Find(Step):
    """Find an entity by its shape, and stand the twin's where it is."""

    FEELS: ClassVar[tuple[Force, ...]] = ()
    NEEDS: ClassVar[tuple[str, ...]] = ("camera",)
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    entity: EntityName
    from_home: bool = True
    """Go home first, where the arm hides nothing."""

    def run(self, context: Context) -> Wait[None]:
        if self.from_home:
            yield from touch.leave_if_empty(context)
            yield from go_home(context)
        yield from _find(context, self.entity, next_place(context.job, self, self.entity))


class Pick(Step):
    """Grip a loose part in a way that suits the next `place` of it, and lift it."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera")
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity", "out_of")
    entity: EntityName = ""
    out_of: EntityName = ""
    """In place of `entity`: whichever of the parts in this container is easiest to take."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.entity) == bool(self.out_of):
            raise ValueError("give either `entity` or out_of")
        return self

    def run(self, context: Context) -> Wait[None]:
        if self.entity and context.entities[self.entity].fixed:
            message = f"the {self.entity} is fixed, and cannot be picked"
            raise FaultError(FaultCode.BAD_GOAL, message)
        yield from touch.leave_if_empty(context)
        if context.contact.purchase in (Purchase.HELD, Purchase.SLIPPING):
            message = "the fingers hold something already; `place` or `release` must come first"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message)
        target = next_place(context.job, self, self.entity)
        if container := self.out_of or context.entities[self.entity].heap:
            name, choice = yield from self._choose_in(context, container, target)
        else:
            name, choice = self.entity, (yield from self._choose(context, target))
        yield from self._take(context, name, choice)

    def _choose(self, context: Context, target: Target | None) -> Wait[Choice]:
        name, known = self.entity, beliefs(context)
        if name not in known.fresh:
            yield from go_home(context)
            yield from _find(context, name, target)
        yield from self._look_around(context)
        if target:
            _check_room(context, name, target.poses_now(context, known.poses[name]))
        return (yield from choose(context, name, known.poses[name], target))

    def _choose_in(
        self, context: Context, container: str, target: Target | None
    ) -> Wait[tuple[str, Choice]]:
        place = _next_place(context.job, self, self.entity)
        holders = [holder] if place and (holder := place.into or place.holder) else []
        beliefs(context).delivered.discard(self.entity)
        yield from go_home(context)
        names = yield from survey(context, container, holders)
        if self.entity and self.entity not in names:
            yield from _find(context, self.entity, target)
        if context.retries or not beliefs(context).delivered:
            yield from self._look_around(context)
        return (yield from choose_among(context, [self.entity] if self.entity else names, target))

    def _take(self, context: Context, name: str, choice: Choice) -> Wait[None]:
        known = beliefs(context)
        yield from follow(context, choice.way, gap_m=choice.grasp.opening_m)
        # In a heap, a second look from under the hand would show less than the first did.
        heaped = heap_under(context, name, known.poses[name])
        seen = (
            known.fresh.pop(name)
            if heaped
            else (yield from self._look_again(context, name, choice.way))
        )
        grasp, tool = choice.grasp, seen.pose @ choice.grasp.part_from_tool
        known.hold = Hold(name, grasp, grasp.part_from_tool.inverse(), seen.pose, choice.goal)
        known.tried.append((name, grasp))
        known.seated.pop(name, None)
        yield from follow(context, [stand_off(context, name, seen.pose, tool)], onward=True)
        late = None
        if heaped:  # The table is not there to be felt.
            yield from sight_table(context)
            yield from descend(context, tool, 0.4)
            late = Belief(name, seen.pose)
        else:
            tool = yield from come_down(context, tool, grasp.width_m, _DESCENT_SPEED)
        doubt_m = float(np.clip(SIGMAS * seen.sigma_m, *_DOUBT_M))
        yield from touch.close_on(context, name, tool, grasp.width_m, doubt_m, late)
        # The pads have brought the part to their middle, wherever the arm has stopped.
        closed = context.twin.cell_from_tool
        aside_m = tool.rotation[:, 0] * (
            tool.rotation[:, 0] @ (closed.position_m - tool.position_m)
        )
        known.hold = replace(
            known.hold, tool_from_part=closed.inverse() @ seen.pose.shifted(aside_m)
        )
        weight_n = GRAVITY_M_S2 * context.job.load_of(context.entities[name])[0]
        context.may_slip, context.max_pull_n = True, 3 * weight_n + _SNAG_N
        up = carrying(context, name, known.hold.tool_from_part, closed, closed)[0]
        onward = any(isinstance(e, Step) and e.FLOWS for e in context.job.steps_after(self)[:1])
        yield from touch.carry(context, name, [up], 0.5, onward=onward)

    def _look_around(self, context: Context) -> Wait[None]:
        """The twin can keep the arm clear only of what it knows."""
        known = beliefs(context)
        unknown = [
            name
            for name, each in context.entities.items()
            if each.shape.surface and not (each.pose or each.heap)
            if not (name in known.poses or name in known.sought)
        ]
        known.sought.update(unknown)
        for start in range(0, len(unknown), _AT_ONCE):
            yield from adopt(context, (yield from look(context, (), unknown[start:][:_AT_ONCE])))
        heaps = {each.heap for each in context.entities.values() if each.heap}
        containers = [standing(context, each) for each in sorted(heaps)]
        yield from look_around(context, [box_around(each) for each in containers if each.pose])

    def _look_again(self, context: Context, name: str, way: Route) -> Wait[Sighting]:
        """From just over it. If the hand hides it there, from home."""
        shape = context.entities[name].shape
        first = beliefs(context).fresh.pop(name)
        if not (seen := (yield from look(context, (), [name])).get(name)):
            yield from go_home(context)
            seen = (yield from look(context, [name]))[name]
            yield from follow(context, way)
        seen = at_rest(context, replace(seen, pose=shape.symmetry.nearest(seen.pose, first.pose)))
        samples = samples_of(shape)
        points_m = (first.pose.inverse() @ seen.pose).apply(samples.points_m[::40])
        moved_m = float(np.linalg.norm(samples.near_m(points_m) - points_m, axis=1).max())
        if moved_m > _MOVED_M + SIGMAS * min(seen.sigma_m, _DOUBT_M[0]):
            message = f"the {name} has moved by {moved_m * 1e3:.0f} mm or more since it was found"
            raise FaultError(FaultCode.OBJECT_MOVED, message)
        close = turn_rad(seen.pose.rotation, first.pose.rotation) < 0.2
        if close and (
            seen.sigma_m < first.sigma_m or moved_m > max(_MOVED_M / 2, 2 * seen.sigma_m)
        ):
            yield from context.do(SyncEntities((Belief(name, seen.pose),)))
            return seen
        return first


class Place(Target, Step):
    """Carry the held part to a frame or a position, set it down by touch, and let go."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera")
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity", "frame", "into")

    def run(self, context: Context) -> Wait[None]:
        hold, goals = self.held_and_goals(context)
        if self.into:
            yield from put_into(context, hold, self.into)
        else:
            yield from put_down(context, hold.name, goals, self.holder)
        beliefs(context).delivered.add(hold.name)

    def held_and_goals(self, context: Context) -> tuple[Hold, list[Pose]]:
        known = beliefs(context)
        name = self.entity or (known.hold.name if known.hold else "part")
        if not (hold := held(context, name)):
            code = FaultCode.GRASP_SLIPPED if known.hold else FaultCode.GRASP_MISSED
            raise FaultError(code, f"the {name} is not held; `pick` must come first")
        if self.into:
            return hold, []
        now = context.bound_for @ hold.tool_from_part
        suited = hold.goal or now  # The grasp was chosen for it, so it comes first.
        goals = self.model_copy(update={"entity": name}).poses_now(context, suited)
        goals.sort(key=lambda goal: turn_rad(goal.rotation, suited.rotation))
        return hold, goals[:MOST_GOALS]
