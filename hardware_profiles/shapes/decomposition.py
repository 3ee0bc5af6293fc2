"""Cuts a surface's inside into a few convex pieces, along its own flat faces where it has them.

Space is split by one plane after another. A cell's piece is the hull of the material in it, so
the pieces cover the material, never overlap, and have corners that lie on the mesh.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import QhullError

from hardware_profiles.shapes.free_space import Rays, cast_rays
from hardware_profiles.shapes.hulls import convex_hull, few_corners, volume_and_centre
from hardware_profiles.shapes.surfaces import area_vectors, winding
from twinloop_types.geometry import Array, units
from twinloop_types.shapes import Solid, Surface

MOST_PIECES = 256
_MACHINED = ((0, 0.00002), (16, 0.00005), (32, 0.0001), (40, 0.0002))
_FREE_FORM = ((0, 0.0002), (8, 0.0005), (16, 0.001), (32, 0.002))
"""From this many pieces on, this much excess will do."""
_GROSS_M = 0.006
_ON_PLANE_M = 2e-7
_THINNEST_M = 1e-5
_WITNESSES = 300


@dataclass(frozen=True, eq=False)
class _Cell:
    corners_m: Array
    triangles_m: Array
    """The surface, as far as it is in the cell."""
    middles: Rays
    """One from each triangle, so that even a thin cell notices a hole that it covers."""
    spread: Rays
    piece_m: Array
    everywhere: Rays
    """Spread over the whole surface. A piece may bridge a gap whose sides are in other cells."""

    @cached_property
    def rays(self) -> Rays:
        return self.spread + self.middles

    @cached_property
    def excess_m(self) -> Array:
        return self.rays.excess_m(self.piece_m)

    @cached_property
    def worst_m(self) -> float:
        return max(float(self.excess_m.max(initial=0.0)), self.everywhere.worst_m(self.piece_m))

    def urgency(self) -> float:
        """If there are not enough pieces for all, a pocket comes before a bolt hole."""
        covered = self.excess_m[: len(self.spread.points_m)] > self.worst_m / 4
        return self.worst_m * math.sqrt(covered.sum() + 3)


def convex_pieces(surface: Surface, within_m: float = 0.0) -> tuple[Solid, ...]:
    """If given, `within_m` is the excess that will do, however many pieces that takes."""
    whole_m, middles, spread = cast_rays(surface)
    machined = spread.flat.mean() > 0.25
    ladder: tuple[tuple[int, float], ...]
    ladder, most = (_MACHINED, MOST_PIECES) if machined else (_FREE_FORM, 64)
    if within_m:
        ladder, most = ((0, within_m),), MOST_PIECES
    low_m, high_m = surface.vertices_m.min(axis=0) - 0.001, surface.vertices_m.max(axis=0) + 0.001
    box_m = np.array(list(itertools.product(*zip(low_m, high_m, strict=True))))
    cells = _cell(whole_m, box_m, whole_m, middles, spread, spread)
    allowed_m = finest_m = ladder[0][1]
    for _ in range(most - 1):
        allowed_m = max(each_m for least, each_m in ladder if len(cells) >= least)
        if not (coarse := [cell for cell in cells if cell.worst_m > allowed_m]):
            allowed_m = max([finest_m, *(cell.worst_m for cell in cells)])
            break
        scarce = len(cells) >= MOST_PIECES // 4
        cell = max(coarse, key=lambda each: each.urgency() if scarce else each.worst_m)
        cells.remove(cell)
        plane = _best_plane(cell, allowed_m)
        if not machined and cell.worst_m > _GROSS_M:  # A cut along its surface may only peel it.
            plane = _tightest(cell, np.vstack([plane, _slices(cell, cell.piece_m, 3)]))
        cells += _half(whole_m, cell, plane) + _half(whole_m, cell, -plane)
    pieces = [(few_corners(cell.piece_m, finest_m / 2), cell.middles) for cell in cells]
    pieces_m = _merged(pieces, spread + middles, allowed_m)
    volumes = np.array([volume_and_centre(piece_m)[0] for piece_m in pieces_m])
    return tuple(
        Solid(kind="convex", points_m=piece_m, mass_share=float(share))
        for piece_m, share in zip(pieces_m, volumes / volumes.sum(), strict=True)
    )


def _cell(
    whole_m: Array, corners_m: Array, within_m: Array, middles: Rays, spread: Rays, everywhere: Rays
) -> list[_Cell]:
    """None, if it has no material to speak of."""
    nudged_m = corners_m + 10 * _ON_PLANE_M * units(corners_m.mean(axis=0) - corners_m)
    buried_m = corners_m[winding(whole_m, nudged_m) > 0.5]
    points_m = np.concatenate([within_m.reshape(-1, 3), buried_m])
    try:
        hull = convex_hull(points_m)
    except (QhullError, ValueError):  # It is flat, or empty.
        return []
    if hull.volume < _THINNEST_M * hull.area / 2:
        return []
    return [_Cell(corners_m, within_m, middles, spread, points_m[hull.vertices], everywhere)]


def _half(whole_m: Array, cell: _Cell, plane: Array) -> list[_Cell]:
    """What lies behind the plane. A face in the plane goes with the material behind it."""
    heights_m = _heights_m(cell.corners_m, plane)
    first, second = np.nonzero((heights_m[:, None] < 0) & (heights_m > 0))
    cut_m = _crossing(*cell.corners_m[[first, second]], *heights_m[[first, second]])
    corners_m = np.concatenate([cell.corners_m[heights_m <= 0], cut_m])
    try:
        corners_m = corners_m[convex_hull(corners_m).vertices]
    except (QhullError, ValueError):
        return []
    within_m, source = _clipped(cell.triangles_m, cell.middles.normals, plane)
    middles = replace(cell.middles[source], points_m=within_m.mean(axis=1))
    areas_m2 = np.linalg.norm(area_vectors(within_m), axis=1)
    sliver = areas_m2 < _THINNEST_M * np.ptp(within_m, axis=1).max(axis=1) / 4
    middles = replace(middles, lengths_m=middles.lengths_m * ~sliver)
    spread = cell.spread[_heights_m(cell.spread.under_m, plane) < 0]
    return _cell(whole_m, corners_m, within_m, middles, spread, cell.everywhere)


def _heights_m(points_m: Array, plane: Array) -> Array:
    heights_m = points_m @ plane[:3] + plane[3]
    return np.where(np.abs(heights_m) < _ON_PLANE_M, 0.0, heights_m)


def _crossing(start_m: Array, end_m: Array, start_height_m: Array, end_height_m: Array) -> Array:
    return start_m + (start_height_m / (start_height_m - end_height_m))[:, None] * (end_m - start_m)


def _clipped(triangles: Array, normals: Array, plane: Array) -> tuple[Array, NDArray[np.intp]]:
    """The parts behind the plane, and the triangle that each came from."""
    heights = _heights_m(triangles, plane)
    behind, ahead = (heights < 0).sum(axis=1), (heights > 0).sum(axis=1)
    whole = np.flatnonzero((ahead == 0) & ((behind > 0) | (normals @ plane[:3] > 0)))
    cut = np.flatnonzero((behind > 0) & (ahead > 0))
    order = heights[cut].argsort(axis=1)
    low, middle, high = triangles[cut[:, None], order].swapaxes(0, 1)
    h_low, h_middle, h_high = heights[cut[:, None], order].T
    far = _crossing(low, high, h_low, h_high)
    two = h_middle < 0
    near = _crossing(
        middle, np.where(two[:, None], high, low), h_middle, np.where(two, h_high, h_low)
    )
    parts = [triangles[whole], np.stack([low, near, far], 1), np.stack([low, middle, near], 1)[two]]
    return np.concatenate(parts), np.concatenate([whole, cut, cut[two]])


def _best_plane(cell: _Cell, allowed_m: float) -> Array:
    """The one that best parts the covered surface from the piece's corners in front of it."""
    if cell.excess_m.max(initial=0.0) <= allowed_m:
        return _across(cell.piece_m)
    random = np.random.default_rng(len(cell.excess_m))
    covered = np.flatnonzero(cell.excess_m > max(allowed_m, cell.worst_m / 8))
    if len(even := covered[covered < len(cell.spread.points_m)]) > 20:
        covered = even
    covered = np.append(cell.excess_m.argmax(), random.permutation(covered)[:_WITNESSES])
    rays = cell.rays[covered]
    points_m, normals = rays.under_m, rays.normals
    others_m = random.permutation(cell.spread.under_m)[: 2 * _WITNESSES]
    others_m = np.concatenate([others_m, 0.99 * cell.piece_m + 0.01 * cell.piece_m.mean(axis=0)])
    own = np.column_stack([normals, -np.vecdot(rays.points_m, normals)])
    ahead_m = np.maximum(normals @ others_m.T + own[:, 3:] - allowed_m / 2, 0.0)
    conflict = np.sqrt(ahead_m) * cell.excess_m[covered, None] ** 2
    planes = np.concatenate([own, _creases(own), _slices(cell, points_m, 9)])
    one, other = (1.0 * (planes[:, :3] @ each.T < -planes[:, 3:]) for each in (points_m, others_m))
    scores = np.vecdot(one @ conflict, 1 - other) + np.vecdot((1 - one) @ conflict, other)
    # A cut along a large face leaves that face whole, with no seam for a part to catch on.
    scores[: len(own)] *= np.where(rays.flat, 2.5, 1.0)
    heights_m = cell.piece_m @ planes[:, :3].T + planes[:, 3]
    cuts = np.minimum(heights_m.max(axis=0), -heights_m.min(axis=0)) > _THINNEST_M
    scores *= cuts
    return planes[scores.argmax()] if scores.any() else _across(cell.piece_m)


