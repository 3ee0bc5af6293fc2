"""Whether a scene is like those that a surrogate learned from."""

from collections.abc import Iterator, Sequence

import numpy as np

from sim_bridge.calibration.contact.toss import SPIN, VELOCITY
from sim_bridge.surrogate.document import Scope
from sim_bridge.surrogate.solids import Solid
from twinloop_types.geometry import Array

_ROUNDING = 1e-6


def beyond_scope(scope: Scope, solids: Sequence[Solid], states: Array) -> list[str]:
    """Each way in which it is not. `states` has a row for each solid, at its fastest."""
    return [
        f"{what} is {value:.3g}{unit}, and the surrogate learned from {low:.3g} to {high:.3g}{unit}"
        for what, values, (low, high), unit in _measures(scope, solids, states)
        if len(values)
        for value in sorted({min(values), max(values)})
        if not low - _ROUNDING <= value <= high + _ROUNDING
    ]


def _measures(
    scope: Scope, solids: Sequence[Solid], states: Array
) -> Iterator[tuple[str, Sequence[float], tuple[float, float], str]]:
    driven = np.array([solid.driven for solid in solids])
    free = [solid for solid in solids if not solid.driven]
    edges_m, masses_kg = np.array([s.edges_m for s in free]), [s.mass_kg for s in free]
    sizes_m = edges_m.mean(axis=1)
    speeds_m_s, spins_rad_s = (np.linalg.norm(states[:, each], axis=1) for each in (VELOCITY, SPIN))
    yield "an edge", edges_m.ravel().tolist(), scope.edge_m, " m"
    yield "the ratio of sizes", [sizes_m.max() / sizes_m.min()], (1, scope.edge_ratio), ""
    yield "the ratio of masses", [max(masses_kg) / min(masses_kg)], (1, scope.mass_ratio), ""
    frictions = [solid.friction for solid in solids] if len(solids) > 1 else []
    yield "a friction between bodies", frictions, scope.friction, ""
    yield "a speed", speeds_m_s[~driven].tolist(), (0, scope.speed_m_s), " m/s"
    yield "a spin", spins_rad_s.tolist(), (0, scope.spin_rad_s), " rad/s"
    yield "the push's speed", speeds_m_s[driven].tolist(), scope.push_speed_m_s, " m/s"
