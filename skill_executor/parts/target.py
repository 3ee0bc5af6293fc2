"""Where a part is to be put, and in which poses it may end there."""

import math
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator
from scipy.spatial.transform import Rotation

from hardware_profiles.documents import Section
from hardware_profiles.schema.entities import EntityName, FrameName
from hardware_profiles.schema.values import Vector
from skill_executor.context import Context
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import believed_pose
from twinloop_types.entities import Entity
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Pose, turn_rad, yaw_rotation

_YAWS = [yaw_rotation(turn * math.pi / 2) for turn in (0, 1, -1, 2)]
_SAME_ORIGIN_M = 0.001


class Target(Section):
    SPARE_M: ClassVar[float] = 0.0
    """The room to leave, if it can be left, between the hand and what the part goes into."""
    entity: EntityName = ""
    """Left out, whatever is held."""
    into: EntityName = ""
    """In place of the rest: a container, in which any free place will do."""
    frame: FrameName | None = None
    position_m: Vector | None = None
    """In the cell; or in `frame`, if both are given."""
    rpy_rad: Vector | None = None
    """Left out, the part is turned like `frame`; or, with no frame, need not turn."""

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.into and (self.frame or self.position_m or self.rpy_rad):
            raise ValueError("`into` chooses the place itself; give it or a place, and not both")
        if not (self.frame or self.position_m or self.into):
            raise ValueError("give `frame` or position_m, or `into`")
        if self.entity and self.entity in (self.holder, self.into):
            raise ValueError(f"{self.entity} cannot be placed in itself")
        return self

    @property
    def holder(self) -> str | None:
        return self.frame.partition("/")[0] if self.frame else None

    @property
    def offset(self) -> Pose:
        return Pose.from_rpy(self.position_m or (0, 0, 0), self.rpy_rad or (0, 0, 0))

    def poses(self, part: Entity, now: Pose, frame: Pose, table_m: float) -> list[Pose]:
        """Those that would do, the easiest to bring about from `now` first."""
        wanted = frame @ self.offset
        symmetry = part.shape.exact
        if self.frame or self.rpy_rad:
            alike = symmetry.alike(wanted, now) + ([wanted] if symmetry.axis else [])
            return sorted(alike, key=lambda each: _cost(each, now, wanted))
        standing_m = table_m + part.size_m[2] - part.top_m
        lying_m = table_m - (samples_of(part.shape).points_m @ now.rotation[2]).min()
        off_m = [abs(wanted.position_m[2] - each_m) for each_m in (standing_m, lying_m)]
        rotation, turn = now.rotation, IDENTITY
        if off_m[0] + 0.003 < off_m[1]:  # Its origin is at that height only if it stands.
            upmost = max(symmetry.alike(now, IDENTITY), key=lambda a: a.rotation[2, 2])
            righting = Rotation.align_vectors([0, 0, 1], upmost.rotation[:, 2])[0].as_matrix()
            rotation, turn = righting @ upmost.rotation, upmost.inverse() @ now
        return [Pose(wanted.position_m, each @ rotation) @ turn for each in _YAWS]

    def poses_now(self, context: Context, now: Pose) -> list[Pose]:
        frame = frame_now(context, self.frame) if self.frame else IDENTITY
        table_m = context.profile.cell.table_height_m
        return self.poses(context.entities[self.entity], now, frame, table_m)


def _cost(goal: Pose, now: Pose, wanted: Pose) -> float:
    """Any turn of the wrist is better than a look-alike that has its origin elsewhere."""
    displaced = math.dist(goal.position_m, wanted.position_m) > _SAME_ORIGIN_M
    return 3 * tilt_rad(goal, now) + turn_rad(goal.rotation, now.rotation) + math.pi * displaced


def tilt_rad(one: Pose, other: Pose) -> float:
    """Between the directions in which gravity runs through a part, in two poses."""
    return float(np.arccos(np.clip(one.rotation[2] @ other.rotation[2], -1, 1)))


def frame_now(context: Context, frame: str) -> Pose:
    name, _, part = frame.partition("/")
    if not (pose := believed_pose(context, name)):
        raise FaultError(FaultCode.OBJECT_NOT_SEEN, f"the {name} has not been seen or declared")
    return pose @ context.entities[name].frames[part] if part else pose
