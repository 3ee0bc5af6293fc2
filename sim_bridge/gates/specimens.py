"""The ropes that a profile declares, as the gates try them."""

import itertools

from hardware_profiles.schema import Profile
from sim_bridge.world.calibrated_rope import calibrated, of_class
from sim_bridge.world.rope import RopeMaterial


def class_corners(profile: Profile) -> list[RopeMaterial]:
    """At the least density. The first is the shortest, thinnest and softest."""
    rope = profile.cell.rope
    return [
        of_class(
            rope,
            RopeMaterial(
                length_m=length_m,
                diameter_m=diameter_m,
                modulus_pa=modulus_pa,
                density_kg_m3=rope.density_kg_m3[0],
            ),
        )
        for length_m, diameter_m, modulus_pa in itertools.product(
            rope.length_m, rope.diameter_m, rope.modulus_pa
        )
    ]


def softest(profile: Profile) -> RopeMaterial:
    """Its segments are the shortest and lightest too, so it is the first to buzz."""
    return class_corners(profile)[0]


def ropes(profile: Profile) -> dict[str, RopeMaterial]:
    """The ends of the class, and the calibrated rope at the class's least size."""
    least, *_, most = class_corners(profile)
    found = {"softest rope": least, "stiffest rope": most}
    if calibration := profile.calibration.rope:
        found["calibrated rope"] = calibrated(least, calibration.best)
    return found
