"""Looks into a container of loose parts, and chooses which to take out next."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import adopt, beliefs, known_poses, look
from skill_executor.parts.choosing import Choice, choose
from skill_executor.parts.target import Target
from twinloop_types.entities import Entity, Sighting
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Pose

_OVER_M, _HEAP_M = 0.004, 0.1
_COVERED_COST, _DOUBT_COST, _RETRY_COST = 0.3, 2.0, 0.03
"""Each in metres of height: for being wholly covered, for each metre of doubt, for each try."""
_TAKES_M = 0.3
"""How far outside a container a hint must be, for a part to be looked for everywhere."""


def dropped_into(context: Context, container: str) -> list[str]:
    if names := [name for name, each in context.entities.items() if each.heap == container]:
        return names
    message = f"no part starts in the {container}; give each `start: {{inside: {container}}}`"
    raise FaultError(FaultCode.BAD_GOAL, message)


def standing(context: Context, name: str) -> Entity:
    return context.entities[name].at(known_poses(context).get(name))


def remember(context: Context, names: Sequence[str], seen: dict[str, Sighting]) -> None:
    """What is not seen may have been moved, and is no longer believed to be anywhere."""
    known = beliefs(context)
    for name in names:
        known.poses.pop(name, None)
        known.fresh.pop(name, None)
    known.poses |= {name: seen[name].pose for name in names if name in seen}


def survey(context: Context, container: str, also: Sequence[str] = ()) -> Wait[list[str]]:
    """The container's parts that are in view and have not been placed, the easiest first."""
    known = beliefs(context)
    if unsought := [each for each in (container, *also) if each not in known.sought]:
        untold = [each for each in unsought if not context.entities[each].pose]
        yield from adopt(context, (yield from look(context, untold, unsought)))
        known.sought.update(unsought)
    names = [each for each in dropped_into(context, container) if each not in known.delivered]
    tray = standing(context, container)
    away = tray.placed.shifted(tray.placed.rotation[:, 0] * (tray.size_m[0] + _TAKES_M))
    seen: dict[str, Sighting] = {}
    for near in (None, None, away):  # One may have fallen out.
        remember(context, names, seen := (yield from look(context, (), names, near)))
        if seen:
            break
    else:
        message = f"no part is seen in the {container}, and {len(names)} should be left"
        raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)
    yield from adopt(context, seen)
    return sorted(seen, key=lambda name: difficulty(context, seen, name))


def box_around(container: Entity) -> Sighting:
    """With its heap."""
    corners_m = surface_of(container.shape).vertices_m
    low_m, high_m = corners_m.min(axis=0), corners_m.max(axis=0) + np.array([0, 0, _HEAP_M])
    pose = Pose(container.placed.apply((low_m + high_m) / 2), container.placed.rotation)
    return Sighting(name="", pose=pose, size_m=high_m - low_m)


def choose_among(
    context: Context, names: Sequence[str], target: Target | None
) -> Wait[tuple[str, Choice]]:
    """The first that can be gripped well; or else the first that can be gripped at all."""
    faults = []
    for picky, name in itertools.product((True, False), names):
        own = target and target.model_copy(update={"entity": name})
        try:
            return name, (
                yield from choose(context, name, beliefs(context).poses[name], own, picky=picky)
            )
        except FaultError as error:
            if error.fault.code not in FORESEEN:
                raise
            faults.append(error)
    raise faults[len(names)]


def difficulty(context: Context, seen: dict[str, Sighting], name: str) -> float:
    """One that lies under another would throw that about."""
    points_m = {
        each: seen[each].pose.apply(samples_of(context.entities[each].shape).points_m[::4])
        for each in seen
    }
    own_m = points_m.pop(name)
    others_m = np.vstack([np.full((1, 3), -1e3), *points_m.values()])
    aside_m, at = KDTree(others_m[:, :2]).query(own_m[:, :2])
    covered = ((aside_m < _OVER_M) & (others_m[at, 2] > own_m[:, 2] + _OVER_M)).mean()
    tries = sum(each == name for each, _ in beliefs(context).tried)
    costs = _COVERED_COST * covered + _DOUBT_COST * seen[name].sigma_m + _RETRY_COST * tries
    return float(costs - own_m[:, 2].mean())
