"""A rope of a given size, with what its class and its calibration add to it."""

import math
from dataclasses import replace

from hardware_profiles.calibration.document import Values
from hardware_profiles.schema.cell import RopeClass
from sim_bridge.world.rope import RopeMaterial

ROUND_ROD_TWIST_SHARE = 2 / 3


def of_class(rope: RopeClass, size: RopeMaterial) -> RopeMaterial:
    return with_twist(
        replace(
            size,
            segments=rope.segments,
            axial_stiffness_n=rope.axial_stiffness_n,
        ),
        wanted=rope.twists or bool(rope.axial_stiffness_n),
    )


def with_twist(rope: RopeMaterial, *, wanted: bool = True) -> RopeMaterial:
    """Unless it has its own, the twist stiffness of a round rod whose volume is constant."""
    if rope.twist_stiffness_nm2 or not wanted:
        return rope
    return replace(rope, twist_stiffness_nm2=ROUND_ROD_TWIST_SHARE * rope.bending_stiffness_nm2)


def calibrated(size: RopeMaterial, values: Values) -> RopeMaterial:
    """Stiffness and mass were measured whole, so they hold whatever diameter the camera sees."""
    twist_nm2 = values.get("twist_share", 0) * values["bending_stiffness_nm2"]
    rope = replace(
        size,
        modulus_pa=values["bending_stiffness_nm2"] / (math.pi * size.diameter_m**4 / 64),
        density_kg_m3=values["mass_kg_m"] / (math.pi * size.diameter_m**2 / 4),
        damping_s=values["damping_s"],
        twist_stiffness_nm2=values.get("twist_stiffness_nm2", twist_nm2 or None),
        friction_rad_m=values.get("internal_friction_rad_m", 0.0),
        drag_1_m=values.get("air_drag_1_m", 0.0),
    )
    return with_twist(rope, wanted=bool(size.twist_stiffness_nm2))
