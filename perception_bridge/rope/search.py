"""Finds a rope with no good guess to start from: joins pieces across what hides it."""

import math
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from perception_bridge.rope.lifting import Piece
from perception_bridge.rope.view import View
from twinloop_types import polyline
from twinloop_types.geometry import Array, unit

_FIRST_RING_M = 0.05
"""A search starts this near to where the rope is expected, and doubles its reach from there."""
ON_ROPE_M = 0.011
"""A point this near to a rope picks that one."""
_DIAMETER_SLACK = 1.6
_LENGTH_SLACK_M = 0.025
_LEAST_SHARE = 0.2
"""Of the shortest rope's length: less than this could be any scrap."""
_LEAST_DIAMETERS = 6
_SLENDER = 10
"""Length over diameter."""
_NICK = 3.0
"""A gap of this many diameters may be a flaw of the mask, and needs nothing to hide it."""
_LONG_GAP_M = 0.4
"""Of a rope of unknown length, a longer gap must be nearly straight, and at most two thirds."""
_BARE = 0.75
_MOST_TURN_RAD = 2.0
_RAD2_PER_M = 8.0
"""Weighs a gap's length against its bending."""


@dataclass(frozen=True)
class Wanted:
    length_m: tuple[float, float]
    diameter_m: tuple[float, float]

    def has_girth(self, piece: Piece) -> bool:
        least_m, most_m = self.diameter_m
        return least_m / _DIAMETER_SLACK < piece.diameter_m < most_m * _DIAMETER_SLACK

    def scale_doubt(self, pieces: list[Piece]) -> str:
        """If the only things shaped like a rope have another girth, what that suggests."""
        slender = [each for each in pieces if each.length_m > _SLENDER * each.diameter_m]
        if not slender or any(map(self.has_girth, slender)):
            return ""
        seen_m, declared_m = slender[0].diameter_m, sum(self.diameter_m) / 2
        return (
            f"the rope measures {seen_m * 1e3:.1f} mm across, {seen_m / declared_m:.2g} times its "
            "declared diameter; check that, its colour or mask, the focal length and the scale "
            "of depth (16-bit is millimetres, float is metres)"
        )


@dataclass(frozen=True, eq=False)
class Candidate:
    """Pieces in order, each pointing at the next."""

    pieces: tuple[Piece, ...]

    @property
    def tips(self) -> tuple[bool, bool]:
        return self.pieces[0].tips[0], self.pieces[-1].tips[1]

    @property
    def seen_m(self) -> float:
        return sum(piece.length_m for piece in self.pieces)

    @property
    def diameter_m(self) -> float:
        return sum(piece.diameter_m * piece.length_m for piece in self.pieces) / self.seen_m

    @property
    def bridges_m(self) -> list[Array]:
        return [_bridge(before, after) for before, after in pairwise(self.pieces)]

    @property
    def length_m(self) -> float:
        return self.seen_m + sum(map(polyline.length_m, self.bridges_m))

    @property
    def least_length_m(self) -> float:
        return polyline.length_m(self.points_m)

    @property
    def points_m(self) -> Array:
        return np.vstack([piece.points_m for piece in self.pieces])

    def is_at(self, near_m: Array | None) -> bool:
        """Whether a place, shape (3,), is on what is seen of it."""
        if near_m is None or near_m.ndim > 1:
            return False
        return any(distance_m(each.points_m, near_m) < ON_ROPE_M for each in self.pieces)

    def reversed(self) -> "Candidate":
        return Candidate(tuple(piece.reversed() for piece in self.pieces[::-1]))


def find_candidates(view: View, pieces: list[Piece], wanted: Wanted) -> list[Candidate]:
    """Everything in view that could be the wanted rope."""
    least_m, most_m = wanted.length_m
    joined = _join(
        view, [piece for piece in pieces if wanted.has_girth(piece)], most_m + _LENGTH_SLACK_M
    )
    return [
        each
        for each in joined
        if each.seen_m > max(_LEAST_SHARE * least_m, _LEAST_DIAMETERS * each.diameter_m)
        and each.least_length_m < most_m + _LENGTH_SLACK_M
        # Hidden stretches may hold any slack.
        and (each.seen_m > least_m - _LENGTH_SLACK_M or not all(each.tips) or len(each.pieces) > 1)
    ]


