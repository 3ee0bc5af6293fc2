"""How near the hand may come to the eyelet, and how much rope must pass."""

from hardware_profiles.schema import Profile
from twinloop_tasks.common.equipment import Eyelet

EACH_SIDE_M = 0.08
"""Of the eyelet: the rope that must be left there."""

_RING_CLEARANCE_M = 0.006
"""Between pad and ring. It covers the 2 mm to which the eyelet's place is known."""


def standoff_m(profile: Profile) -> float:
    """The nearest that the tool's centre comes to the eyelet's plane."""
    return (
        profile.gripper.pad_width_m / 2 + Eyelet.of(profile.cell).wire_radius_m + _RING_CLEARANCE_M
    )
