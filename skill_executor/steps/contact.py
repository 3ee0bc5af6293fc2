"""Steps that work against a surface: `move_until_contact`, `press` and `slide`."""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial.transform import Rotation

from hardware_profiles.documents import NOT_A_FLAG
from hardware_profiles.schema import Profile
from hardware_profiles.schema.entities import EntityName, FrameName
from hardware_profiles.schema.values import NonNegative, Positive, Vector
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.twin.admittance import AXES, stable_damping, why_not_compliant
from skill_executor.context import Context, Wait
from skill_executor.parts.target import frame_now
from skill_executor.steps.base import Distance, Force, Step
from twinloop_types.entities import TABLE
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose, unit
from twinloop_types.motion import Comply, Probe

_Axis = Literal["x", "y", "z", "roll", "pitch", "yaw"]
_SOFTER = 3.0
"""Stretched out, an arm gives so many times as much as at home."""


class _AlongDirection(Step):
    REFERENCES: ClassVar[tuple[str, ...]] = ("frame",)
    direction: Vector = (0.0, 0.0, -1.0)
    frame: FrameName | None = None
    """In which `direction` is given. Left out, the cell's."""

    @model_validator(mode="after")
    def _points_somewhere(self) -> Self:
        if not any(self.direction):
            raise ValueError("`direction` is all zeros; give one such as [0, 0, -1]")
        return self

    def _axes(self, context: Context) -> Array:
        return (frame_now(context, self.frame) if self.frame else IDENTITY).rotation


class MoveUntilContact(_AlongDirection):
    """Straight on until something is felt. It ends 0.1 mm from that."""

    FEELS: ClassVar[tuple[Force, ...]] = ()
    within_m: Distance
    anywhere: bool = False
    """Contact may come where the twin knows of nothing, so all of the way is slow."""

    def run(self, context: Context) -> Wait[None]:
        way_m = self.within_m * self._axes(context) @ unit(np.array(self.direction))
        context.gripping = context.may_slip = False  # To the pads, a touch is like a slip.
        goal = context.twin.cell_from_tool.shifted(way_m)
        yield from context.do(Probe(goal, throughout=self.anywhere))
        if not context.twin.touched:
            message = f"nothing was felt within {self.within_m * 1e3:g} mm"
            raise FaultError(FaultCode.TRAVEL_LIMIT, message)


class _Pressing(_AlongDirection):
    """The task frame is at the tool, and its -z is `direction`."""

    NEEDS: ClassVar[tuple[str, ...]] = ("wrist",)
    FEELS: ClassVar[tuple[Force, ...]] = ("wrist_load_n",)
    REFERENCES: ClassVar[tuple[str, ...]] = ("frame", "against")
    ALSO: ClassVar[tuple[str, ...]] = (TABLE,)
    force_n: Positive
    against: EntityName = TABLE
    max_force_n: Positive | None = None
    """Left out, 10 N more than `force_n`."""
    max_travel_m: Distance = 0.01
    yields: tuple[_Axis, ...] = ("z",)
    """The rest are rigid."""
    stiffness: tuple[NonNegative, ...] = ()
    """For each of those, in N/m or Nm/rad. Left out, 0."""
    damping: tuple[Positive, ...] = ()
    """For each of those, in Ns/m or Nms/rad. Left out, the twin chooses."""

    @model_validator(mode="after")
    def _can_press(self) -> Self:
        if "z" not in self.yields or len(set(self.yields)) < len(self.yields):
            raise ValueError("`yields` names each axis once, and z, which presses, among them")
        if {len(self.stiffness), len(self.damping)} - {0, len(self.yields)}:
            raise ValueError("give a stiffness or a damping for each axis of `yields`, or none")
        if self.stiffness and self.stiffness[self.yields.index("z")]:
            raise ValueError("give z a stiffness of 0, or a spring would take up some of force_n")
        if self.max_force_n and self.max_force_n <= self.force_n:
            raise ValueError("give a max_force_n that is more than force_n")
        return self

    def misfit(self, profile: Profile) -> str | None:
        if why := why_not_compliant(profile, self.max_force_n or self.force_n):
            return why
        kinematics, home_rad = Kinematics(profile), profile.arm.per_joint("home_rad")
        task = Pose(kinematics.forward(home_rad).position_m, self._task_axes(np.eye(3)))
        compliance, delay_s = kinematics.compliance(home_rad, task), profile.control.servo_delay_s
        try:  # At its most lenient. The twin checks again, in the pose that the arm then has.
            stable_damping(profile, _SOFTER * compliance, *self._gains, delay_s, holding=True)
        except FaultError as error:
            return error.fault.message
        return None

    def _comply(self, context: Context, way_m: Array, speed_m_s: float, for_s: float) -> Wait[None]:
        twin, most_n = context.twin, context.profile.control.max_load_n
        # Where it was sent. A tool that is pressed on stands back from there.
        tool = twin.correction @ context.kinematics.forward(twin.twin_rad)
        stiffness, damping = self._gains
        yield from context.do(
            Comply(
                cell_from_tool=tool.shifted(way_m),
                speed_m_s=speed_m_s,
                cell_from_task=Pose(tool.position_m, self._task_axes(self._axes(context))),
                touching=(self.against,),
                max_force_n=self.max_force_n or min(self.force_n + 10, most_n),
                max_travel_m=self.max_travel_m,
                stiffness=stiffness,
                damping=damping,
                wrench=-self.force_n * np.eye(6)[2],
                for_s=for_s,
                loaded_first=True,
            )
        )

    @property
    def _gains(self) -> tuple[Array, Array]:
        stiffness, damping, axes = (
            np.full(6, math.inf),
            np.zeros(6),
            [*map(AXES.index, self.yields)],
        )
        stiffness[axes], damping[axes] = self.stiffness or 0.0, self.damping or 0.0
        return stiffness, damping

    def _task_axes(self, axes: Array) -> Array:
        """The given frame's, turned no more than it takes."""
        turn, _ = Rotation.align_vectors(np.array(self.direction), [0, 0, -1])
        return np.asarray(axes @ turn.as_matrix())


class Press(_Pressing):
    """Press with a force, and hold it. The tool stays pressed on."""

    for_s: NonNegative = Field(0.5, le=3600)

    def run(self, context: Context) -> Wait[None]:
        context.gripping = context.may_slip = False
        yield from self._comply(context, np.zeros(3), 0.001, self.for_s)


class Slide(_Pressing):
    """Go along a surface, pressing on it with a force. The tool stays pressed on."""

    by_m: Vector
    """In `frame`. What there is of it along `direction` is left to the surface."""
    speed_m_s: Annotated[float, Field(gt=0, le=0.05), NOT_A_FLAG] = 0.005

    def run(self, context: Context) -> Wait[None]:
        context.gripping = context.may_slip = False
        into, by_m = unit(np.array(self.direction)), np.array(self.by_m)
        way_m = self._axes(context) @ (by_m - (by_m @ into) * into)
        yield from self._comply(context, way_m, self.speed_m_s, 0.0)
