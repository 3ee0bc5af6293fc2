"""A heavy rod that hangs in a vertical plane from a clamp, and perhaps to a second one.

Its shape depends on the material only through the sag length, the cube root of bending stiffness
over weight per metre. Points are (along, up), from the first clamp.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from twinloop_types.geometry import GRAVITY_M_S2, Array

LINKS = 48
_ROUNDS, _CAUTIOUS_ROUNDS = 80, 4
_MOST_TURN_RAD, _SETTLED_RAD = 0.3, 1e-7


@dataclass(frozen=True, eq=False)
class Rod:
    length_m: float
    root_rad: float
    """Above level, as it leaves the clamp."""
    end_m: Array | None = None
    end_rad: float = 0.0
    """With `end_m`, the second clamp. The angle counts whole turns."""

    @property
    def link_m(self) -> float:
        return self.length_m / LINKS

    def nodes_m(self, angles_rad: Array) -> Array:
        steps = np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])
        return np.vstack([np.zeros(2), np.cumsum(self.link_m * steps, axis=0)])

    def hang(self, sag_length_m: float, guess_rad: Array | None = None) -> Array:
        """Each link's angle, at the equilibrium nearest to a guess. NaN if none is found."""
        angles_rad = np.full(LINKS, self.root_rad) if guess_rad is None else guess_rad.copy()
        bending, weights = self._bending(sag_length_m), self._weights()
        clamps = np.zeros(LINKS)
        clamps[0] = self.root_rad
        clamps[-1] = self.end_rad * (self.end_m is not None)
        clamps *= 2 * sag_length_m**3 / self.link_m**2
        pull = np.zeros(2)
        for round_ in range(_ROUNDS):
            cos, sin = np.cos(angles_rad), np.sin(angles_rad)
            torques = bending @ angles_rad - clamps + weights * cos
            geometric = -weights * sin - pull[0] * cos - pull[1] * sin
            # Far from rest, the true curvature may point uphill.
            if round_ < _CAUTIOUS_ROUNDS or (self.end_m is None and geometric.min() < 0):
                geometric = np.maximum(geometric, 0) if round_ < _ROUNDS / 2 else geometric
            hessian = bending + np.diag(geometric)
            if self.end_m is None:
                step_rad = np.linalg.solve(hessian, -torques)
            else:
                reach = np.array([-sin, cos])
                short = self.end_m / self.link_m - [cos.sum(), sin.sum()]
                system = np.block([[hessian, reach.T], [reach, -1e-12 * np.eye(2)]])
                step_rad, pull = np.split(np.linalg.solve(system, [*-torques, *short]), [LINKS])
            largest_rad = np.abs(step_rad).max()
            angles_rad += step_rad * min(1.0, _MOST_TURN_RAD / max(largest_rad, 1e-12))
            if largest_rad < _SETTLED_RAD:
                return angles_rad
        return np.full(LINKS, np.nan)

    def first_mode(self, sag_length_m: float) -> tuple[float, float]:
        """Of a free end, in the plane: its frequency in rad/s, and the share of its stiffness that
        is bending. The rest is gravity's, which nothing damps."""
        angles_rad = self.hang(sag_length_m)
        if not np.isfinite(angles_rad).all():
            return np.nan, np.nan
        bending = self._bending(sag_length_m)
        stiffness = bending - np.diag(self._weights() * np.sin(angles_rad))
        levers = np.tril(np.ones((LINKS, LINKS)), -1) + np.eye(LINKS) / 2
        inertia = (levers.T @ levers) * np.cos(angles_rad[:, None] - angles_rad) + np.eye(
            LINKS
        ) / 12
        inertia *= self.link_m**2 / GRAVITY_M_S2
        (square,), modes = eigh(stiffness, inertia, subset_by_index=(0, 0))
        mode = modes[:, 0]
        return float(np.sqrt(max(square, 0))), float(
            mode @ bending @ mode / (mode @ stiffness @ mode)
        )

    def _weights(self) -> Array:
        """The length beyond each link's middle. Energies are over a link's weight."""
        return self.length_m - self.link_m * (np.arange(LINKS) + 0.5)

    def _bending(self, sag_length_m: float) -> Array:
        """A clamp is half a link from the middle of its link, and so twice as stiff as a joint."""
        matrix = 2 * np.eye(LINKS) - np.eye(LINKS, k=1) - np.eye(LINKS, k=-1)
        matrix[0, 0], matrix[-1, -1] = 3, 1 if self.end_m is None else 3
        return matrix * sag_length_m**3 / self.link_m**2
