"""An ordered centreline through a cloud of points on one rope that does not cross itself."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform

from twinloop_types import polyline
from twinloop_types.geometry import Array, Mask

POINTS = 100
MAX_HIDDEN_M = 0.15
"""The longest hidden stretch that is bridged."""
_VOXEL_M = 0.008
_MAX_VOXELS = 1000
"""A rope fills a few hundred. More is something else of the same colour."""
_MIN_VOXEL_POINTS = 3
_MIN_LENGTH_M = 0.04
_OUTLIER_M = 0.012
_KNOT_SPACING_M = 0.012
_SMOOTHING = 4.0
_SUPPORT_M = 0.004


@dataclass(frozen=True, eq=False)
class Centreline:
    points_m: Array
    visible: Mask


def fit_centreline(cloud_m: Array, focus_m: Array | None = None) -> Centreline | None:
    """Of pieces too far apart to bridge, the one nearest to `focus_m`, or else the largest."""
    backbone_m = _backbone(cloud_m, focus_m)
    if backbone_m is None:
        return None
    line_m = backbone_m
    for _ in range(2):  # The backbone zigzags, so arc lengths are taken again from the first fit.
        arcs_m, misses_m = polyline.project(_extended(line_m), cloud_m)
        near = misses_m < _OUTLIER_M
        fitted_m = np.linspace(arcs_m[near].min(), arcs_m[near].max(), POINTS)
        line_m = _spline(arcs_m[near], cloud_m[near])(fitted_m)
    seen_m = np.sort(arcs_m[near])
    support = np.searchsorted(seen_m, fitted_m + _SUPPORT_M) - np.searchsorted(
        seen_m, fitted_m - _SUPPORT_M
    )
    return Centreline(polyline.resample(line_m, POINTS), support > 0)


def _backbone(cloud_m: Array, focus_m: Array | None) -> Array | None:
    """The longest path in a spanning tree of the cloud's voxels, which steps across gaps."""
    if not len(cloud_m):
        return None
    cells = np.floor((cloud_m - cloud_m.min(axis=0)) / _VOXEL_M).astype(int)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    _, members, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums_m = np.stack([np.bincount(members, column) for column in cloud_m.T], axis=1)
    nodes_m = (sums_m / counts[:, None])[counts >= _MIN_VOXEL_POINTS]
    if not 2 <= len(nodes_m) <= _MAX_VOXELS:
        return None
    gaps_m = squareform(pdist(nodes_m))
    tree = csgraph.minimum_spanning_tree(np.where(gaps_m < MAX_HIDDEN_M, gaps_m, 0))
    _, pieces = csgraph.connected_components(tree, directed=False)
    end = int(np.argmax(pieces == np.bincount(pieces).argmax()))
    if focus_m is not None:
        end = int(np.linalg.norm(nodes_m - focus_m, axis=1).argmin())
    for _ in range(2):  # The node farthest from any node is one end of the longest path.
        distances_m, parents = csgraph.dijkstra(
            tree, directed=False, indices=end, return_predecessors=True
        )
        end = int(np.where(np.isfinite(distances_m), distances_m, -1).argmax())
    if distances_m[end] < _MIN_LENGTH_M:
        return None
    path = [end]
    while parents[path[-1]] >= 0:
        path.append(parents[path[-1]])
    return np.asarray(nodes_m[path])


def _extended(line_m: Array) -> Array:
    """Coarser, and longer at both ends, so that points past an end get arc lengths of their own."""
    length_m = polyline.length_m(line_m)
    coarse_m = polyline.resample(line_m, int(length_m / 0.015) + 3)
    return np.vstack([2 * coarse_m[0] - coarse_m[1], coarse_m, 2 * coarse_m[-1] - coarse_m[-2]])


def _spline(arcs_m: Array, cloud_m: Array) -> BSpline:
    """Least squares with a penalty on bending, which also carries the line across gaps."""
    spans = int((np.ptp(arcs_m) + 1e-6) / _KNOT_SPACING_M) + 1
    knots_m = arcs_m.min() - 1e-9 + np.arange(-3, spans + 4) * _KNOT_SPACING_M
    basis = BSpline.design_matrix(arcs_m, knots_m, 3)
    bending = np.diff(np.eye(spans + 3), 2, axis=0)
    normal = (basis.T @ basis).toarray() + _SMOOTHING * bending.T @ bending
    return BSpline(knots_m, np.linalg.solve(normal, basis.T @ cloud_m), 3)
