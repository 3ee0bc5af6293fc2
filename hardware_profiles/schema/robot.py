"""The arm and the gripper."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.values import (
    NonNegative,
    Number,
    Placement,
    Positive,
    PositiveRange,
    Range,
    Rate,
    Revisions,
    Topic,
)
from twinloop_types.geometry import Array

MAX_JOINTS = 12
DriverOptions = dict[str, bool | int | float | str]


class Joint(Section):
    """For a joint that slides, read metres for radians and newtons for newton-metres."""

    name: str
    range_rad: Range
    """For a continuous joint, how far twinloop may wind it."""
    continuous: bool = False
    """Its driver may report it wrapped to one turn."""
    max_velocity_rad_s: Positive
    max_acceleration_rad_s2: Positive
    max_jerk_rad_s3: Positive
    max_effort_nm: Positive
    home_rad: Number
    deadband_rad: Annotated[float, Field(ge=0, le=0.02), NOT_A_FLAG] = 0.0
    """How far short friction may leave it, under a torque controller with no integral term."""

    @model_validator(mode="after")
    def _home_is_in_range(self) -> Self:
        if not self.range_rad[0] < self.home_rad < self.range_rad[1]:
            raise ValueError(f"home_rad {self.home_rad} must lie inside range_rad")
        return self


class Quirks(Section):
    """A vendor's habits, which the plant plays."""

    reflex_step_rad: Positive | None = None
    """Under direct position commands, the arm stops itself if their step changes by this much."""
    deaf_for_s: NonNegative = 0.0
    """Commands are dropped silently for this long after the driver starts."""


class Arm(Section):
    revisions: Revisions = Revisions()
    base_frame: str
    tool_site: str
    """The model's site whose z points out of the fingers and whose x is their travel."""
    joints: tuple[Joint, ...] = Field(min_length=1, max_length=MAX_JOINTS)
    link_poses: dict[str, Placement] = Field(default_factory=dict)
    """This robot's calibrated kinematics: each named body's pose in its parent."""
    driver: str = "trajectory_topic"
    """trajectory_topic, trajectory_action, forward_position, joint_state, or a plug-in's name."""
    driver_options: DriverOptions = Field(default_factory=dict)
    """For a plug-in."""
    command_topic: Topic
    """The driver's topic or action."""
    setpoint_rate_hz: Rate = 250.0
    """How often drivers that do not interpolate are sent a position."""
    state_topic: Topic
    state_rate_hz: Rate
    speed_scaling_topic: Topic | None = None
    """A Float64, in percent."""
    program_running_topic: Topic | None = None
    """A latched Bool."""
    admittance_controller: Topic | None = None
    """The name of ros2_controllers' own, if it is chained behind the trajectory controller."""
    quirks: Quirks = Quirks()

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        if len(set(self.names)) < len(self.joints):
            raise ValueError("two joints have the same name; list each once")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    def per_joint(self, field: str) -> Array:
        return np.array([getattr(joint, field) for joint in self.joints], float)


class EffortScale(Section):
    """For a driver whose effort is not the force in newtons."""

    full: Positive
    """The effort that asks for the greatest force."""
    force_n: PositiveRange
    """At no effort, and at the full one."""

    def force_at_n(self, effort: float) -> float:
        return float(np.interp(abs(effort), (0.0, self.full), self.force_n))


class Gripper(Section):
    revisions: Revisions = Revisions()
    joint: str
    """The driven joint. Its position is in radians, or in metres if it slides."""
    pad_geoms: tuple[str, str]
    pad_width_m: Positive
    opening: tuple[tuple[Number, NonNegative], ...] = Field(min_length=2)
    """Pairs of joint position and gap in metres, from open to closed."""
    pad_offset_m: Annotated[float, Field(ge=-0.02, le=0.02), NOT_A_FLAG] | None = None
    """How much further apart the pads are than in the model. `opening` must include it."""
    speed_m_s: Positive
    """Of the gap, on average."""
    force_n: Positive
    effort_scale: EffortScale | None = None
    reported_closed: Number | None = None
    """What the driver calls the last position of `opening`, if it scales the joint differently."""
    steps: int = Field(230, ge=10)
    """The stroke is reported in this many steps."""
    driver: str = "forward_position"
    """parallel_gripper_command, gripper_command, franka_hand, forward_position, joint_state, or a
    plug-in's name."""
    driver_options: DriverOptions = Field(default_factory=dict)
    command_topic: Topic
    """The driver's topic or action."""
    state_topic: Topic | None = None
    """If it is not the arm's."""
    state_rate_hz: Rate

    @model_validator(mode="after")
    def _closes_steadily(self) -> Self:
        moves, closings = np.diff(self.opening, axis=0).T
        if not ((closings < 0).all() and (moves * moves[0] > 0).all()):
            raise ValueError("along `opening` the gap must fall and the joint move one way")
        if self._reported_scale <= 0:
            raise ValueError("reported_closed must lie on the closed side of the first `opening`")
        return self

    @property
    def effort(self) -> float:
        """What to ask the driver for, to grip with `force_n`."""
        if scale := self.effort_scale:
            return float(np.interp(self.force_n, scale.force_n, (0.0, scale.full)))
        return self.force_n

    def to_driver(self, position: float) -> float:
        open_at = self.opening[0][0]
        return open_at + (position - open_at) * self._reported_scale

    def from_driver(self, reported: float) -> float:
        open_at = self.opening[0][0]
        return open_at + (reported - open_at) / self._reported_scale

    @property
    def _reported_scale(self) -> float:
        (open_at, _), (closed_at, _) = self.opening[0], self.opening[-1]
        reported = closed_at if self.reported_closed is None else self.reported_closed
        return (reported - open_at) / (closed_at - open_at)

    @property
    def max_gap_m(self) -> float:
        return self.opening[0][1]

    @property
    def stroke(self) -> float:
        return abs(self.opening[-1][0] - self.opening[0][0])

    def gap_m(self, position: float) -> float:
        positions, gaps_m = zip(*sorted(self.opening), strict=True)
        return float(np.interp(position, positions, gaps_m))

    def position(self, gap_m: float) -> float:
        positions, gaps_m = zip(*reversed(self.opening), strict=True)
        return float(np.interp(gap_m, gaps_m, positions))
