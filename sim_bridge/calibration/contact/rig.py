"""The box's declared size, mass and inertia, checked against each other."""

import math
from collections.abc import Sequence

import numpy as np

from hardware_profiles.calibration.contact import EDGE_M, MASS_KG, MOST_TABLE_HEIGHT_M, Rig
from twinloop_types.errors import InputError

_DENSITY_KG_M3 = (2.0, 23_000.0)
"""From a large, empty carton to osmium."""
_OF_SOLID = (0.15, 3.0)
"""The most is with all of the mass in the corners."""


def checked_rig(
    edges_m: Sequence[float], mass_kg: float, inertia_kgm2: Sequence[float], table_height_m: float
) -> Rig:
    """One edge and one inertia stand for three that are equal."""
    edges, inertias = np.resize(edges_m, 3), np.resize(inertia_kgm2, 3)
    if not all(EDGE_M[0] <= edge <= EDGE_M[1] for edge in edges):
        raise InputError(
            f"--box-edge is {_listed(edges_m)}. Give metres, from {EDGE_M[0]:g} to {EDGE_M[1]:g}."
        )
    if not MASS_KG[0] <= mass_kg <= MASS_KG[1]:
        raise InputError(
            f"--mass is {mass_kg:g}. Give kilograms, from {MASS_KG[0]:g} to {MASS_KG[1]:g}."
        )
    if not _DENSITY_KG_M3[0] <= (density := mass_kg / math.prod(edges)) <= _DENSITY_KG_M3[1]:
        raise InputError(
            f"--mass {mass_kg:g} and --box-edge {_listed(edges_m)} make a density of "
            f"{density:.3g} kg/m³, which no box has. Give kilograms and metres."
        )
    solid = mass_kg * ((edges**2).sum() - edges**2) / 12
    possible = (_OF_SOLID[0] * solid <= inertias) & (inertias <= _OF_SOLID[1] * solid)
    if not possible.all() or 2 * inertias.max() >= inertias.sum():
        raise InputError(
            f"--inertia is {_listed(inertia_kgm2)}, which no box of that mass and size has: "
            f"a solid one has {_listed(solid if np.ptp(edges) else solid[:1])}. "
            "Give kg m² about its centre, in the order of the edges."
        )
    if not abs(table_height_m) <= MOST_TABLE_HEIGHT_M:
        raise InputError(f"--table-height is {table_height_m:g}. Give the table's z in metres.")
    return Rig(
        edges_m=edges.tolist(),
        mass_kg=mass_kg,
        inertia_kgm2=inertias.tolist(),
        table_height_m=table_height_m,
    )


def _listed(values: Sequence[float]) -> str:
    return ",".join(f"{value:.4g}" for value in values)
