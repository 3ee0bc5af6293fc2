"""Least squares in a chain's nodes and its length, where each equation concerns one link."""

from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dposv

from perception_bridge.rope.sightings import FRACTIONS, PER_LINK
from perception_bridge.rope.tips import Tip
from twinloop_types.estimates import RopeSize
from twinloop_types.geometry import Array, units

_LENGTH, _FIRST_TIP, _LAST_TIP, _TABLE = 2 * PER_LINK + np.arange(4)
"""A link's rows, after two for each sighting. Its columns: both nodes, the length, the target."""


@lru_cache(maxsize=4)
def _places(links: int) -> np.ndarray:
    """Where each link's products go in the whole matrix, flattened."""
    side = 3 * links + 5
    columns = np.hstack(
        [3 * np.arange(links)[:, None] + np.arange(6), [[side - 2, side - 1]] * links]
    )
    return (columns[:, :, None] * side + columns[:, None, :]).ravel()


class LinkEquations:
    def __init__(self, information: Array, pull: Array, size: RopeSize) -> None:
        """The prior: its matrix between nodes, and that times its mean."""
        self._links = len(information) - 1
        self._rows = np.zeros((self._links, _TABLE + 1, 8))
        self._prior = prior = np.zeros((3 * self._links + 5,) * 2)
        for axis in range(3):
            prior[axis:-2:3, axis:-2:3] = information
        prior[:-2, -1] = pull.ravel()
        prior[-2, -2:] = np.array([1.0, size.length_m]) / size.length_sigma_m**2

    def sight(self, slot: int, directions: Array, points_m: Array, precisions: Array) -> None:
        """Along each direction, the chain passes through the point."""
        scaled = (directions * np.sqrt(precisions)[:, None]).reshape(-1, PER_LINK, 3)
        rows = self._rows[:, slot * PER_LINK : (slot + 1) * PER_LINK]
        rows[..., 3:6] = scaled * FRACTIONS[:, None]
        rows[..., :3] = scaled - rows[..., 3:6]
        rows[..., 7] = np.einsum("lpi,lpi->lp", scaled, points_m.reshape(scaled.shape))

    def keep_lengths(self, nodes_m: Array, sigma_m: float) -> None:
        rows, along = self._rows[:, _LENGTH], units(nodes_m[1:] - nodes_m[:-1]) / sigma_m
        rows[:, :3], rows[:, 3:6], rows[:, 6] = -along, along, -1 / self._links / sigma_m

    def pin(self, end: int, tip: Tip | None, sigma_m: float) -> None:
        row, node = (
            (self._rows[-1, _LAST_TIP], slice(3, 6))
            if end
            else (self._rows[0, _FIRST_TIP], slice(3))
        )
        row[:] = 0
        if tip:
            row[node], row[7] = tip.outward / sigma_m, tip.point_m @ tip.outward / sigma_m

    def stay_above(self, plane: Array, nodes_m: Array, height_m: float, sigma_m: float) -> None:
        """The middle of each link that is below this height is lifted to it."""
        sunk = (nodes_m[1:] + nodes_m[:-1]) @ plane[:3] / 2 + plane[3] < height_m
        row = np.array([*plane[:3] / 2, *plane[:3] / 2, 0.0, height_m - plane[3]])
        self._rows[:, _TABLE] = sunk[:, None] * row / sigma_m

    def solve(self) -> tuple[Array, float]:
        products = self._rows.transpose(0, 2, 1) @ self._rows
        summed = np.bincount(_places(self._links), products.ravel()).reshape(self._prior.shape)
        whole = summed + self._prior
        _, solution, failed = dposv(whole[:-1, :-1], whole[:-1, -1])
        if failed:
            raise np.linalg.LinAlgError("the rope's fit has no solution")
        return solution[:-1].reshape(-1, 3), float(solution[-1])
