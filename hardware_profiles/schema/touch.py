"""The wrist's force sensor and the fingertips' touch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.schema.sensor import Sensor
from hardware_profiles.schema.values import (
    NonNegative,
    Positive,
    Range,
    Rate,
    Topic,
    Vector,
)
from twinloop_types.geometry import Array, Pose


class ContactSensor(Sensor):
    delay_s: Range = (0.0, 0.0)
    """The least and the most by which a reading arrives late."""
    dropout_share: Annotated[NonNegative, Field(lt=1)] = 0.0
    """The share of readings that never arrive."""

    @model_validator(mode="after")
    def _is_in_time(self) -> Self:
        if self.delay_s[0] < 0 or self.delay_s[1] > self.max_latency_s:
            raise ValueError(
                f"delay_s must lie between 0 and max_latency_s, which is {self.max_latency_s:g}"
            )
        return self


class WristSensor(ContactSensor):
    site: str
    """The model's site where it sits. Its axes must be the tool's."""
    topic: Topic
    noise_n: NonNegative
    drift_n_s: NonNegative = 0.0
    """The fastest that its offset changes. A load that changes as slowly is taken for drift."""
    tool_mass_kg: NonNegative
    """The mass whose weight is in the readings, before any payload: 0 if the driver removes it."""
    contact_n: Positive = 1.0
    """The least load that counts as contact."""
    sign: Literal[1, -1] = 1
    """1 if it reports the force on the tool, and -1 if the force that the tool applies."""
    rpy_rad: Vector = (0.0, 0.0, 0.0)
    """The axes of its messages, in the site's frame."""
    offset_n: Vector | None = None
    """What it reads with no load and the tool pointing down, in the site's axes."""
    max_offset_n: Positive = 10.0
    """The most that it reads with no load, besides. No more is ever zeroed away unasked."""
    posture_error_n_rad: NonNegative = 0.0
    """The most that its offset changes as the tool turns."""
    zeroed_at_program_start: bool = False
    """For the plant: the robot zeroes it whenever its program starts, under any load."""

    def weighed_kg(self, payload_kg: float) -> float:
        """The mass whose weight is in the readings."""
        return self.tool_mass_kg and self.tool_mass_kg + payload_kg

    @property
    def site_from_message(self) -> Array:
        """Turns a force as it is reported into the force on the tool, in the site's axes."""
        return self.sign * Pose.from_rpy((0, 0, 0), self.rpy_rad).rotation


class TouchSensor(ContactSensor):
    topic: Topic
    rows: int = Field(ge=2, le=32)
    columns: int = Field(ge=2, le=32)
    pitch_m: Positive
    noise_n: NonNegative
    drift_n_s: NonNegative = 0.0
    """The fastest that one taxel's offset changes."""


class GelSensor(ContactSensor):
    """Cameras behind gels that are printed with dark markers, on one finger or on both."""

    rate_hz: Annotated[Rate, Field(le=120)]
    left_topic: Topic | None = None
    """Colour images from the first of the gripper's pads."""
    right_topic: Topic | None = None
    width_px: int = Field(320, ge=96, le=1920)
    height_px: int = Field(240, ge=96, le=1920)
    tip: Literal["down", "up", "left", "right"] = "down"
    """Where the fingertip lies in each image."""
    normal_n_per_unit: Positive
    """The squeeze for each unit of indentation that the tracker reads."""
    shear_n_per_px: Positive
    """The shear for each pixel of the markers' mean displacement."""
    noise_levels: Annotated[NonNegative, Field(le=30)] = 2.0
    """Standard deviation of a pixel, in 8-bit levels."""

    @model_validator(mode="after")
    def _has_its_topics(self) -> Self:
        if self.left_topic == self.right_topic:
            raise ValueError("give left_topic, right_topic, or a different topic for each")
        return self

    @property
    def fingers(self) -> dict[int, str]:
        """The profile's key of each topic, by the index of its pad."""
        topics = {"gel.left_topic": self.left_topic, "gel.right_topic": self.right_topic}
        return {finger: key for finger, key in enumerate(topics) if topics[key]}

    @property
    def quarter_turns(self) -> int:
        """Anticlockwise, from an image whose fingertip is down."""
        return ("down", "right", "up", "left").index(self.tip)
