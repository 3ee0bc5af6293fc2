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
TWIST_LIMITS = {"twist_stiffness_nm2": (1e-10, 2e4)}


class RopeCalibration(Calibration):
    kind: Literal["rope"]

    def limits(self) -> Mapping[str, tuple[float, float]]:
        twists = set(TWIST_LIMITS) & set(self.parameters)
        return LIMITS | (TWIST_LIMITS if twists else {})
