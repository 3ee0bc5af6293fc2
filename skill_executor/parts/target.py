"""Where a part is to be put, and in which poses it may end there."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hardware_profiles.documents import Section
from hardware_profiles.schema.entities import EntityName, FrameName
from hardware_profiles.schema.values import Vector
from skill_executor.context import Context
from skill_executor.grasping.clearance import Surroundings
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import believed_pose, known_poses
from twinloop_types.entities import Entity
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose, turn_rad, yaw_rotation

_NEAR_M = 0.13
"""Beyond a part's own size: what is further off is left to the twin."""
_MOST_POINTS = 6000
_ASIDE_M = 0.005
"""How far from its plan a part may come down, and touch something."""
_UNDER_M = 0.0015
_YAWS = [yaw_rotation(turn * math.pi / 2) for turn in (0, 1, -1, 2)]


class Target(Section):
    entity: EntityName
    frame: FrameName | None = None
    position_m: Vector | None = None
    """In the cell; or in `frame`, if both are given."""
    rpy_rad: Vector | None = None
    """Left out, the part is turned like `frame`; or, with no frame, need not turn."""

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if not (self.frame or self.position_m):
            raise ValueError("give `frame` or position_m")
        if self.holder == self.entity:
            raise ValueError(f"{self.entity} cannot be placed in itself")
        return self

    @property
    def holder(self) -> str | None:
        return self.frame.partition("/")[0] if self.frame else None

    def poses(self, part: Entity, now: Pose, frame: Pose, table_m: float) -> list[Pose]:
        """Those that would do, the easiest to bring about from `now` first."""
        wanted = frame @ Pose.from_rpy(self.position_m or (0, 0, 0), self.rpy_rad or (0, 0, 0))
        symmetry = part.shape.symmetry
        if self.frame or self.rpy_rad:
            return sorted(
                symmetry.alike(wanted, now),
                key=lambda each: 3 * tilt_rad(each, now) + turn_rad(each.rotation, now.rotation),
            )
        standing_m = table_m + part.size_m[2] - part.top_m
        lying_m = table_m - (samples_of(part.shape).points_m @ now.rotation[2]).min()
        off_m = [abs(wanted.position_m[2] - each_m) for each_m in (standing_m, lying_m)]
        rotation, alike = now.rotation, IDENTITY
        if off_m[0] + 0.003 < off_m[1]:  # Its origin is at that height only if it stands.
            upmost = max(symmetry.alike(now, IDENTITY), key=lambda a: a.rotation[2, 2])
            righting = Rotation.align_vectors([0, 0, 1], upmost.rotation[:, 2])[0].as_matrix()
            rotation, alike = righting @ upmost.rotation, upmost.inverse() @ now
        return [Pose(wanted.position_m, each @ rotation) @ alike for each in _YAWS]

    def poses_now(self, context: Context, now: Pose) -> list[Pose]:
        frame = frame_now(context, self.frame) if self.frame else IDENTITY
        table_m = context.profile.cell.table_height_m
        return self.poses(context.entities[self.entity], now, frame, table_m)


def tilt_rad(one: Pose, other: Pose) -> float:
    """Between the directions in which gravity runs through a part, in two poses."""
    return float(np.arccos(np.clip(one.rotation[2] @ other.rotation[2], -1, 1)))


def frame_now(context: Context, frame: str) -> Pose:
    name, _, part = frame.partition("/")
    if not (pose := believed_pose(context, name)):
        raise FaultError(FaultCode.OBJECT_NOT_SEEN, f"the {name} has not been seen or declared")
    return pose @ context.entities[name].frames[part] if part else pose


def _near(context: Context, name: str, pose: Pose) -> tuple[Array, Array]:
    """Points on the other entities around a part, and their normals."""
    own_m = pose.apply(samples_of(context.entities[name].shape).points_m)
    low_m, high_m = own_m.min(axis=0) - _NEAR_M, own_m.max(axis=0) + _NEAR_M
    found = [np.empty((0, 6))]
    for other, at in known_poses(context, [name]).items():
        samples = samples_of(context.entities[other].shape)
        points_m = at.apply(samples.points_m)
        near = ((points_m > low_m) & (points_m < high_m)).all(axis=1)
        found.append(np.hstack([points_m, samples.normals @ at.rotation.T])[near])
    every = np.concatenate(found)
    every = every[every[:, 5] > -0.5]  # Nothing comes from below.
    return every[:, :3], every[:, 3:]


def surroundings(context: Context, name: str, poses: list[Pose]) -> Surroundings:
    """In a part's frame: all that is around it, in each of these poses."""
    table = np.array([[0, 0, 1, -context.profile.cell.table_height_m]])
    each = [Surroundings(table, _near(context, name, pose)[0]).seen_from(pose) for pose in poses]
    points_m = np.concatenate([around.points_m for around in each])
    floors = np.concatenate([around.floors for around in each])
    return Surroundings(floors, points_m[:: len(points_m) // _MOST_POINTS + 1])


@dataclass(frozen=True)
class Landing:
    """Heights above a pose, for a part that comes straight down to it."""

    rest_m: float
    """At which the table, or a floor that is no higher than the pose, bears it."""
    rim_m: float
    """At which it may first touch anything."""


def landing(context: Context, name: str, pose: Pose) -> Landing:
    samples = samples_of(context.entities[name].shape)
    own_m, (points_m, normals) = pose.apply(samples.points_m), _near(context, name, pose)
    corners_m = pose.apply(samples.triangles_m.reshape(-1, 3))
    rest_m = context.profile.cell.table_height_m - corners_m[:, 2].min()
    under_m = own_m[samples.normals @ pose.rotation[2] < -0.5]
    if not (len(points_m) and len(under_m)):
        return Landing(rest_m, rest_m)
    apart_m, nearest = KDTree(under_m[:, :2]).query(points_m[:, :2], distance_upper_bound=_ASIDE_M)
    close = np.isfinite(apart_m)
    rises_m = points_m[close, 2] - under_m[nearest[close], 2]
    bears = (apart_m[close] < _UNDER_M) & (normals[close, 2] > 0.9) & (rises_m < _UNDER_M)
    rest_m = rises_m[bears].max(initial=rest_m)
    return Landing(rest_m, rises_m.max(initial=rest_m))
