"""Whether a rope has passed through itself, which would tie or untie it as no real one can."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from twinloop_types.geometry import Array

_SAMPLES = np.linspace(0, 1, 5)[:, None, None]


class Tunnelling:
    def __init__(self, segments: int, segment_m: float) -> None:
        self.happened, self._segment_m = False, segment_m
        self._pairs = np.array(np.triu_indices(segments, 1))
        self._apart = self._pairs[1] - self._pairs[0] > 2
        self._last_m: Array | None = None

    def watch(self, points_m: Array) -> None:
        """The segments' ends, which are taken to go straight from each call to the next."""
        last_m, self._last_m = self._last_m, points_m
        if last_m is None or self.happened:
            return
        moves_m = points_m - last_m
        reach_m = (
            1.2 * self._segment_m + 2 * np.linalg.norm(moves_m - moves_m.mean(axis=0), axis=1).max()
        )
        near = self._apart & (pdist(points_m[1:] + points_m[:-1]) < 2 * reach_m)
        if near.any():
            self.happened = _cross(last_m + _SAMPLES * moves_m, *self._pairs[:, near])


def _cross(points_m: Array, first: NDArray[np.intp], second: NDArray[np.intp]) -> bool:
    """Whether one of a pair changes sides of the other, within the lengths of both."""
    edges_m = np.diff(points_m, axis=1)
    own_m, other_m = edges_m[:, first], edges_m[:, second]
    between_m, normals = points_m[:, second] - points_m[:, first], np.cross(own_m, other_m)
    sides, squares = (between_m * normals).sum(axis=2), np.square(normals).sum(axis=2) + 1e-30
    shares = (
        np.array([np.cross(between_m, e) * normals for e in (other_m, own_m)]).sum(axis=3) / squares
    )
    when = np.abs(sides[:-1]) / (np.abs(sides[:-1]) + np.abs(sides[1:]) + 1e-30)
    shares = shares[:, :-1] + when * np.diff(shares, axis=1)
    # Segments that turn through parallel change sides too, however far apart they are.
    steady = (normals[:-1] * normals[1:]).sum(axis=2) > 0.5 * np.maximum(squares[:-1], squares[1:])
    within = ((shares >= 0) & (shares <= 1)).all(axis=0)
    return bool(((sides[:-1] * sides[1:] < 0) & within & steady).any())
