"""Where a part and what holds it may truly be, given how they were seen, told and felt."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.parts.beliefs import SIGMAS, agrees_with_told, beliefs, look, on_table
from skill_executor.parts.play import play
from twinloop_types.entities import TABLE, TOOL, Entity, Sighting
from twinloop_types.estimates import PARTS, Look
from twinloop_types.geometry import IDENTITY, Pose, heading_rad, turn_rad, wrap_rad

_SUNK_DOUBT_M, _SUNK_WITHIN_M = 0.008, 0.0015
_SPINS = [Pose.from_rpy((0, 0, 0), (0, 0, each)) for each in np.arange(36) * math.pi / 18]


@dataclass(frozen=True, eq=False)
class Bounded:
    """A pose, and how far from it the truth may be."""

    pose: Pose
    doubt_m: float = 0.0
    doubt_rad: float = 0.0

    def __matmul__(self, offset: Pose) -> "Bounded":
        lever_m = float(np.linalg.norm(offset.position_m))
        return Bounded(self.pose @ offset, self.doubt_m + self.doubt_rad * lever_m, self.doubt_rad)


def bounded(seen: Sighting) -> Bounded:
    return Bounded(seen.pose, SIGMAS * seen.sigma_m, SIGMAS * seen.sigma_rad)


def look_at(context: Context, name: str, other: str | None) -> Wait[tuple[Bounded, list[Bounded]]]:
    """An entity, and each pose that another one may have."""
    others, reference = [other] if other else [], context.entities.get(other or "")
    told = reference and is_told(reference)
    needed = [each for each in (name, *([] if told else others)) if each != TOOL]
    seen = {}
    if needed:
        seen = yield from look(context, needed, others)
    own = Bounded(context.twin.cell_from_tool) if name == TOOL else bounded(seen[name])
    return own, places_of(context, reference, seen) if reference else [Bounded(IDENTITY)]


def is_told(entity: Entity) -> bool:
    return bool(entity.fixed and entity.pose and entity.told_within)


def places_of(context: Context, reference: Entity, seen: dict[str, Sighting]) -> list[Bounded]:
    sighting = seen.get(reference.name)
    if not is_told(reference):
        return _lookalikes(context, seen[reference.name])
    bounds = [bounded(sighting)] if sighting else []
    if reference.told_within and (not sighting or agrees_with_told(context, sighting)):
        bounds.append(Bounded(reference.placed, *reference.told_within))
    return [min(bounds, key=lambda each: each.doubt_m)]


def in_cell(context: Context, name: str, own: Bounded) -> Wait[Bounded]:
    """In the robot's own frame. All else is seen and felt over a table that is as declared."""
    if name == TOOL:
        return Bounded(context.twin.correction.inverse() @ own.pose)
    (table,) = (yield from context.see(Look(PARTS, (TABLE,)))).seen
    middle_m = context.profile.cell.middle_m
    sigma_m = math.hypot(table.sigma_m, table.sigma_rad * math.dist(own.pose.position_m, middle_m))
    return Bounded(
        table.pose @ own.pose.shifted(-middle_m),
        math.hypot(own.doubt_m, SIGMAS * sigma_m),
        math.hypot(own.doubt_rad, SIGMAS * table.sigma_rad),
    )


def _lookalikes(context: Context, seen: Sighting) -> list[Bounded]:
    """A camera cannot tell which way round a symmetric thing is. A fixture's starts may."""
    entity, spec, own = (
        context.entities[seen.name],
        context.job.scene.get(seen.name),
        bounded(seen),
    )
    symmetry = entity.shape.symmetry
    turns, axis = list(symmetry.turns), symmetry.axis
    if axis:
        turns = [turn @ axis @ spin @ axis.inverse() for turn in turns for spin in _SPINS]
    alike = [own @ turn for turn in turns]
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


def by_walls(
    context: Context, name: str, own: Bounded, holder: str, stands: Bounded
) -> Bounded | None:
    """A part that is sunk in a pocket shows little of its outline. But if it was felt to reach the
    floor, and is still seen there, then the walls bound its pose in the holder."""
    seated_in, holder_from_part = beliefs(context).seated.get(name, ("", IDENTITY))
    if not holder or seated_in != holder or own.doubt_m > _SUNK_DOUBT_M:
        return None
    shape, left = context.entities[name].shape, stands.pose @ holder_from_part
    level = (on_table(context, holder, stands.pose) or stands.pose) @ holder_from_part
    if not (bounds := play(shape, context.entities[holder].shape, holder_from_part)):
        return None
    seen = shape.exact.nearest(own.pose, left)
    points_m = surface_of(shape).vertices_m
    risen_m = np.abs(seen.apply(points_m) - level.apply(points_m))[:, 2].max()
    agrees = math.dist(seen.position_m, left.position_m) <= bounds[0] + own.doubt_m + stands.doubt_m
    if not (agrees and risen_m < _SUNK_WITHIN_M):
        return None
    allowed_rad = bounds[1] + min(own.doubt_rad + stands.doubt_rad, 0.3)
    if min(turn_rad(seen.rotation, each.rotation) for each in (left, level)) <= allowed_rad:
        return Bounded(left, *bounds)
    # A slim part's heading is easily mistaken. Its place does not hang on that.
    upright = seen.rotation[:, 2] @ level.rotation[:, 2] >= math.cos(allowed_rad)
    aside_m = math.hypot(*(points_m.min(axis=0) + points_m.max(axis=0))[:2])
    is_close = context.entities[name].fit_m is not None
    return Bounded(left, bounds[0] + aside_m, math.pi) if is_close and upright else None


def outside(
    context: Context, name: str, own: Bounded, container: str, place: Bounded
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
