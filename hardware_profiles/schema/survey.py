"""How surely `twinloop survey` measured what it wrote into a profile."""

from pydantic import Field

from hardware_profiles.documents import Section
from hardware_profiles.schema.values import NonNegative


class Survey(Section):
    """Standard deviations. What the survey could not measure is left out."""

    table_height_sigma_m: NonNegative
    table_slope_sigma: NonNegative
    touch_sigma_m: NonNegative
    """Of the height at which the fingertips meet the table, at the worst place in the work area."""
    tool_length_sigma_m: NonNegative
    joint_zero_sigmas_rad: dict[str, NonNegative] = Field(default_factory=dict, max_length=12)
    camera_sigma_m: NonNegative | None = None
    """Of where the camera places a point, at the worst place in the work area."""
    depth_scale_sigma: NonNegative | None = None
    focal_scale_sigma: NonNegative | None = None
    gap_sigma_m: NonNegative | None = None
    wrist_offset_sigma_n: NonNegative | None = None
    """On each axis, with what posture and warmth add."""
    payload_sigma_kg: NonNegative | None = None
    fixture_sigmas_m: dict[str, NonNegative] = Field(default_factory=dict, max_length=100)
