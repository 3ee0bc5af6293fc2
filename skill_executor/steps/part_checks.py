"""Checks on rigid parts, from the sensors. Each counts its uncertainty against itself."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial import ConvexHull

from hardware_profiles.schema.entities import EntityName
from hardware_profiles.shapes.visible import surface_of
from skill_executor import conditions
from skill_executor.context import Context, Wait
from skill_executor.grasping.clearance import Surroundings, hand_is_clear
from skill_executor.grasping.hand import hand_of
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import SIGMAS, agrees_with_told, beliefs, heap_under, held, look
from skill_executor.parts.heaps import dropped_into, remember
from skill_executor.parts.play import play
from skill_executor.parts.touch import WIDTH_SLACK_M
from skill_executor.steps.base import Check, Duration
from twinloop_types.entities import TABLE, TOOL, Entity, Sighting
from twinloop_types.estimates import PARTS, Look, Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Pose, heading_rad, turn_rad, wrap_rad
from twinloop_types.shapes import Shape

_SUNK_DOUBT_M, _SUNK_WITHIN_M = 0.008, 0.0015
_STILL_M = 0.002
"""Two looks at a part that is still differ by less."""
_SPINS = [Pose.from_rpy((0, 0, 0), (0, 0, each)) for each in np.arange(36) * math.pi / 18]


@dataclass(frozen=True, eq=False)
class _Bounded:
    """A pose, and how far from it the truth may be."""

    pose: Pose
    doubt_m: float = 0.0
    doubt_rad: float = 0.0

    def __matmul__(self, offset: Pose) -> "_Bounded":
        lever_m = float(np.linalg.norm(offset.position_m))
        return _Bounded(self.pose @ offset, self.doubt_m + self.doubt_rad * lever_m, self.doubt_rad)


def _bounded(seen: Sighting) -> _Bounded:
    return _Bounded(seen.pose, SIGMAS * seen.sigma_m, SIGMAS * seen.sigma_rad)


def _look_at(
    context: Context, name: str, other: str | None
) -> Wait[tuple[_Bounded, list[_Bounded]]]:
    """An entity, and each pose that another one may have."""
    others, reference = [other] if other else [], context.entities.get(other or "")
    told = reference and _is_told(reference)
    needed = [each for each in (name, *([] if told else others)) if each != TOOL]
    seen = {}
    if needed:
        seen = yield from look(context, needed, others)
    own = _Bounded(context.twin.cell_from_tool) if name == TOOL else _bounded(seen[name])
    return own, _places(context, reference, seen) if reference else [_Bounded(IDENTITY)]


def _is_told(entity: Entity) -> bool:
    return bool(entity.fixed and entity.pose and entity.told_within)


def _places(context: Context, reference: Entity, seen: dict[str, Sighting]) -> list[_Bounded]:
    sighting = seen.get(reference.name)
    if not _is_told(reference):
        return _lookalikes(context, seen[reference.name])
    bounds = [_bounded(sighting)] if sighting else []
    if reference.told_within and (not sighting or agrees_with_told(context, sighting)):
        bounds.append(_Bounded(reference.placed, *reference.told_within))
    return [min(bounds, key=lambda each: each.doubt_m)]


def _in_cell(context: Context, name: str, own: _Bounded) -> Wait[_Bounded]:
    """In the robot's own frame. All else is seen and felt over a table that is as declared."""
    if name == TOOL:
        return _Bounded(context.twin.correction.inverse() @ own.pose)
    (table,) = (yield from context.see(Look(PARTS, (TABLE,)))).seen
    middle_m = context.profile.cell.middle_m
    sigma_m = math.hypot(table.sigma_m, table.sigma_rad * math.dist(own.pose.position_m, middle_m))
    return _Bounded(
        table.pose @ own.pose.shifted(-middle_m),
        math.hypot(own.doubt_m, SIGMAS * sigma_m),
        math.hypot(own.doubt_rad, SIGMAS * table.sigma_rad),
    )


def _lookalikes(context: Context, seen: Sighting) -> list[_Bounded]:
    """A camera cannot tell which way round a symmetric thing is. A fixture's starts may."""
    entity, spec, bounded = (
        context.entities[seen.name],
        context.job.scene.get(seen.name),
        _bounded(seen),
    )
    symmetry = entity.shape.symmetry
    turns, axis = list(symmetry.turns), symmetry.axis
    if axis:
        turns = [turn @ axis @ spin @ axis.inverse() for turn in turns for spin in _SPINS]
    alike = [bounded @ turn for turn in turns]
    most_up = max(each.pose.rotation[2, 2] for each in alike)
    alike = [each for each in alike if each.pose.rotation[2, 2] > most_up - 0.02]
    if not (entity.fixed and spec and not spec.start.frame):
        return alike
    low_rad, high_rad = spec.start.yaw_rad
    return [
        each
        for each in alike
        if abs(wrap_rad(heading_rad(each.pose.rotation[:, 0]) - (low_rad + high_rad) / 2))
        <= (high_rad - low_rad) / 2 + each.doubt_rad + 0.09
    ] or alike


