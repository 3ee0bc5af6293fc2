"""Gates of the rope's elasticity: sag, twist and stretch, each from a clamp.

A rest shape does not depend on damping, so each rope is damped critically, to settle soonest.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.integrate import solve_bvp

from hardware_profiles.schema import Profile
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.gates.specimens import ropes
from sim_bridge.rods.experiment import Experiment
from sim_bridge.world.calibrated_rope import with_twist
from sim_bridge.world.rope import RopeMaterial
from twinloop_types.geometry import GRAVITY_M_S2, Array

_SETTLE_S = (0.2, 10.0)
_ADVICE = "Declare a stiffer or shorter rope in `cell.rope`"


def elastic_gates(profile: Profile) -> list[Gate]:
    specimens = ropes(profile)
    most_n = profile.cell.rope.max_tension_n
    return [
        *(sag_gate(name, rope) for name, rope in specimens.items()),
        *(twist_gate(name, rope) for name, rope in specimens.items()),
        *(stretch_gate(name, rope, most_n) for name, rope in specimens.items()),
    ]


def elastica_sag(load: float) -> float:
    """A level cantilever's sag over its length, for any deflection. `load` is w L³ / EI."""

    def slopes(along: Array, state: Array) -> Array:
        angle, curvature, _ = state
        return np.array([curvature, -load * (1 - along) * np.cos(angle), np.sin(angle)])

    def ends(clamp: Array, tip: Array) -> Array:
        return np.array([clamp[0], tip[1], clamp[2]])

    # A limp rope does all its turning near the clamp.
    along, rate = np.linspace(0, 1, 200) ** 3, 1 + math.sqrt(load)
    tip_rad, left = min(load / 6, math.pi / 2), np.exp(-rate * along)
    guess = [tip_rad * (1 - left), tip_rad * rate * left, math.sin(tip_rad) * along]
    return float(solve_bvp(slopes, ends, along, np.array(guess), max_nodes=10_000).y[2, -1])


def _settled(
    rig: Rig,
    rope: RopeMaterial,
    slowest_rad_s: float,
    *,
    gravity_m_s2: tuple[float, float, float],
    wrench: tuple[float, ...] = (0.0,) * 6,
) -> tuple[Array, Array]:
    """Along x from a clamp at the origin, the first segment's centre, and loaded at the last's.

    Returns the last segment's centre and rotation.
    """
    rope = replace(rope, damping_s=2 / slowest_rad_s, friction_rad_m=0)
    motion = rig.run(
        Experiment(
            rope=rope,
            frame_s=float(np.clip(8 * rope.damping_s, *_SETTLE_S)),
            frames=1,
            fixed=True,
            gravity_m_s2=np.array(gravity_m_s2),
            wrenches=np.array(wrench),
        )
    )
    return motion.centres_m[-1, -1], motion.rotations[-1, -1]


def _between_centres(rig: Rig, rope: RopeMaterial) -> RopeMaterial:
    """As long from its first centre to its last, at the rig's resolution."""
    segments = rig.segments(rope.segments)
    length_m = (rope.length_m - rope.segment_m) * segments / (segments - 1)
    return replace(rope, length_m=length_m, segments=segments)


def sag_gate(name: str, rope: RopeMaterial) -> Gate:
    """A piece with the cell's segments, long enough to droop far and short of hanging straight."""
    segment_m, mass_kg_m = rope.segment_m, rope.mass_kg_m
    sag_length_m = (rope.bending_stiffness_nm2 / (mass_kg_m * GRAVITY_M_S2)) ** (1 / 3)
    count = int(np.clip(round(2 * sag_length_m / segment_m), 6, rope.segments))
    overhang_m = (count - 0.5) * segment_m
    load = (overhang_m / sag_length_m) ** 3
    slowest_rad_s = 3.516 * math.sqrt(GRAVITY_M_S2 / overhang_m / min(load, 8))

    def measure(rig: Rig) -> list[float]:
        segments = rig.segments(count)
        half_m = overhang_m / (2 * segments - 1)
        piece = replace(rope, length_m=overhang_m + half_m, segments=segments)
        centre_m, rotation = _settled(rig, piece, slowest_rad_s, gravity_m_s2=(0, 0, -GRAVITY_M_S2))
        return [-1000 * (centre_m[2] + half_m * rotation[2, 0])]

    sag = Answer.within(0.03, "sag", 1000 * overhang_m * elastica_sag(load), "mm")
    return Gate(f"cantilever, {name}", [sag], measure, advice=_ADVICE)


def twist_gate(name: str, rope: RopeMaterial) -> Gate:
    rope, between_m = with_twist(rope), rope.length_m - rope.segment_m
    stiffness_nm2 = rope.twist_stiffness_nm2 or 0.0
    # A turn of about a radian, well short of buckling.
    torque_nm = min(stiffness_nm2, rope.bending_stiffness_nm2) / rope.length_m
    inertia_kg_m = rope.mass_kg / rope.length_m * rope.diameter_m**2 / 8
    slowest_rad_s = math.pi / 2 / rope.length_m * math.sqrt(stiffness_nm2 / inertia_kg_m)

    def measure(rig: Rig) -> list[float]:
        wrench = (0, 0, 0, torque_nm, 0, 0)
        _, rotation = _settled(
            rig, _between_centres(rig, rope), slowest_rad_s, gravity_m_s2=(0, 0, 0), wrench=wrench
        )
        return [math.atan2(rotation[2, 1], rotation[1, 1])]

    angle = Answer.within(0.01, "angle", torque_nm * between_m / stiffness_nm2, "rad")
    return Gate(f"twist, {name}", [angle], measure, advice=_ADVICE)


def stretch_gate(name: str, rope: RopeMaterial, load_n: float) -> Gate:
    """It hangs, under its own weight and a load, with strain = tension / EA."""
    stiffness_n = rope.axial_stiffness_n or rope.modulus_pa * math.pi * rope.diameter_m**2 / 4
    between_m = rope.length_m - rope.segment_m
    load_n = min(load_n, 0.1 * stiffness_n)  # No rope is linear far beyond this strain.
    rope = replace(rope, axial_stiffness_n=stiffness_n)
    slowest_rad_s = math.pi / 2 / rope.length_m * math.sqrt(stiffness_n / rope.mass_kg_m)

    def measure(rig: Rig) -> list[float]:
        down, wrench = (GRAVITY_M_S2, 0, 0), (load_n, 0, 0, 0, 0, 0)
        centre_m, _ = _settled(
            rig, _between_centres(rig, rope), slowest_rad_s, gravity_m_s2=down, wrench=wrench
        )
        return [1000 * (centre_m[0] - between_m)]

    mean_tension_n = load_n + rope.mass_kg * GRAVITY_M_S2 / 2
    extension = Answer.within(
        0.01, "extension", 1000 * mean_tension_n * between_m / stiffness_n, "mm"
    )
    return Gate(f"stretch, {name}", [extension], measure, advice=_ADVICE)
