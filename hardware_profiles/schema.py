"""The hardware profile: all that the rest of twinloop may know about a cell."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Document, Section
from twinloop_types.geometry import Array, Pose
from twinloop_types.signals import Intrinsics


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"{bounds[0]} is above {bounds[1]}; write [least, most]")
    return bounds


Number = Annotated[float, NOT_A_FLAG]
Positive = Annotated[float, Field(gt=0), NOT_A_FLAG]
NonNegative = Annotated[float, Field(ge=0), NOT_A_FLAG]
Rate = Annotated[float, Field(ge=1, le=1000), NOT_A_FLAG]
Vector = tuple[Number, Number, Number]
Range = Annotated[tuple[Number, Number], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
Topic = Annotated[
    str,
    Field(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$", max_length=200),
    # Always relative, so that no topic can escape the cell's namespace.
    AfterValidator(lambda name: name.lstrip("/")),
]


class Placement(Section):
    position_m: Vector
    rpy_rad: Vector

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.position_m, self.rpy_rad)


class Joint(Section):
    name: str
    range_rad: Range
    max_velocity_rad_s: Positive
    max_acceleration_rad_s2: Positive
    max_jerk_rad_s3: Positive
    max_effort_nm: Positive
    home_rad: Number

    @model_validator(mode="after")
    def _home_is_in_range(self) -> Self:
        if not self.range_rad[0] < self.home_rad < self.range_rad[1]:
            raise ValueError(f"home_rad {self.home_rad} must lie inside range_rad")
        return self


class Arm(Section):
    base_frame: str
    tool_site: str
    joints: tuple[Joint, ...] = Field(min_length=6, max_length=12)
    state_topic: Topic
    state_rate_hz: Rate
    command_topic: Topic
    speed_scaling_topic: Topic | None = None
    program_running_topic: Topic | None = None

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


class Gripper(Section):
    joint: str
    pad_geoms: tuple[str, str]
    pad_width_m: Positive
    opening: tuple[tuple[Number, NonNegative], ...] = Field(min_length=2)
    """Pairs of joint position and gap, from open to closed."""
    speed_rad_s: Positive
    force_n: Positive
    command_topic: Topic
    state_rate_hz: Rate

    @model_validator(mode="after")
    def _closes_steadily(self) -> Self:
        if any(b[0] <= a[0] or b[1] >= a[1] for a, b in pairwise(self.opening)):
            raise ValueError("along `opening` the joint must rise and the gap must fall")
        return self

    @property
    def max_gap_m(self) -> float:
        return self.opening[0][1]

    def gap_m(self, joint_rad: float) -> float:
        joints_rad, gaps_m = zip(*self.opening, strict=True)
        return float(np.interp(joint_rad, joints_rad, gaps_m))

    def joint_rad(self, gap_m: float) -> float:
        joints_rad, gaps_m = zip(*reversed(self.opening), strict=True)
        return float(np.interp(gap_m, gaps_m, joints_rad))


class Camera(Section):
    frame: str
    optical_pose: Placement
    width_px: int = Field(ge=16, le=4096)
    height_px: int = Field(ge=16, le=4096)
    focal_px: Positive
    rate_hz: Rate
    max_latency_s: Positive
    depth_noise_at_1m_m: NonNegative
    color_topic: Topic
    depth_topic: Topic
    info_topic: Topic
    reliable: bool = False

    @property
    def intrinsics(self) -> Intrinsics:
        width, height, focal = self.width_px, self.height_px, self.focal_px
        return Intrinsics(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


class WristSensor(Section):
    site: str
    frame: str
    topic: Topic
    rate_hz: Rate
    noise_n: NonNegative
    tool_mass_kg: NonNegative
    """The mass whose weight is in the readings: 0 if the driver removes it."""


class TouchSensor(Section):
    topic: Topic
    rate_hz: Rate
    rows: int = Field(ge=2, le=32)
    columns: int = Field(ge=2, le=32)
    pitch_m: Positive
    noise_n: NonNegative


class Control(Section):
    rate_hz: Annotated[float, Field(ge=20, le=250), NOT_A_FLAG]
    first_point_s: Annotated[float, Field(gt=0, le=0.05), NOT_A_FLAG]
    tool_speed_m_s: Positive
    tool_acceleration_m_s2: Positive
    joint_speed_rad_s: Positive
    settled_rad: Positive
    slow_lag_rad: Positive
    wait_lag_rad: Positive
    max_lag_rad: Positive
    max_stray_rad: Positive
    max_load_n: Positive
    state_timeout_s: Positive
    stall_timeout_s: Positive

    @model_validator(mode="after")
    def _lags_rise(self) -> Self:
        if not self.settled_rad < self.slow_lag_rad < self.wait_lag_rad < self.max_lag_rad:
            raise ValueError("settled_rad, slow_lag_rad, wait_lag_rad and max_lag_rad must rise")
        return self

    @property
    def period_s(self) -> float:
        return 1 / self.rate_hz


class Eyelet(Section):
    """A ring on a post. Its frame is at the bore's centre, x along the threading, z up."""

    position_m: Vector
    yaw_rad: Number
    bore_m: PositiveRange
    wire_radius_m: Positive

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.position_m, (0.0, 0.0, self.yaw_rad))

    @property
    def nominal_radius_m(self) -> float:
        return sum(self.bore_m) / 4


class RopeClass(Section):
    color: str = Field(pattern=r"^#[0-9A-Fa-f]{6}$")
    length_m: PositiveRange
    diameter_m: PositiveRange
    modulus_pa: PositiveRange
    density_kg_m3: PositiveRange
    pad_friction: PositiveRange
    max_tension_n: Positive

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.color[1:])
        return red, green, blue


class Cell(Section):
    confirmed: bool = False
    """The site has checked this geometry against the real cell."""
    table_height_m: Number
    work_x_m: Range
    work_y_m: Range
    eyelet: Eyelet
    rope: RopeClass

    @model_validator(mode="after")
    def _eyelet_is_above_table(self) -> Self:
        ring_m = self.eyelet.bore_m[1] / 2 + 2 * self.eyelet.wire_radius_m
        if self.eyelet.position_m[2] - ring_m < self.table_height_m:
            raise ValueError("the eyelet's ring reaches below the table; raise its position_m")
        return self

    def in_work_area(self, points_m: Array) -> np.ndarray:
        low, high = np.transpose([self.work_x_m, self.work_y_m])
        return np.asarray(((points_m[:, :2] >= low) & (points_m[:, :2] <= high)).all(axis=1))


class Profile(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    name: str = Field(min_length=1, max_length=80)
    model: Path
    """The robot's MJCF: a shipped model's name, or a path from the profile's folder."""
    arm: Arm
    gripper: Gripper
    camera: Camera
    wrist: WristSensor
    touch: TouchSensor
    control: Control
    cell: Cell
