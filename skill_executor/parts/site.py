"""What is around a part: for the hand that grips it, and for the part as it comes down."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from hardware_profiles.containers import floor_m, lies_in
from hardware_profiles.primitives import box
from skill_executor.context import Context
from skill_executor.grasping.clearance import Surroundings
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import beliefs, known_poses
from skill_executor.steps.surroundings import in_words, undeclared
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Pose

_NEAR_M = 0.13
"""Beyond a part's own size: what is further off is left to the twin."""
_MOST_POINTS = 6000
_ASIDE_M = 0.005
"""How far from its plan a part may come down, and touch something."""
_UNDER_M = 0.0015
_OVER_FLOOR_M = 0.0015
"""Nothing feels for the floor of a heap, so the fingers keep further from it."""


@dataclass(frozen=True)
class Landing:
    """Heights above a pose, for a part that comes straight down to it."""

    rest_m: float
    """At which the table, or a floor that is no higher than the pose, bears it."""
    rim_m: float
    """At which it may first touch anything."""

    @property
    def has_rim(self) -> bool:
        return self.rim_m > self.rest_m + _UNDER_M


@dataclass(frozen=True, eq=False)
class Site:
    part: Entity
    others: Sequence[Entity]
    """Each with its pose."""
    table_m: float
    unrecognized_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """Points on things that have no shape."""

    def surroundings(self, poses: Sequence[Pose]) -> Surroundings:
        """In the part's frame: all that is around it, in each of these poses."""
        each = [self._around(pose).seen_from(pose) for pose in poses]
        points_m = np.concatenate([around.points_m for around in each])
        floors = np.concatenate([around.floors for around in each])
        return Surroundings(floors, points_m[:: len(points_m) // _MOST_POINTS + 1])

    def landing(self, pose: Pose, aside_m: float = _ASIDE_M) -> Landing:
        samples, (points_m, normals) = samples_of(self.part.shape), self._near(pose)
        rest_m = self.table_m - pose.apply(samples.triangles_m.reshape(-1, 3))[:, 2].min()
        under_m = pose.apply(samples.points_m[samples.normals @ pose.rotation[2] < -0.5])
        if not (len(points_m) and len(under_m)):
            return Landing(rest_m, rest_m)
        apart_m, nearest = KDTree(under_m[:, :2]).query(
            points_m[:, :2], 4, distance_upper_bound=aside_m
        )
        point, near = np.nonzero(np.isfinite(apart_m))
        rises_m = points_m[point, 2] - under_m[nearest[point, near], 2]
        bears = (apart_m[point, near] < _UNDER_M) & (normals[point, 2] > 0.9)
        rest_m = rises_m[bears & (rises_m < _UNDER_M)].max(initial=rest_m)
        return Landing(rest_m, rises_m.max(initial=rest_m))

    def top_m(self, low_m: Array, high_m: Array) -> float:
        """Of the highest thing in a box, leaving out what reaches above it."""
        tops_m = [self.table_m]
        for other in self.others:
            points_m = other.placed.apply(samples_of(other.shape).points_m)
            within = ((points_m > low_m) & (points_m < high_m))[:, :2].all(axis=1)
            tops_m.append(points_m[within, 2].max(initial=-np.inf))
        return max(top_m for top_m in tops_m if top_m < max(high_m[2], self.table_m + 1e-6))

    def _around(self, pose: Pose) -> Surroundings:
        """Its floor is the table, unless it lies in the container that it was dropped into."""
        points_m, height_m = self._near(pose)[0], self.table_m
        for each in self.others:
            if each.name == self.part.heap and lies_in(self.part.at(pose), each):
                height_m = each.placed.position_m[2] + floor_m(each.shape) + _OVER_FLOOR_M
                points_m = points_m[points_m[:, 2] > height_m]
                points_m = np.vstack([points_m, self.unrecognized_m])
        return Surroundings(np.array([[0, 0, 1, -height_m]]), points_m)

    def _near(self, pose: Pose) -> tuple[Array, Array]:
        """Points on the others, and their normals."""
        own_m = pose.apply(samples_of(self.part.shape).points_m)
        low_m, high_m = own_m.min(axis=0) - _NEAR_M, own_m.max(axis=0) + _NEAR_M
        found = [np.empty((0, 6))]
        for other in self.others:
            samples, at = samples_of(other.shape), other.placed
            points_m, normals = at.apply(samples.points_m), samples.normals @ at.rotation.T
            near = ((points_m > low_m) & (points_m < high_m)).all(axis=1)
            # Nothing comes from below.
            found.append(np.hstack([points_m, normals])[near & (normals[:, 2] > -0.5)])
        every = np.concatenate(found)
        return every[:, :3], every[:, 3:]


def site_of(context: Context, name: str) -> Site:
    entities, poses = context.entities, known_poses(context, [name])
    others = [entities[other].at(pose) for other, pose in poses.items()]
    others += [
        Entity(name=in_words(each), shape=box(each.size_m), pose=each.pose, fixed=True)
        for each in undeclared(context)
    ]
    return Site(
        entities[name], others, context.profile.cell.table_height_m, beliefs(context).unrecognized_m
    )
