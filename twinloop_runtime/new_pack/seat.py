"""Where a part sits in a nest, worked out from their meshes. Both keep their z up.

The part is lowered onto the nest at every place, for a few headings. Its seat is where it sinks
deepest below the height at which it could slide away.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from hardware_profiles.shapes.heights import height_map_m, middle_xy_m
from hardware_profiles.shapes.surfaces import area_vectors, triangles_m
from twinloop_types.geometry import Array, wrap_rad, yaw_rotation
from twinloop_types.shapes import Surface

_CELLS, _LEVELS = 200, 32
"""Across the larger mesh, and up the nest."""
_PART_WALLS, _NEST_WALLS = 3, 8
"""The part is turned so that one of its largest walls faces one of the nest's."""


@dataclass(frozen=True)
class Seat:
    position_m: Array
    """Of the part's frame, in the nest's."""
    yaw_rad: float
    held: bool
    """False if no pocket or pin holds the part, and so it is put on the middle of the nest."""


def find_seat(part: Surface, nest: Surface) -> Seat:
    cell_m = max(np.ptp(each.vertices_m[:, :2], axis=0).max() for each in (part, nest)) / _CELLS
    lowering = _Lowering(part, nest, cell_m)
    headings_rad = _headings_rad(part, nest)
    best, most = None, (0, 0.0)
    for yaw_rad in headings_rad:
        depth, room, place_m = lowering.deepest(yaw_rad)
        if depth and (depth, room - 1.5) > most:  # A further turn must gain more than rounding.
            best, most = (place_m, yaw_rad), (depth, room)
    if best:
        return Seat(lowering.rest_m(*best), best[1], held=True)
    middle_m = middle_xy_m(nest)
    rests = [(lowering.rest_m(middle_m, each), each) for each in headings_rad]
    return Seat(*min(rests, key=lambda each: round(each[0][2] / cell_m)), held=False)


class _Lowering:
    """A place is where the middle of the part is, in the nest's x and y."""

    def __init__(self, part: Surface, nest: Surface, cell_m: float) -> None:
        self._cell_m, self._middle_m = cell_m, middle_xy_m(part)
        depths_m, corner_m = height_map_m(Surface(part.vertices_m * [1, 1, -1], part.faces), cell_m)
        # Less its rim, or the grid's rounding would close a tight pocket.
        inner_m = ndimage.minimum_filter(depths_m, 3)
        depths_m = inner_m if np.isfinite(inner_m).any() else depths_m
        cells = np.argwhere(np.isfinite(depths_m))
        self._under_m = -depths_m[tuple(cells.T)]
        self._offsets_m = corner_m + cells * cell_m - self._middle_m
        margin = int(np.linalg.norm(self._offsets_m, axis=1).max() / cell_m) + 2
        self._table_m, top_m = nest.vertices_m[:, 2].min(), nest.vertices_m[:, 2].max()
        tops_m, corner_m = height_map_m(nest, cell_m)
        padding = [
            (margin, fft.next_fast_len(n + 2 * margin, True) - n - margin) for n in tops_m.shape
        ]
        self._tops_m = np.pad(tops_m, padding, constant_values=-np.inf).clip(self._table_m)
        self._corner_m = corner_m - margin * cell_m
        self._step_m = (top_m - self._table_m) / _LEVELS
        levels = np.rint((self._tops_m - self._table_m) / self._step_m)
        self._above = [fft.rfft2(levels > level) for level in range(_LEVELS)]

    def deepest(self, yaw_rad: float) -> tuple[int, float, Array]:
        """How many levels deep it is held, its sideways room there in cells, and that place."""
        shape, cells = self._tops_m.shape, self._cells(np.zeros(2), yaw_rad)
        rises = np.rint((self._under_m - self._under_m.min()) / self._step_m).astype(int)
        slices = {}
        for rise in np.unique(rises[rises < _LEVELS]):
            footprint = np.zeros(shape)
            footprint[tuple((cells[rises == rise] % shape).T)] = 1
            slices[rise] = fft.rfft2(footprint).conj()
        depths = np.zeros(shape, int)
        for level in range(_LEVELS):
            overlap = sum(
                self._above[level + rise] * each
                for rise, each in slices.items()
                if level + rise < _LEVELS
            )
            regions, _ = ndimage.label(fft.irfft2(overlap, shape) < 0.5)
            depths += (regions > 0) & (regions != regions[0, 0])  # Free, and cut off from outside.
        deepest = depths == depths.max()
        room = ndimage.distance_transform_edt(np.pad(deepest, 1))[1:-1, 1:-1]
        regions, _ = ndimage.label(deepest)
        roomiest = np.argwhere((room > room.max() - 0.5) & (regions == regions.flat[room.argmax()]))
        cell = roomiest.mean(axis=0)
        if not deepest[tuple(np.rint(cell).astype(int))]:  # As in a ring.
            cell = roomiest[0]
        return int(depths.max()), float(room.max()), self._corner_m + cell * self._cell_m

    def rest_m(self, place_m: Array, yaw_rad: float) -> Array:
        """Where the part's frame is, once it has been lowered there until it touches."""
        cells = self._cells(place_m - self._corner_m, yaw_rad)
        height_m = (self._tops_m[tuple(cells.T)] - self._under_m).max()
        return np.r_[place_m - yaw_rotation(yaw_rad)[:2, :2] @ self._middle_m, height_m]

    def _cells(self, shift_m: Array, yaw_rad: float) -> np.ndarray:
        turned_m = self._offsets_m @ yaw_rotation(yaw_rad)[:2, :2].T
        return np.rint((turned_m + shift_m) / self._cell_m).astype(int)


def _headings_rad(part: Surface, nest: Surface) -> list[float]:
    """The least turn is first."""
    facing_deg = {
        round((theirs + 180 - ours) % 360, 1)
        for ours in _walls_deg(part, _PART_WALLS)
        for theirs in _walls_deg(nest, _NEST_WALLS)
    }
    headings_rad = {wrap_rad(np.radians(each % 360)) for each in facing_deg | {0, 90, 180, 270}}
    return sorted(headings_rad, key=lambda each: (round(abs(each), 6), -each))


def _walls_deg(surface: Surface, count: int) -> list[float]:
    """The headings that most of its side area faces."""
    x, y, _ = area_vectors(triangles_m(surface)).T
    tenths = np.rint(10 * np.degrees(np.arctan2(y, x))).astype(int) % 3600
    areas = np.bincount(tenths, np.hypot(x, y))
    return [float(each / 10) for each in np.argsort(-areas)[:count] if areas[each] > 1e-9]