def _tightest(cell: _Cell, planes: Array) -> Array:
    """The one whose two halves have the smallest hulls; of equals, the one that halves best."""

    def bulk(plane: Array) -> float:
        halves_m = (_clipped(cell.triangles_m, cell.middles.normals, s * plane)[0] for s in (1, -1))
        try:
            return sum(convex_hull(each_m.reshape(-1, 3)).volume ** 1.2 for each_m in halves_m)
        except (QhullError, ValueError):  # One half is next to nothing.
            return math.inf

    return min(planes, key=bulk)


def _across(piece_m: Array) -> Array:
    """Through the middle of its length."""
    axis = np.linalg.eigh(np.cov(piece_m.T))[1][:, 2]
    along_m = piece_m @ axis
    return np.append(axis, -(along_m.min() + along_m.max()) / 2)


def _creases(planes: Array) -> Array:
    """Halfway between two faces: these run into a crease, or through the axis of a hole."""
    between = planes - np.roll(planes, 1, axis=0)
    lengths = np.linalg.norm(between[:, :3], axis=1)
    return between[lengths > 0.02] / lengths[lengths > 0.02, None]


def _slices(cell: _Cell, points_m: Array, count: int) -> Array:
    axes = np.vstack([np.eye(3), np.linalg.eigh(np.cov(cell.piece_m.T))[1].T])
    levels_m = np.quantile(points_m @ axes.T, np.linspace(0, 1, count + 2)[1:-1], axis=0)
    return np.column_stack([np.tile(axes, (len(levels_m), 1)), -levels_m.ravel()])


def _merged(pieces: list[tuple[Array, Rays]], rays: Rays, allowed_m: float) -> list[Array]:
    """A cut runs on through material that had no need of it. Such neighbours are joined again."""
    waiting = sorted(pieces, key=lambda each: convex_hull(each[0]).volume)
    kept: list[tuple[Array, Rays]] = []
    while waiting:
        piece_m, own = waiting.pop()
        for index, (other_m, others) in enumerate(kept):
            apart_m = np.maximum(piece_m.min(0) - other_m.max(0), other_m.min(0) - piece_m.max(0))
            if apart_m.max() > allowed_m:
                continue
            both = convex_hull(both_m := np.concatenate([piece_m, other_m]))
            gained = both.volume - convex_hull(piece_m).volume - convex_hull(other_m).volume
            both_m = both_m[both.vertices]
            if gained < allowed_m * both.area / 8 and all(
                each.worst_m(both_m) <= allowed_m for each in (own, others, rays)
            ):
                waiting.append((both_m, own + others))
                del kept[index]
                break
        else:
            kept.append((piece_m, own))
    return [piece_m for piece_m, _ in kept]
