"""One rope's material."""

from collections.abc import Mapping
from typing import Literal

from hardware_profiles.calibration.document import Calibration

LIMITS = {
    "sag_length_m": (0.005, 5.0),
    "mass_kg_m": (1e-4, 10.0),
    "bending_stiffness_nm2": (1e-10, 2e4),
    "damping_s": (1e-4, 10.0),
    "pad_friction": (0.01, 5.0),
}
FROM_TRACKS = {
    "twist_share": (0.01, 100.0),
    "air_drag_1_m": (0.0, 10.0),
    "internal_friction_rad_m": (0.0, 100.0),
    "grip_give_m": (1e-4, 1.0),
    "kink_share": (0.0, 1.0),
    "marked_length_m": (0.01, 20.0),
}
"""The last three are of the tracks themselves, and only a replay uses them."""
_OPTIONAL = {"twist_stiffness_nm2": (1e-10, 2e4), **FROM_TRACKS}


class RopeCalibration(Calibration):
    kind: Literal["rope"]

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return LIMITS | {name: each for name, each in _OPTIONAL.items() if name in self.parameters}
