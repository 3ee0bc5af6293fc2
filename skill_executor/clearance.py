"""How near the hand may come to the eyelet."""

from hardware_profiles.schema import Profile

_RING_CLEARANCE_M = 0.006
"""Between pad and ring. It covers the 2 mm to which the eyelet's place is known."""


def standoff_m(profile: Profile) -> float:
    """The nearest that the tool's centre comes to the eyelet's plane."""
    return profile.gripper.pad_width_m / 2 + profile.cell.eyelet.wire_radius_m + _RING_CLEARANCE_M
