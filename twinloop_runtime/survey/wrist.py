"""The wrist's offset and the tool's weight, from its readings at rest."""

import math
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.geometry import DOWN_M_S2, GRAVITY_M_S2, Array

_WARM_UP_S = 60.0
_SURE_SIGMAS = 2.0
_INDEPENDENT = 3
"""What posture adds is smooth, so the readings are worth only so many."""


@dataclass(frozen=True, eq=False)
class WristFit:
    offset_n: Array
    """With the tool pointing down, and `corrected_kg` allowed for."""
    offset_sigma_n: float
    heavier_kg: float
    heavier_sigma_kg: float
    corrected_kg: float
    """As much of it as is sure, and as a profile can say."""
    scatter_n: float
    """What posture adds, on each axis."""


def fit_wrist(profile: Profile, rotations: Array, forces_n: Array) -> WristFit:
    """`rotations` are the tool's. The forces are in the axes of the wrist's site."""
    wrist, tool = profile.wrist, profile.cell.tool
    pulls_m_s2 = DOWN_M_S2 @ rotations @ tool.pose.rotation.T
    known_kg = wrist.weighed_kg(tool.payload_kg)
    left_n = forces_n - known_kg * pulls_m_s2
    swings_m_s2, swings_n = pulls_m_s2 - pulls_m_s2.mean(axis=0), left_n - left_n.mean(axis=0)
    leverage = max(float(np.vdot(swings_m_s2, swings_m_s2)), 1e-6)
    heavier_kg = float(np.vdot(swings_m_s2, swings_n)) / leverage
    scatter_n = float(np.std(swings_n - heavier_kg * swings_m_s2, ddof=4))
    # An error that turns with the tool as a weight does cannot be told from one.
    alike_kg = wrist.posture_error_n_rad / math.sqrt(3) / GRAVITY_M_S2
    sigma_kg = math.hypot(scatter_n * math.sqrt(len(forces_n) / _INDEPENDENT / leverage), alike_kg)
    sure = abs(heavier_kg) > _SURE_SIGMAS * sigma_kg
    corrected_kg = max(heavier_kg, -tool.payload_kg - wrist.tool_mass_kg / 2) * sure
    down_m_s2 = -DOWN_M_S2 @ tool.pose.rotation.T
    offset_n = (left_n - heavier_kg * pulls_m_s2).mean(axis=0) + (
        heavier_kg - corrected_kg
    ) * down_m_s2
    offset_sigma_n = math.hypot(scatter_n, wrist.noise_n, wrist.drift_n_s * _WARM_UP_S)
    return WristFit(offset_n, offset_sigma_n, heavier_kg, sigma_kg, corrected_kg, scatter_n)
