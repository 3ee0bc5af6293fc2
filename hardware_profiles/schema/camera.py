"""The RGB-D camera."""

from pydantic import Field

from hardware_profiles.documents import Section
from hardware_profiles.schema.sensor import Sensor
from hardware_profiles.schema.values import (
    NonNegative,
    Number,
    Placement,
    Positive,
    Topic,
)
from twinloop_types.images import Intrinsics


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
