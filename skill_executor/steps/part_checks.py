"""Checks on rigid parts, from the sensors. Each counts its uncertainty against itself."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from hardware_profiles.schema.entities import EntityName
from skill_executor import conditions
from skill_executor.context import Context, Wait
from skill_executor.grasping.clearance import Surroundings, hand_is_clear
from skill_executor.grasping.hand import hand_of
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import beliefs, heap_under, held, look
from skill_executor.parts.bounds import (
    Bounded,
    bounded,
    by_walls,
    in_cell,
    is_told,
    look_at,
    outside,
    places_of,
)
from skill_executor.parts.heaps import dropped_into, remember
from skill_executor.parts.touch import WIDTH_SLACK_M
from skill_executor.steps.base import Check, Duration
from twinloop_types.entities import TOOL
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, turn_rad
from twinloop_types.shapes import Shape

_STILL_M = 0.002
"""Two looks at a part that is still differ by less."""


class _Sighted(Check):
    """What is not seen does not hold."""

    NEEDS: ClassVar[tuple[str, ...]] = ("camera",)

    def objection(self, context: Context) -> Wait[str | None]:
        try:
            return (yield from self._objection(context))
        except FaultError as error:
            if error.fault.code is not FaultCode.OBJECT_NOT_SEEN:
                raise
            return error.fault.message

    @abstractmethod
    def _objection(self, context: Context) -> Wait[str | None]: ...


class At(_Sighted, conditions.At):
    """A part by the camera, or the tool by the measured joints."""

    REFERENCES: ClassVar[tuple[str, ...]] = conditions.At.REFERENCES
    ALSO: ClassVar[tuple[str, ...]] = conditions.At.ALSO

    def needs(self) -> tuple[str, ...]:
        return () if self.entity == TOOL else self.NEEDS

    def _objection(self, context: Context) -> Wait[str | None]:
        holder, _, part = (self.frame or "").partition("/")
        own, places = yield from look_at(context, self.entity, holder or None)
        if not holder:
            own = yield from in_cell(context, self.entity, own)
        offset = context.entities[holder].frames[part] @ self.offset if part else self.offset
        objections = [self._miss(context, own, place @ offset) for place in places]
        if all(objections) and (walled := by_walls(context, self.entity, own, holder, places[0])):
            objections = [
                self._miss(context, walled, Bounded(each.pose) @ offset) for each in places
            ]
        if any(objections) and not all(objections):
            return f"the camera cannot tell which way round the {holder} is; give it `told_within`"
        return objections[0]

    def _miss(self, context: Context, own: Bounded, place: Bounded) -> str | None:
        name, wanted = self.entity, place.pose
        shape = Shape(()) if name == TOOL else context.entities[name].shape
        alike = shape.exact.nearest(own.pose, wanted)
        if self.within_rad is None:
            alike = shape.exact.nearest_to_point(own.pose, wanted.position_m)
        own = own @ (own.pose.inverse() @ alike)
        off_m = math.dist(own.pose.position_m, wanted.position_m)
        if not (worst_m := off_m + own.doubt_m + place.doubt_m) <= self.within_m:
            return (
                f"the {name} seems {off_m * 1e3:.1f} mm from {self.place}, "
                f"and may be {worst_m * 1e3:.1f} mm"
            )
        alike = shape.symmetry.nearest(own.pose, wanted)
        off_rad = turn_rad(alike.rotation, wanted.rotation) + own.doubt_rad + place.doubt_rad
        if self.within_rad is not None and not off_rad <= self.within_rad:
            return f"the {name} may be turned {off_rad:.3f} rad from {self.place}"
        return None


class Inside(_Sighted, conditions.Inside):
    REFERENCES: ClassVar[tuple[str, ...]] = conditions.Inside.REFERENCES

    def _objection(self, context: Context) -> Wait[str | None]:
        name, container = self.entity, self.container
        own, (place, *_) = yield from look_at(context, name, container)
        return outside(context, name, own, container, place)


class Emptied(_Sighted, conditions.Emptied):
    """A container's walls hide some of its floor, so each part must be seen in the other one."""

    REFERENCES: ClassVar[tuple[str, ...]] = conditions.Emptied.REFERENCES

    def _objection(self, context: Context) -> Wait[str | None]:
        names, known = dropped_into(context, self.container), beliefs(context)
        if left := [each for each in names if heap_under(context, each, known.poses.get(each))]:
            return f"the {left[0]} is still in the {self.container}"
        into = context.entities[self.into]
        fixtures = [e for e in (self.container, self.into) if not is_told(context.entities[e])]
        seen = yield from look(context, fixtures, names)
        remember(context, names, seen)
        place = places_of(context, into, seen)[0]
        objections = {
            name: outside(context, name, bounded(seen[name]), self.into, place)
            if name in seen
            else f"the {name} is not seen in the {self.into}"
            for name in names
        }
        known.delivered = (known.delivered | {*names}) - {e for e in names if objections[e]}
        return next(filter(None, objections.values()), None)


class Upright(_Sighted, conditions.Upright):
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)

    def _objection(self, context: Context) -> Wait[str | None]:
        own, _ = yield from look_at(context, self.entity, None)
        alike = context.entities[self.entity].shape.symmetry.alike(own.pose, IDENTITY)
        tilt_rad = math.acos(min(max(each.rotation[2, 2] for each in alike), 1)) + own.doubt_rad
        if tilt_rad <= self.within_rad:
            return None
        return f"the {self.entity} may be tilted by {math.degrees(tilt_rad):.0f}°"


class Still(_Sighted):
    """In two looks, `for_s` apart, it is the same to within what the camera can tell."""

    VERIFIES: ClassVar[bool] = False
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    entity: EntityName
    for_s: Duration = 0.5

    def _objection(self, context: Context) -> Wait[str | None]:
        shape = context.entities[self.entity].shape
        first, _ = yield from look_at(context, self.entity, None)
        yield from context.pause(self.for_s)
        second, _ = yield from look_at(context, self.entity, None)
        points_m, after = (
            samples_of(shape).points_m,
            shape.symmetry.nearest(second.pose, first.pose),
        )
        moved_m = np.linalg.norm(after.apply(points_m) - first.pose.apply(points_m), axis=1).mean()
        return None if moved_m < _STILL_M else f"the {self.entity} has moved {moved_m * 1e3:.0f} mm"


class Released(_Sighted):
    """The fingers hold nothing, and the camera sees the part clear of the hand."""

    VERIFIES: ClassVar[bool] = False
    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera")
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    entity: EntityName

    def _objection(self, context: Context) -> Wait[str | None]:
        if context.contact.purchase is not Purchase.NONE:
            return "the fingers have not let go"
        own, _ = yield from look_at(context, self.entity, None)
        points_m = own.pose.apply(samples_of(context.entities[self.entity].shape).points_m)
        tool, gap_m = context.twin.cell_from_tool, np.array([context.twin.gap_m])
        part = Surroundings(np.empty((0, 4)), points_m)
        hand, nearer_m = (
            hand_of(context.profile),
            tool.position_m + own.doubt_m * tool.rotation[:, 2],
        )
        if hand_is_clear(hand, tool.rotation[None], nearer_m[None], gap_m, gap_m, part)[0]:
            return None
        return f"the hand may still touch the {self.entity}"


class Holding(Check):
    """The fingers hold what `pick` gripped, at the width at which it was gripped."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper",)
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    entity: EntityName

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        hold = held(context, self.entity)
        if hold and abs(context.twin.gap_m - hold.grasp.width_m) <= WIDTH_SLACK_M:
            return None
        return f"the fingers do not hold the {self.entity}"
