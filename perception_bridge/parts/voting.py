"""Rough poses in any orientation, by the votes of point pair features (Drost et al., 2010).

Two points with their normals have a shape that no rigid motion changes. Each pair of the image
looks up the pairs of the mesh that are like it, and votes for where on the mesh its first point is,
and for the turn about that point's normal.
"""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from perception_bridge.parts.model import Model
from perception_bridge.parts.relief import thinned
from twinloop_types.geometry import Array, units

_STEPS = 16
"""Along a part's diameter."""
_MOST_POINTS = 600
_TURNS, _SLOPES, _TILTS = 30, 4, 3
"""Bins: in a whole turn; and each side of zero, for a pair's slope and for its second normal."""
_KEYS = 2 * _STEPS * (2 * _SLOPES + 1) * (2 * _TILTS + 1) ** 3
_JITTER_RAD = 0.1
"""The mesh's normals are disturbed as a camera's are, so that a pair lands in nearby bins too."""
_REACH = 0.7
"""Of the diameter. A point that is further off is seldom on the same part."""
_PARTNERS, _NEIGHBOURS = 160, 480
_VOTES_A_POINT, _AT_ONCE, _PEAKS = 9000, 4, 2


class PairTable:
    def __init__(self, model: Model) -> None:
        points_m, normals = model.samples
        self._bin_m = self.step_m = model.diameter_m / _STEPS
        self._reach_m = _REACH * model.diameter_m
        random = np.random.default_rng(0)
        kept = random.permutation(thinned(points_m, normals, self.step_m))[:_MOST_POINTS]
        self._points_m, self._frames = points_m[kept], _frames(normals[kept])
        count = len(kept)
        others = random.integers(len(points_m), size=(count, _MOST_POINTS))
        noise = _JITTER_RAD * random.standard_normal((len(points_m), 3), np.float32)
        offsets_m = points_m[others] - self._points_m[:, None]
        keys, turns = self._features(self._frames, offsets_m, units(normals + noise)[others])
        places = np.arange(count)[:, None] * 2 * _TURNS + turns
        # No camera sees both of two faces that look opposite ways.
        usable = np.vecdot(normals[others], normals[kept][:, None]) > -0.9
        usable &= np.vecdot(offsets_m, offsets_m) < (self._reach_m + self.step_m) ** 2
        self._width = count * 2 * _TURNS
        entries = random.permutation(_distinct((keys * self._width + places)[usable]))
        keys, places = np.divmod(entries, self._width)
        self._places = places[np.argsort(keys.astype(np.uint32), kind="stable")].astype(np.int32)
        self._counts = np.bincount(keys, minlength=_KEYS)
        self._starts = self._counts.cumsum() - self._counts

    def poses(self, points_m: Array, normals: Array, voters: np.ndarray) -> tuple[Array, Array]:
        """The rotations and positions that each of these points likes best."""
        tree, frames = KDTree(points_m), _frames(normals[voters])
        count = min(_NEIGHBOURS, len(points_m))
        near = tree.query(points_m[voters], count, distance_upper_bound=self._reach_m)[1]
        near = near.reshape(len(voters), count)
        shares = np.maximum((near < len(points_m)).sum(axis=1, keepdims=True) / _PARTNERS, 1)
        columns = (np.arange(1, min(_PARTNERS, count)) * shares).astype(int)
        near = np.take_along_axis(near, columns, axis=1)
        real, near = near < len(points_m), near.clip(max=len(points_m) - 1)
        offsets_m = points_m[near] - points_m[voters, None]
        keys, turns = self._features(frames, offsets_m, normals[near])
        counts = self._counts[keys] * real
        # The commonest pairs, such as those on a plane, say least and cost most.
        most = np.full((len(voters), 1), _VOTES_A_POINT / _PARTNERS)
        for _ in range(3):
            most *= _VOTES_A_POINT / np.minimum(counts, most).sum(axis=1, keepdims=True).clip(1)
        counts = np.minimum(counts, most).astype(np.intp)
        peaks = np.vstack(
            [
                self._peaks(*(each[at : at + _AT_ONCE] for each in (keys, turns, counts)))
                for at in range(0, len(voters), _AT_ONCE)
            ]
        )
        places, turns = np.divmod(peaks.ravel(), _TURNS)
        angles_rad = -(turns + 0.5) * 2 * np.pi / _TURNS
        spins = np.tile(np.eye(3), (len(places), 1, 1))
        spins[:, 1, 1] = spins[:, 2, 2] = np.cos(angles_rad)
        spins[:, 2, 1], spins[:, 1, 2] = np.sin(angles_rad), -np.sin(angles_rad)
        rotations = frames.repeat(_PEAKS, axis=0).mT @ spins @ self._frames[places]
        ours_m = np.einsum("nij,nj->ni", rotations, self._points_m[places])
        return rotations, points_m[voters].repeat(_PEAKS, axis=0) - ours_m

    def _peaks(self, keys: np.ndarray, turns: np.ndarray, counts: np.ndarray) -> np.ndarray:
        rows, counts = np.arange(len(keys)), counts.ravel()
        firsts = self._starts[keys.ravel()] - counts.cumsum() + counts
        votes = self._places[firsts.repeat(counts) + np.arange(counts.sum())]
        shifts = (rows[:, None] * self._width + _TURNS - turns).ravel().repeat(counts)
        tally = np.bincount(votes + shifts, minlength=len(rows) * self._width).astype(np.int16)
        tally = tally.reshape(len(rows), -1, 2, _TURNS)
        tally = tally[:, :, 0] + tally[:, :, 1]
        tally += np.roll(tally, -1, axis=2)
        peaks = []
        for _ in range(_PEAKS):
            peaks.append(peak := tally.reshape(len(rows), -1).argmax(axis=1))
            tally[rows, peak // _TURNS] = 0
        return np.column_stack(peaks)

    def _features(
        self, frames: Array, offsets_m: Array, normals: Array
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each first point's row of partners: the pair's key, and its turn about the normal."""
        x, y, z = np.moveaxis(frames @ offsets_m.mT, 1, 0)
        up, b, c = np.moveaxis(frames @ normals.mT, 1, 0)
        aside_m = np.sqrt(y * y + z * z) + 1e-9
        apart_m = np.sqrt(x * x + aside_m * aside_m)
        keys = np.rint(apart_m / self._bin_m).clip(max=2 * _STEPS - 1)
        keys = keys * (2 * _SLOPES + 1) + np.rint(x / apart_m * _SLOPES) + _SLOPES
        for part in (up, (b * y + c * z) / aside_m, (c * y - b * z) / aside_m):
            keys = keys * (2 * _TILTS + 1) + np.rint(part * _TILTS) + _TILTS
        turns = np.floor(np.arctan2(z, y) * (_TURNS / 2 / np.pi)).astype(np.intp) % _TURNS
        return keys.astype(np.intp), turns


@lru_cache(maxsize=16)
def table_of(model: Model) -> PairTable:
    return PairTable(model)


def _distinct(values: np.ndarray) -> np.ndarray:
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])]


def _frames(normals: Array) -> Array:
    """Rotations whose first rows are the normals."""
    others = np.eye(3, dtype=normals.dtype)[np.abs(normals).argmin(axis=1)]
    across = units(np.cross(normals, others))
    return np.stack([normals, across, np.cross(normals, across)], axis=1)
