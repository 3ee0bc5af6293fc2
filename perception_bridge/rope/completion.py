"""Lays a whole rope through the pieces that a search has found."""

import numpy as np

from perception_bridge.rope.search import Candidate
from perception_bridge.rope.view import View
from twinloop_types import polyline
from twinloop_types.geometry import Array, unit

_TURNS_RAD = (0.0, 0.8, -0.8, 1.6, -1.6, 2.4, -2.4)
_SHARES = np.linspace(0.0, 1.0, 21)


def from_memory(candidate: Candidate, memory_m: Array, length_m: float) -> Array:
    """Keeps which end is which, and the remembered shape of what is hidden."""
    arcs_m, best = np.linspace(0.0, length_m, len(memory_m)), (np.inf, memory_m)
    for each in (candidate, candidate.reversed()):
        seen_m = each.points_m
        for seen_arcs_m in _placements(each, length_m):
            off_m = seen_m - _along(arcs_m, memory_m, seen_arcs_m)
            if (cost := float(np.square(off_m).sum())) < best[0]:
                best = (cost, memory_m + _along(seen_arcs_m, off_m, arcs_m))
    return best[1]


def from_nothing(candidate: Candidate, view: View, length_m: float, up: Array) -> Array:
    """Smooth across gaps, and longer at the hidden ends if the rope must be."""
    parts_m = [candidate.pieces[0].points_m]
    for bridge_m, piece in zip(candidate.bridges_m, candidate.pieces[1:], strict=True):
        parts_m += [bridge_m[1:-1], piece.points_m]
    line_m, hidden_ends = np.vstack(parts_m), 2 - sum(candidate.tips)
    missing_m = (length_m - polyline.length_m(line_m)) / max(hidden_ends, 1)
    for each in (candidate, candidate.reversed()):
        if not each.tips[1] and missing_m > 0:
            tails_m = [
                _tail(line_m[-1], each.pieces[-1].outward, up, missing_m, turn)
                for turn in _TURNS_RAD
            ]
            exposed = [view.is_empty(tail_m, each.diameter_m).sum() for tail_m in tails_m]
            line_m = np.vstack([line_m, tails_m[int(np.argmin(exposed))]])
        line_m = line_m[::-1]
    return line_m


def _placements(candidate: Candidate, length_m: float) -> list[Array]:
    """The ways in which the seen points can be spread along the rope: their arc lengths in each."""
    gaps_m = np.array([polyline.length_m(bridge_m) for bridge_m in candidate.bridges_m])
    spare_m, (first, last) = length_m - candidate.length_m, candidate.tips
    if first and last:  # Then the slack can only be in the gaps.
        gaps_m = (gaps_m * (1 + spare_m / max(gaps_m.sum(), 1e-9))).clip(0)
    placements = []
    for before in [0.0] if first else [1.0] if last else _SHARES:
        start_m, arcs_m = before * spare_m, []
        for piece, gap_m in zip(candidate.pieces, [*gaps_m, 0.0], strict=True):
            arcs_m.append(start_m + polyline.arc_lengths_m(piece.points_m))
            start_m = arcs_m[-1][-1] + gap_m
        placements.append(np.concatenate(arcs_m))
    return placements


def _along(arcs_m: Array, values_m: Array, at_m: Array) -> Array:
    return np.stack([np.interp(at_m, arcs_m, column) for column in values_m.T], axis=1)


def _tail(start_m: Array, heading: Array, up: Array, length_m: float, turn_rad: float) -> Array:
    """A level arc."""
    ahead, angles_rad = unit(heading - (heading @ up) * up), np.linspace(0.0, turn_rad, 16)
    steps = np.outer(np.cos(angles_rad), ahead) + np.outer(np.sin(angles_rad), np.cross(up, ahead))
    return start_m + np.cumsum(steps, axis=0) * length_m / len(steps)
