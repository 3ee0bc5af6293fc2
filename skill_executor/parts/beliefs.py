"""Where the rigid entities are believed to be during one goal, and looking for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hardware_profiles.containers import lies_in
from hardware_profiles.entities import start_pose
from hardware_profiles.shapes.balance import settling
from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.grasping.candidates import Candidate
from twinloop_types.entities import Entity, Sighting
from twinloop_types.estimates import PARTS, Look, Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, turn_rad, yaw_rotation
from twinloop_types.motion import Belief, SyncEntities

SIGMAS = 3.0
"""How many standard deviations of a sighting are counted against it."""
_LEVEL_RAD, _ON_TABLE_M = 0.025, 0.0015
_ANSWER_S, _CLUTTERED_S = 2.0, 3.0
"""How long an answer may take; and how much longer for each part in clutter."""
_LOOKS, _SURE_M = 3, 0.005
"""The holes and the noise of one image may hide a part, or which way round it is."""


@dataclass(frozen=True, eq=False)
class Hold:
    name: str
    grasp: Candidate
    tool_from_part: Pose
    picked_at: Pose
    goal: Pose | None
    """The pose in which it is to be placed, for which the grasp was chosen."""


@dataclass
class Beliefs:
    poses: dict[str, Pose] = field(default_factory=dict)
    """Of what has been seen, or put somewhere."""
    fresh: dict[str, Sighting] = field(default_factory=dict)
    """Of what has not been touched since it was seen."""
    seated: dict[str, tuple[str, Pose]] = field(default_factory=dict)
    """For a part that was felt to reach the floor of a holder: which, and its pose in that."""
    sought: set[str] = field(default_factory=set)
    hold: Hold | None = None
    """From when the fingers come down around a part until they have left it."""
    tried: list[tuple[str, Candidate]] = field(default_factory=list)
    """Grasps that have been tried. Another attempt prefers a different one."""
    delivered: set[str] = field(default_factory=set)
    """Parts that have been placed."""
    unrecognized_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """Points on what lies in a heap, and was not found to be any part."""


def beliefs(context: Context) -> Beliefs:
    return context.memory.setdefault("parts", Beliefs())


def held(context: Context, name: str) -> Hold | None:
    hold, feels = beliefs(context).hold, (Purchase.HELD, Purchase.SLIPPING)
    return hold if hold and hold.name == name and context.contact.purchase in feels else None


def believed_pose(context: Context, name: str) -> Pose | None:
    if hold := held(context, name):
        return context.twin.cell_from_tool @ hold.tool_from_part
    return beliefs(context).poses.get(name, context.entities[name].pose)


def on_table(context: Context, name: str, pose: Pose) -> Pose | None:
    """For a fixture that stands on the table, which says best how high and how level it is."""
    spec = context.job.scene.get(name)
    if not (spec and spec.fixed) or spec.start.z_m or spec.start.holder:
        return None
    pose = Pose(pose.position_m, yaw_rotation(heading_rad(pose.rotation[:, 0])))
    foot_m = pose.apply(surface_of(context.entities[name].shape).vertices_m)[:, 2].min()
    return pose.shifted(np.array([0, 0, context.profile.cell.table_height_m - foot_m]))


def heap_under(context: Context, name: str, pose: Pose | None) -> Entity | None:
    """The container that a part was dropped into, if it is still there in this pose."""
    part = context.entities[name]
    if not (part.heap and pose and (stands := believed_pose(context, part.heap))):
        return None
    container = context.entities[part.heap].at(stands)
    return container if lies_in(part.at(pose), container) else None


def twin_belief(context: Context, name: str, pose: Pose) -> Belief:
    """A part in a heap is left out of the twin, where it would fall off whatever is not seen."""
    return Belief(name, None if heap_under(context, name, pose) else pose)


def known_poses(context: Context, but: Sequence[str] = ()) -> dict[str, Pose]:
    names = (name for name, each in context.entities.items() if each.shape.solids)
    poses = {name: believed_pose(context, name) for name in names if name not in but}
    return {name: pose for name, pose in poses.items() if pose}


def look(
    context: Context, needed: Sequence[str], also: Sequence[str] = (), near: Pose | None = None
) -> Wait[dict[str, Sighting]]:
    """Raises unless all that is needed is seen. Nothing moves, and the twin is not told.

    `near` is the hint for whatever has none.
    """
    names = tuple(dict.fromkeys([*needed, *also]))
    hints = {name: _expected_pose(context, name) for name in names if _is_told_apart(context, name)}
    hints = {name: hint or near for name, hint in hints.items()}
    within_s = _ANSWER_S + _CLUTTERED_S * sum(context.entities[name].cluttered for name in names)
    seen: dict[str, Sighting] = {}
    for _ in range(_LOOKS):
        wanted = Look(PARTS, names, hints, known_poses(context, names))
        answer = yield from context.see(wanted, within_s)
        seen |= {each.name: each for each in answer.seen if each.name in names}
        if all(name in seen and seen[name].sigma_m < _SURE_M for name in needed):
            break
    if any(context.entities[name].heap for name in names):
        beliefs(context).unrecognized_m = answer.unrecognized_m
    for name in (name for name in needed if name not in seen):
        why = answer.lost.get(name, "it was not found")
        raise FaultError(FaultCode.OBJECT_NOT_SEEN, f"the {name} is not seen: {why}")
    for name in sorted(set(answer.misplaced).intersection(names) - seen.keys()):
        raise FaultError(FaultCode.FIXTURE_NOT_SEEN, f"the {name} is not where it was declared")
    return {name: _as_expected(context, each, hints.get(name)) for name, each in seen.items()}


def at_rest(context: Context, seen: Sighting) -> Sighting:
    """Laid exactly on the face that it nearly lies on. Pads that meet it askew let it twist."""
    shape, pose = context.entities[seen.name].shape, seen.pose
    if (turn := settling(shape, pose.rotation)).magnitude() > _LEVEL_RAD:
        return seen
    points_m = surface_of(shape).vertices_m
    middle_m = points_m.mean(axis=0)
    rotation = turn.as_matrix() @ pose.rotation
    pose = Pose(pose.apply(middle_m) - rotation @ middle_m, rotation)
    over_m = pose.apply(points_m)[:, 2].min() - context.profile.cell.table_height_m
    return replace(seen, pose=pose.shifted(np.array([0, 0, -over_m * (abs(over_m) < _ON_TABLE_M)])))


def adopt(context: Context, seen: dict[str, Sighting]) -> Wait[None]:
    """Believe these sightings, in the twin too; but keep a declared pose that is surer."""
    known = beliefs(context)
    for name in seen:
        sighting = at_rest(context, seen[name])
        entity, told = context.entities[name], context.entities[name].told_within
        surer = told and told[0] < sighting.sigma_m and agrees_with_told(context, sighting)
        known.poses[name] = entity.placed if entity.fixed and surer else sighting.pose
        known.fresh[name] = sighting
    synced = (twin_belief(context, name, known.poses[name]) for name in seen)
    yield from context.do(SyncEntities(tuple(synced)))


def agrees_with_told(context: Context, sighting: Sighting) -> bool:
    entity = context.entities[sighting.name]
    if not (entity.pose and entity.told_within):
        return False
    off_m = math.dist(entity.pose.position_m, sighting.pose.position_m)
    off_rad = turn_rad(entity.pose.rotation, sighting.pose.rotation)
    within_m, within_rad = entity.told_within
    return (
        off_m <= within_m + SIGMAS * sighting.sigma_m
        and off_rad <= within_rad + SIGMAS * sighting.sigma_rad
    )


def _is_told_apart(context: Context, name: str) -> bool:
    """Whether a hint would help. For a lone part that may start at any turn, it only misleads."""
    entity, spec = context.entities[name], context.job.scene.get(name)
    if believed_pose(context, name) or not spec or np.ptp(spec.start.yaw_rad) < math.pi:
        return True
    return sum(np.array_equal(each.size_m, entity.size_m) for each in context.entities.values()) > 1


def _expected_pose(context: Context, name: str) -> Pose | None:
    """Failing a belief, the middle of its starts. That tells parts of one shape apart."""
    if (pose := believed_pose(context, name)) or not (spec := context.job.scene.get(name)):
        return pose
    holder = (spec.start.frame or "").partition("/")[0]
    others = (
        {holder: context.entities[holder].at(_expected_pose(context, holder))} if holder else {}
    )
    table_m = context.profile.cell.table_height_m
    return start_pose(
        spec.start, context.entities[name], others, table_m, lambda span: float(np.mean(span))
    )


def _as_expected(context: Context, sighting: Sighting, hint: Pose | None) -> Sighting:
    """Of the poses that look alike, the one nearest the hint. A loose part may have been turned
    since, so the image decides wherever it can."""
    entity = context.entities[sighting.name]
    symmetry = entity.shape.symmetry if entity.fixed else entity.shape.exact
    return replace(sighting, pose=symmetry.nearest(sighting.pose, hint)) if hint else sighting