def choose(candidates: list[Candidate], near_m: Array | None) -> Candidate | None:
    """Of those in the first ring that has any, the one of which most is seen.

    One that is under half as long as another, as a pen is, comes last, unless it is pointed at.
    """
    most_m = max((each.seen_m for each in candidates), default=0.0)

    def rank(candidate: Candidate) -> tuple[bool, bool, int, float]:
        apart_m = 0.0 if near_m is None else distance_m(candidate.points_m, near_m)
        ring = math.ceil(math.log2(max(apart_m / _FIRST_RING_M, 1.0)))
        return not candidate.is_at(near_m), candidate.seen_m < most_m / 2, ring, -candidate.seen_m

    return min(candidates, key=rank, default=None)


def distance_m(points_m: Array, near_m: Array) -> float:
    """To a place, shape (3,), the least; to a whole rope, shape (n, 3), the mean."""
    if near_m.ndim == 1:
        return float(polyline.project(points_m, near_m[None])[1][0])
    return float(polyline.project(near_m, points_m)[1].mean())


class _End(NamedTuple):
    point_m: Array
    outward: Array
    stops: bool
    diameter_m: float
    length_m: float
    """Of its piece."""


def _join(view: View, pieces: list[Piece], most_m: float) -> list[Candidate]:
    """The smoothest links first, each end being used once."""
    ends = {
        (index, last): _End(
            end.points_m[-1], end.outward, end.tips[1], end.diameter_m, piece.length_m
        )
        for index, piece in enumerate(pieces)
        for last, end in ((False, piece.reversed()), (True, piece))
    }
    links = sorted((_link_cost(ends[a], ends[b], most_m), a, b) for a, b in combinations(ends, 2))
    # Each chain is kept under both of its free ends, pointing at that end and with the other one.
    chains = {
        (index, last): (Candidate((piece if last else piece.reversed(),)), (index, not last))
        for index, piece in enumerate(pieces)
        for last in (False, True)
    }
    for cost, a, b in links:
        if cost < math.inf and a in chains and b in chains and chains[a][1] != b:
            (before, first), (after, last) = chains[a], chains[b]
            joined = Candidate(before.pieces + after.reversed().pieces)
            if joined.least_length_m < most_m and _may_hide(view, ends[a], ends[b]):
                del chains[a], chains[b]
                chains[last], chains[first] = (joined, first), (joined.reversed(), last)
    return [chain for end, (chain, other) in chains.items() if end > other]


def _may_hide(view: View, a: _End, b: _End) -> bool:
    """Whether a rope could lie unseen between two ends."""
    if math.dist(a.point_m, b.point_m) < _NICK * _NICK * a.diameter_m:
        return True
    return bool(view.is_empty(np.linspace(a.point_m, b.point_m, 24), a.diameter_m).mean() < _BARE)


def _link_cost(a: _End, b: _End, most_m: float) -> float:
    gap_m, thicker_m = math.dist(a.point_m, b.point_m), max(a.diameter_m, b.diameter_m)
    stops, long = a.stops or b.stops, gap_m > _LONG_GAP_M and math.isinf(most_m)
    if (stops and gap_m > _NICK * thicker_m) or (long and gap_m > 2 * (a.length_m + b.length_m)):
        return math.inf
    chord = unit(b.point_m - a.point_m + thicker_m * (a.outward - b.outward))
    turns_rad = np.arccos(np.clip([a.outward @ chord, -b.outward @ chord], -1, 1))
    if turns_rad.max() > _MOST_TURN_RAD / (3 if stops else 2 if long else 1):
        return math.inf
    mismatch = math.log(a.diameter_m / b.diameter_m)
    return float(turns_rad @ turns_rad + _RAD2_PER_M * gap_m + 4 * mismatch**2)


def _bridge(before: Piece, after: Piece) -> Array:
    ends_m = np.array([before.points_m[-1], after.points_m[0]])
    headings = np.array([before.outward, -after.reversed().outward])
    # The more it turns, the longer an arc is than its chord.
    pace_m = math.dist(*ends_m) * 2 / (1 + np.sqrt((1 + headings[0] @ headings[1]) / 2 + 1e-9))
    return CubicHermiteSpline([0, 1], ends_m, pace_m * headings)(np.linspace(0, 1, 12))
