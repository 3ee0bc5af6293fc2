"""The camera, the wrist's force sensor and the fingertips' touch."""

from pydantic import Field

from hardware_profiles.documents import Section
from hardware_profiles.schema.values import (
    NonNegative,
    Number,
    Placement,
    Positive,
    Rate,
    Revisions,
    Topic,
)
from twinloop_types.signals import Intrinsics


class Sensor(Section):
    revisions: Revisions = Revisions()
    frame: str
    """The frame_id of its messages."""
    rate_hz: Rate
    max_latency_s: Positive = 0.05
    """From measurement to arrival."""


class CameraCalibration(Section):
    width_px: int = Field(ge=16, le=4096)
    height_px: int = Field(ge=16, le=4096)
    fx_px: Positive
    fy_px: Positive
    cx_px: Number
    cy_px: Number
    distortion_model: str = "plumb_bob"
    distortion: tuple[Number, ...] = ()


class Camera(Sensor):
    optical_pose: Placement
    """In the cell's frame. An optical frame looks along z, with y down the image."""
    calibration: CameraCalibration
    depth_noise_at_1m_m: NonNegative
    color_topic: Topic
    depth_topic: Topic
    info_topic: Topic

    @property
    def intrinsics(self) -> Intrinsics:
        return Intrinsics(**self.calibration.model_dump(exclude={"distortion_model", "distortion"}))


class WristSensor(Sensor):
    site: str
    """The model's site where it sits. Its axes must be the tool's."""
    topic: Topic
    noise_n: NonNegative
    tool_mass_kg: NonNegative
    """The mass whose weight is in the readings, before any payload: 0 if the driver removes it."""


class TouchSensor(Sensor):
    topic: Topic
    rows: int = Field(ge=2, le=32)
    columns: int = Field(ge=2, le=32)
    pitch_m: Positive
    noise_n: NonNegative
