"""A rope of a given size, made of a calibration's material."""

import math
from dataclasses import replace

from hardware_profiles.calibration.document import Values
from sim_bridge.world.rope import RopeMaterial


def calibrated(size: RopeMaterial, values: Values) -> RopeMaterial:
    """Stiffness and mass were measured whole, so they hold whatever diameter the camera sees."""
    return replace(
        size,
        modulus_pa=values["bending_stiffness_nm2"] / (math.pi * size.diameter_m**4 / 64),
        density_kg_m3=values["mass_kg_m"] / (math.pi * size.diameter_m**2 / 4),
        damping_s=values["damping_s"],
        twist_stiffness_nm2=values.get("twist_stiffness_nm2"),
    )
