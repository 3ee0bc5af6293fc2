"""The simplest steps, which need no camera: moving, gripping and waiting; and their checks."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from hardware_profiles.entities import frame_pose
from hardware_profiles.schema.entities import FrameName
from hardware_profiles.schema.values import NonNegative, Number, Positive, Vector
from sim_bridge.world.turns import whole_turns_rad
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Check, Force, Step
from skill_executor.steps.travel import travel
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.motion import LEAST_SPEED, Grip, MovePlanned

Speed = Annotated[float, Field(ge=LEAST_SPEED, le=1), NOT_A_FLAG]
"""A fraction of the profile's working speeds."""
Blend = Annotated[float, Field(ge=0, le=1), NOT_A_FLAG]
"""If not zero, the next move takes over this far from the end, with no stop."""
Joints = Annotated[tuple[Number, ...], Field(min_length=1, max_length=32)]


def declared_pose(context: Context, frame: str | None) -> Pose:
    """Of ENTITY or ENTITY/FRAME. With no frame, the cell's."""
    if frame is None:
        return IDENTITY
    if not (pose := frame_pose(frame, context.entities)):
        message = f"nobody has declared where {frame} is; publish it on twinloop/poses"
        raise FaultError(FaultCode.FIXTURE_NOT_SEEN, message)
    return pose


def _for_this_arm(context: Context, joints_rad: tuple[float, ...]) -> Array:
    if len(joints_rad) != len(names := context.profile.arm.names):
        message = f"joints_rad needs {len(names)} positions, for {', '.join(names)}"
        raise FaultError(FaultCode.BAD_GOAL, message)
    return np.array(joints_rad)


class MoveTo(Step):
    """Take the tool to a pose: straight, or else around whatever is in the way."""

    FLOWS: ClassVar[bool] = True
    FEELS: ClassVar[tuple[Force, ...]] = ()
    REFERENCES: ClassVar[tuple[str, ...]] = ("frame",)
    position_m: Vector
    rpy_rad: Vector | None = None
    """Left out, the tool does not turn."""
    frame: FrameName | None = None
    speed: Speed = 1.0
    blend_m: Blend = 0.0
    max_tilt_rad: Positive | None = None
    """By which the tool may tip on the way."""

    def run(self, context: Context) -> Wait[None]:
        given = Pose.from_rpy(self.position_m, self.rpy_rad or (0, 0, 0))
        # A fixture stands on the table, but the cell's frame is the robot's.
        goal = (
            declared_pose(context, self.frame) if self.frame else context.twin.correction
        ) @ given
        rotation = goal.rotation if self.rpy_rad else context.bound_for.rotation
        yield from travel(
            context,
            Pose(goal.position_m, rotation),
            speed=self.speed,
            blend_m=self.blend_m,
            max_tilt_rad=self.max_tilt_rad or math.inf,
        )


class MoveJointsTo(Step):
    FLOWS: ClassVar[bool] = True
    FEELS: ClassVar[tuple[Force, ...]] = ()
    joints_rad: Joints
    speed: Speed = 1.0
    blend_m: Blend = 0.0

    def run(self, context: Context) -> Wait[None]:
        goal_rad, seed = _for_this_arm(context, self.joints_rad), context.retries
        yield from context.do(
            MovePlanned(positions_rad=goal_rad, speed=self.speed, seed=seed, blend_m=self.blend_m)
        )


class GripTo(Step):
    """It ends when the fingers reach the gap, or close on something."""

    FEELS: ClassVar[tuple[Force, ...]] = ()
    NEEDS: ClassVar[tuple[str, ...]] = ("gripper",)
    gap_m: NonNegative

    def run(self, context: Context) -> Wait[None]:
        context.gripping = context.may_slip = False
        yield from context.do(Grip(self.gap_m))


class Pause(Step):
    FEELS: ClassVar[tuple[Force, ...]] = ()
    for_s: NonNegative = Field(le=3600)

    def run(self, context: Context) -> Wait[None]:
        yield from context.pause(self.for_s)


class JointsAt(Check):
    joints_rad: Joints
    within_rad: Positive = 0.01

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        off_rad = context.twin.measured_rad - _for_this_arm(context, self.joints_rad)
        off_rad = np.abs(off_rad - whole_turns_rad(context.profile, off_rad))
        if off_rad.max() <= self.within_rad:
            return None
        return f"{context.profile.arm.names[off_rad.argmax()]} is {off_rad.max():.3f} rad off"


class Gap(Check):
    """The fingers are this far apart."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper",)
    gap_m: NonNegative
    within_m: Positive = 0.002

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        if abs((gap_m := context.twin.gap_m) - self.gap_m) <= self.within_m:
            return None
        return f"the fingers are {gap_m * 1e3:.1f} mm apart, and not {self.gap_m * 1e3:g} mm"
