"""The wrist's force sensor and the fingertips' touch."""

from pydantic import Field

from hardware_profiles.schema.sensor import Sensor
from hardware_profiles.schema.values import (
    NonNegative,
    Positive,
    Topic,
)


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
