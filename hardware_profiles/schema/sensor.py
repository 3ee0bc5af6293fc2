"""What every sensor declares."""

from hardware_profiles.documents import Section
from hardware_profiles.schema.values import (
    Positive,
    Rate,
    Revisions,
)


class Sensor(Section):
    revisions: Revisions = Revisions()
    frame: str
    """The frame_id of its messages."""
    rate_hz: Rate
    max_latency_s: Positive = 0.05
    """From measurement to arrival."""
