"""What is believed of each parameter: from measurements, an earlier fit, or the rope's class."""

from dataclasses import dataclass

import numpy as np

from hardware_profiles.calibration.rope import RopeCalibration
from hardware_profiles.schema.cell import RopeClass
from sim_bridge.calibration.rope.posterior import Evidence
from sim_bridge.calibration.spread import Unknown, spread_fields
from twinloop_types.geometry import GRAVITY_M_S2, Array

SAG = Unknown("sag_length_m", 0.015, 1.5, log=True)
MASS = Unknown("mass_kg_m", 0.0005, 2.0, log=True)
DAMPING = Unknown("damping_s", 0.003, 0.3, log=True)
FRICTION = Unknown("pad_friction", 0.05, 3.0, log=True)
TWIST = Unknown("twist_stiffness_nm2", 1e-7, 10.0, log=True)
_SCALE_DOUBT, _DIAMETER_DOUBT = 0.02, 0.03
DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Belief:
    unknown: Unknown
    best: float
    draws: Array
    measured: bool = True
    """If not, it is never called identified, however narrow the class is."""

    def at(self, shares: Array) -> Array:
        return np.asarray(np.quantile(self.draws, shares))

    def allows(self, value: float) -> bool:
        return bool(self.draws.min() <= value <= self.draws.max())

    @property
    def is_vague(self) -> bool:
        fields = spread_fields([self.unknown], np.array([self.best]), self.draws[:, None])
        return not fields["parameters"][self.unknown.name].identified


def _shares(random: np.random.Generator) -> Array:
    return random.permutation((np.arange(DRAWS) + 0.5) / DRAWS)


def from_evidence(evidence: Evidence, random: np.random.Generator) -> Belief:
    return Belief(evidence.unknown, evidence.best, evidence.quantiles(_shares(random)))


def from_previous(previous: RopeCalibration, name: str, random: np.random.Generator) -> Belief:
    """With the same range, so that updating again and again never narrows it."""
    parameter, tail = previous.parameters[name], (1 - previous.coverage) / 2 + 1 / DRAWS
    low, high = parameter.range
    draws = np.interp(_shares(random), [tail, 0.5, 1 - tail], [low, parameter.value, high])
    unknown = Unknown(
        name, parameter.searched[0], parameter.searched[1], log=parameter.searched[0] > 0
    )
    return Belief(unknown, parameter.value, draws, parameter.identified)


def from_class(rope: RopeClass, seen_m: list[float], random: np.random.Generator) -> list[Belief]:
    """Of all but the twist. A diameter that was seen narrows the mass."""
    diameters_m = random.uniform(*rope.diameter_m, DRAWS)
    if seen_m:
        diameters_m = np.median(seen_m) * np.exp(random.normal(0, _DIAMETER_DOUBT, DRAWS))
    densities_kg_m3 = random.uniform(*rope.density_kg_m3, DRAWS)
    moduli_pa = Unknown("", rope.modulus_pa[0], rope.modulus_pa[1], log=True).at(_shares(random))
    drawn = {
        SAG: np.cbrt(moduli_pa * diameters_m**2 / (16 * GRAVITY_M_S2 * densities_kg_m3)),
        MASS: densities_kg_m3 * np.pi * diameters_m**2 / 4,
        DAMPING: DAMPING.at(_shares(random)),
        FRICTION: np.interp(_shares(random), [0, 1], rope.pad_friction),
    }
    return [Belief(each, float(np.median(draws)), draws, False) for each, draws in drawn.items()]


def from_scales(mass_kg_m: float, random: np.random.Generator) -> Belief:
    return Belief(MASS, mass_kg_m, mass_kg_m * np.exp(random.normal(0, _SCALE_DOUBT, DRAWS)))


def bending_stiffness(sag: Belief, mass: Belief) -> Belief:
    low, high, best = GRAVITY_M_S2 * np.array(
        [MASS.low * SAG.low**3, MASS.high * SAG.high**3, mass.best * sag.best**3]
    )
    unknown = Unknown("bending_stiffness_nm2", low, high, log=True)
    draws = GRAVITY_M_S2 * mass.draws * sag.draws**3
    return Belief(unknown, best, draws, sag.measured and mass.measured)
