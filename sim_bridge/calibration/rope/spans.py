"""A stretch of rope that hangs still, and what it says of the sag length."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.linalg import cho_factor, cho_solve

from sim_bridge.calibration.rope.elastica import LINKS, Rod
from twinloop_types import polyline
from twinloop_types.geometry import Array, Mask

_COARSE, _FINE = 24, 16
_ALIKE_SHARE = 0.15
"""Of the length: errors of measurement, and a rope's own set, are alike over about this much."""
_LEAST_NOISE_M = 0.0002
_CLAMP_RAD, _CLAMP_M, _ORIGIN_M = 0.05, 0.005, 0.004
"""How far a clamp's angle, its edge along the rope, and its place may be from those given."""
_NUDGE = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class Span:
    name: str
    rod: Rod
    points_m: Array
    """In the rod's plane and from its root, in order."""
    arcs_m: Array
    seen: Mask
    origin_m: Array
    axes: Array
    """With `origin_m`, the plane in space: a level direction, and up."""
    off_plane_m: float

    def predicted_m(self, sag_length_m: float) -> Array:
        """At `arcs_m`, from the clamps and the length alone."""
        return self._at_arcs(self.rod, self.rod.hang(sag_length_m, self._guess_rad()))

    def error_share(self, sag_length_m: float) -> float:
        """The mean distance of a point from its prediction, over the length."""
        off_m = np.linalg.norm(self.predicted_m(sag_length_m) - self.points_m, axis=1)
        return float(off_m[self.seen].mean() / self.rod.length_m)

    def log_likelihood(self, sag_lengths_m: Array) -> Array:
        """With the clamps' small errors integrated out. Misfit counts as noise."""
        tried = np.geomspace(sag_lengths_m[0], sag_lengths_m[-1], _COARSE)
        scores = np.array([self._score(each) for each in tried])
        best = int(scores.argmax())
        finer = np.geomspace(tried[max(best - 1, 0)], tried[min(best + 1, _COARSE - 1)], _FINE)[
            1:-1
        ]
        tried, order = np.unique([*tried, *finer], return_index=True)
        scores = np.array([*scores, *map(self._score, finer)])[order]
        if not np.isfinite(scores).any():
            return np.full(len(sag_lengths_m), np.nan)
        scores = np.maximum(scores - scores.max(), -1e4)
        return PchipInterpolator(np.log(tried), scores)(np.log(sag_lengths_m))

    def _score(self, sag_length_m: float) -> float:
        rod = self.rod
        angles_rad = rod.hang(sag_length_m, self._guess_rad())
        if not np.isfinite(angles_rad).all():
            return -np.inf
        model_m, arcs_m = self._at_arcs(rod, angles_rad)[self.seen], self.arcs_m[self.seen]
        slopes_rad = np.interp(arcs_m, rod.link_m * (np.arange(LINKS) + 0.5), angles_rad)
        normals = np.column_stack([-np.sin(slopes_rad), np.cos(slopes_rad)])

        def across(points_m: Array) -> Array:
            return np.einsum("ij,ij->i", points_m - model_m, normals)

        effects = [_ORIGIN_M * normals[:, 0], _ORIGIN_M * normals[:, 1]]
        for other, slid_m in self._nudged():
            moved_m = self._at_arcs(other, other.hang(sag_length_m, angles_rad), slid_m)[self.seen]
            effects.append(np.nan_to_num(across(moved_m)) / _NUDGE)
        effect = np.transpose(effects)
        off_m = across(self.points_m[self.seen])
        alike = np.exp(-np.abs(arcs_m[:, None] - arcs_m) / (_ALIKE_SHARE * rod.length_m))
        alike += 0.05 * np.eye(len(arcs_m))
        # In the eigenvectors of the clamps' effect, every level of noise costs one division.
        lower = cho_factor(alike, lower=True)
        whitened = cho_solve(lower, np.column_stack([effect, off_m]))
        gains, turn = np.linalg.eigh(effect.T @ whitened[:, :-1])
        explained = (turn.T @ effect.T @ whitened[:, -1]) ** 2
        variances = np.geomspace(_LEAST_NOISE_M, rod.length_m, 60)[:, None] ** 2
        squares = off_m @ whitened[:, -1] - (explained / (gains.clip(0) + variances)).sum(axis=1)
        spread = len(off_m) * np.log(variances[:, 0]) + np.log1p(gains.clip(0) / variances).sum(
            axis=1
        )
        return float(np.logaddexp.reduce(-(squares / variances[:, 0] + spread) / 2))

    def _nudged(self) -> list[tuple[Rod, float]]:
        """The rod with each of its clamps' errors, in part; and how far its root has slid."""
        rod, turn_rad, slid_m = self.rod, _NUDGE * _CLAMP_RAD, _NUDGE * _CLAMP_M
        turned = (replace(rod, root_rad=rod.root_rad + turn_rad), 0.0)
        if rod.end_m is None:
            return [turned, (replace(rod, length_m=rod.length_m - slid_m), slid_m)]
        return [
            turned,
            (replace(rod, end_rad=rod.end_rad + turn_rad), 0.0),
            (replace(rod, length_m=rod.length_m + 2 * slid_m), 0.0),
        ]

    def _at_arcs(self, rod: Rod, angles_rad: Array, slid_m: float = 0.0) -> Array:
        nodes_m = rod.nodes_m(angles_rad) + slid_m * np.array(
            [np.cos(rod.root_rad), np.sin(rod.root_rad)]
        )
        places = (self.arcs_m - slid_m) / (self.rod.length_m - slid_m) * LINKS
        return np.column_stack([np.interp(places, range(LINKS + 1), each) for each in nodes_m.T])

    def _guess_rad(self) -> Array | None:
        """Between two clamps there are several equilibria, and the measured shape says which."""
        if self.rod.end_m is None:
            return None
        line_m = np.vstack([np.zeros(2), self.points_m, self.rod.end_m])
        return _headings_rad(polyline.resample(line_m, LINKS + 1), self.rod.root_rad)


def span_from(
    name: str, root_m: Array, points_m: Array, seen: Mask, end_m: Array | None = None
) -> Span:
    """A clamp is two points in the rope's order: `root_m` ends, and `end_m` starts, at an edge."""
    origin_m = root_m[1]
    line_m = np.vstack([root_m, points_m, *([] if end_m is None else [end_m])]) - origin_m
    level = np.linalg.svd(line_m[:, :2], full_matrices=False)[2][0]
    level *= np.copysign(1.0, -line_m[0, :2] @ level)
    axes = np.array([[*level, 0.0], [0.0, 0.0, 1.0]])
    flat_m = line_m @ axes.T
    arcs_m = polyline.arc_lengths_m(line_m[1:])[1:]
    root_rad, count = float(np.arctan2(*-flat_m[0, ::-1])), len(points_m)
    rod = Rod(float(arcs_m[count - 1]), root_rad)
    if end_m is not None:
        end_rad = float(_headings_rad(flat_m[1:], root_rad)[-1])
        rod = Rod(float(arcs_m[count]), root_rad, flat_m[-2], end_rad)
    return Span(
        name=name,
        rod=rod,
        points_m=flat_m[2 : 2 + count],
        arcs_m=arcs_m[:count],
        seen=seen,
        origin_m=origin_m,
        axes=axes,
        off_plane_m=float(np.abs(line_m @ np.cross(*axes)).max()),
    )


def _headings_rad(line_m: Array, first_rad: float) -> Array:
    along_m, up_m = np.diff(line_m, axis=0).T
    return np.unwrap([first_rad, *np.arctan2(up_m, along_m)])[1:]