def _walled(
    context: Context, name: str, own: _Bounded, holder: str, stands: _Bounded
) -> _Bounded | None:
    """A part that is sunk in a pocket shows little of its outline. But if it was felt to reach the
    floor, and is still seen there, then the walls bound its pose in the holder."""
    seated_in, holder_from_part = beliefs(context).seated.get(name, ("", IDENTITY))
    if not holder or seated_in != holder or own.doubt_m > _SUNK_DOUBT_M:
        return None
    shape, left = context.entities[name].shape, stands.pose @ holder_from_part
    if not (bounds := play(shape, context.entities[holder].shape, holder_from_part)):
        return None
    seen = shape.exact.nearest(own.pose, left)
    points_m = surface_of(shape).vertices_m
    risen_m = np.abs(seen.apply(points_m) - left.apply(points_m))[:, 2].max()
    agrees = math.dist(seen.position_m, left.position_m) <= bounds[0] + own.doubt_m
    agrees &= turn_rad(seen.rotation, left.rotation) <= bounds[1] + min(own.doubt_rad, 0.3)
    return _Bounded(left, *bounds) if agrees and risen_m < _SUNK_WITHIN_M else None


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
        own, places = yield from _look_at(context, self.entity, holder or None)
        if not holder:
            own = yield from _in_cell(context, self.entity, own)
        offset = context.entities[holder].frames[part] @ self.offset if part else self.offset
        objections = [self._miss(context, own, place @ offset) for place in places]
        if all(objections) and (walled := _walled(context, self.entity, own, holder, places[0])):
            objections = [
                self._miss(context, walled, _Bounded(each.pose) @ offset) for each in places
            ]
        if any(objections) and not all(objections):
            return f"the camera cannot tell which way round the {holder} is; give it `told_within`"
        return objections[0]

    def _miss(self, context: Context, own: _Bounded, place: _Bounded) -> str | None:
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
        own, (place, *_) = yield from _look_at(context, name, container)
        return _outside(context, name, own, container, place)


def _outside(
    context: Context, name: str, own: _Bounded, container: str, place: _Bounded
) -> str | None:
    own_m, walls_m = (
        surface_of(context.entities[each].shape).vertices_m for each in (name, container)
    )
    points_m = (place.pose.inverse() @ own.pose).apply(own_m)
    # The sightings' errors in place and in turn are apart, and so are those of the two.
    doubts_m = np.sqrt(
        own.doubt_m**2
        + place.doubt_m**2
        + own.doubt_rad**2 * np.vecdot(own_m, own_m)
        + place.doubt_rad**2 * np.vecdot(points_m, points_m)
    )
    lines = ConvexHull(walls_m[:, :2]).equations
    out_m = ((points_m[:, :2] @ lines[:, :2].T + lines[:, 2]).max(axis=1) + doubts_m).max()
    if not out_m <= 0:
        return f"the {name} may reach {out_m * 1e3:.0f} mm outside the {container}"
    if not walls_m[:, 2].min() < points_m[:, 2].min():
        return f"the {name} is under the {container}"
    if not (points_m[:, 2] + doubts_m).min() < walls_m[:, 2].max() - 0.001:
        return f"the {name} may not reach below the {container}'s rim"
    return None


class Emptied(_Sighted, conditions.Emptied):
    """A container's walls hide some of its floor, so each part must be seen in the other one."""

    REFERENCES: ClassVar[tuple[str, ...]] = conditions.Emptied.REFERENCES

    def _objection(self, context: Context) -> Wait[str | None]:
        names, known = dropped_into(context, self.container), beliefs(context)
        if left := [each for each in names if heap_under(context, each, known.poses.get(each))]:
            return f"the {left[0]} is still in the {self.container}"
        into = context.entities[self.into]
        fixtures = [e for e in (self.container, self.into) if not _is_told(context.entities[e])]
        seen = yield from look(context, fixtures, names)
        remember(context, names, seen)
        place = _places(context, into, seen)[0]
        objections = {
            name: _outside(context, name, _bounded(seen[name]), self.into, place)
            if name in seen
            else f"the {name} is not seen in the {self.into}"
            for name in names
        }
        known.delivered = (known.delivered | {*names}) - {e for e in names if objections[e]}
        return next(filter(None, objections.values()), None)


class Upright(_Sighted, conditions.Upright):
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)

    def _objection(self, context: Context) -> Wait[str | None]:
        own, _ = yield from _look_at(context, self.entity, None)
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
        first, _ = yield from _look_at(context, self.entity, None)
        yield from context.pause(self.for_s)
        second, _ = yield from _look_at(context, self.entity, None)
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
        own, _ = yield from _look_at(context, self.entity, None)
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
