"""The steps `find`, `pick` and `place`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from hardware_profiles.schema.entities import EntityName
from skill_executor.context import Context, Wait
from skill_executor.grasping.part import samples_of
from skill_executor.job import Job
from skill_executor.parts import touch
from skill_executor.parts.beliefs import SIGMAS, Hold, adopt, at_rest, beliefs, held, look
from skill_executor.parts.choosing import MOST_GOALS, carrying, choose, stand_off
from skill_executor.parts.placing import put_down
from skill_executor.parts.target import Target
from skill_executor.steps.base import Force, Step
from skill_executor.steps.feeling import come_down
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


def next_place(job: Job, step: Step, name: str) -> "Place | None":
    later = job.steps_after(step)
    return next((each for each in later if isinstance(each, Place) and each.entity == name), None)


def _find(context: Context, name: str, target: Target | None) -> Wait[None]:
    """With what it is to go into, so that the camera's error is the same for both."""
    holders = [target.holder] if target and target.holder else []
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
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    entity: EntityName

    def run(self, context: Context) -> Wait[None]:
        name, known = self.entity, beliefs(context)
        if context.entities[name].fixed:
            raise FaultError(FaultCode.BAD_GOAL, f"the {name} is fixed, and cannot be picked")
        yield from touch.leave_if_empty(context)
        if context.contact.purchase in (Purchase.HELD, Purchase.SLIPPING):
            message = "the fingers hold something already; `place` or `release` must come first"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message)
        target = next_place(context.job, self, name)
        if name not in known.fresh:
            yield from go_home(context)
            yield from _find(context, name, target)
        yield from self._find_the_rest(context)
        yield from look_around(context)
        if target:
            _check_room(context, name, target.poses_now(context, known.poses[name]))
        choice = yield from choose(context, name, known.poses[name], target)
        yield from follow(context, choice.way)
        seen = yield from self._look_again(context, choice.way)
        grasp, tool = choice.grasp, seen.pose @ choice.grasp.part_from_tool
        known.hold = Hold(name, grasp, grasp.part_from_tool.inverse(), seen.pose, choice.goal)
        known.tried.append((name, grasp))
        known.seated.pop(name, None)
        yield from follow(context, [stand_off(context, name, seen.pose, tool)])
        tool = yield from come_down(context, tool, grasp.width_m, 0.4)
        doubt_m = float(np.clip(SIGMAS * seen.sigma_m, *_DOUBT_M))
        yield from touch.close_on(context, name, tool, grasp.width_m, doubt_m)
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
        up = next(carrying(context, name, known.hold.tool_from_part, closed, closed))[0]
        yield from touch.carry(context, name, up, 0.5)

    def _find_the_rest(self, context: Context) -> Wait[None]:
        """The twin can keep the arm clear only of what it knows."""
        known = beliefs(context)
        unknown = [
            name
            for name, each in context.entities.items()
            if each.shape.surface and not (each.pose or name in known.poses or name in known.sought)
        ]
        known.sought.update(unknown)
        for start in range(0, len(unknown), _AT_ONCE):
            yield from adopt(context, (yield from look(context, (), unknown[start:][:_AT_ONCE])))

    def _look_again(self, context: Context, way: Route) -> Wait[Sighting]:
        """From just over it. If the hand hides it there, from home."""
        name, shape = self.entity, context.entities[self.entity].shape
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
        if close and (seen.sigma_m < first.sigma_m or moved_m > _MOVED_M / 2):
            yield from context.do(SyncEntities((Belief(name, seen.pose),)))
            return seen
        return first


class Place(Target, Step):
    """Carry the held part to a frame or a position, set it down by touch, and let go."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera")
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity", "frame")

    def run(self, context: Context) -> Wait[None]:
        if not (hold := held(context, self.entity)):
            code = FaultCode.GRASP_SLIPPED if beliefs(context).hold else FaultCode.GRASP_MISSED
            raise FaultError(code, f"the {self.entity} is not held; `pick` must come first")
        now = context.twin.cell_from_tool @ hold.tool_from_part
        suited = hold.goal or now  # The grasp was chosen for it, so it comes first.
        goals = self.poses_now(context, suited)
        goals.sort(key=lambda goal: turn_rad(goal.rotation, suited.rotation))
        yield from put_down(context, self.entity, goals[:MOST_GOALS], self.holder)
