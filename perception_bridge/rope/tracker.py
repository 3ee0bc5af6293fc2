"""Follows one rope from view to view, in the camera's optical frame."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from perception_bridge.rope import completion
from perception_bridge.rope.fit import Chain, Fit, Scenery, fit_chain
from perception_bridge.rope.following import REACH, follow
from perception_bridge.rope.lifting import find_pieces
from perception_bridge.rope.motion import Carried, spread_m2, with_twin
from perception_bridge.rope.search import Candidate, Wanted, choose, distance_m, find_candidates
from perception_bridge.rope.sightings import PER_LINK, look_across
from perception_bridge.rope.size import could_be, first_size, refined
from perception_bridge.rope.view import View
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate, RopeSize
from twinloop_types.geometry import Array, Pose, unit, units

POINTS = 100
_LINK_DIAMETERS, _LONGEST_LINK_M = 2.0, 0.014
_NODES = (12, POINTS)
_UNKNOWN_M, _UNKNOWN_PER_M = 0.04, 0.4
"""How far off a search's guess may be, and how much more for each metre from what it saw."""
_LEAST_SEEN = 0.12
_SHORTEST = 3
"""In diameters."""
_MOST_EXPOSED = 0.05
_PATIENCE_S = 1.0
_ELSEWHERE_M = 0.1
"""For so long after losing a rope, none that lies this far off is taken for it."""


class RopeTracker:
    def __init__(self, wanted: Wanted) -> None:
        self.lost = "no frame has come yet"
        """Why there was no estimate, at the last update."""
        self.scale_doubt = ""
        """Set when the last update saw only ropes of the wrong girth."""
        self._wanted = wanted
        self._chain: Chain | None = None
        self._size = RopeSize()
        self._velocity_m_s: Array = np.zeros(3)
        self._seen_s = -math.inf
        self._near_m: Array | None = None

    def expect(self, near_m: Array) -> None:
        """Search again, outwards from here. A rope that is found again keeps its ends."""
        self._near_m = near_m

    @property
    def near_m(self) -> Array | None:
        return self._near_m

    @property
    def nodes_m(self) -> Array | None:
        """Where the rope is, or last was."""
        return self._chain.nodes_m if self._chain else None

    @property
    def asked(self) -> bool:
        """Whether a search has been asked for, and has found nothing yet."""
        return self._near_m is not None

    def move(self, new_from_old: Pose) -> None:
        """The optical frame has been corrected, and the rope has stayed where it was."""
        if chain := self._chain:
            self._chain = Chain(new_from_old.apply(chain.nodes_m), chain.covariance_m2)
            self._velocity_m_s = self._velocity_m_s @ new_from_old.rotation.T

    def adopt(self, rope: RopeEstimate) -> None:
        """Goes on from what another camera has seen, which is given in this one's frame."""
        nodes = polyline.spread(np.column_stack([rope.points_m, rope.sigma_m]), _nodes(rope.size))
        self._chain = Chain(nodes[:, :3], spread_m2(len(nodes), rope.size.length_m, nodes[:, 3]))
        self._size, self._velocity_m_s, self._near_m, self.lost = rope.size, np.zeros(3), None, ""

    def update(
        self,
        view: View,
        scenery: Scenery,
        time_s: float,
        carried: Carried | None = None,
        *,
        may_search: bool = True,
    ) -> RopeEstimate | None:
        elapsed_s = min(abs(time_s - self._seen_s) + 1e-6, _PATIENCE_S)
        before, followed, self.scale_doubt = self._chain, None, ""
        if before and not self.lost:
            followed = follow(
                view, scenery, before, self._size, carried, self._velocity_m_s * elapsed_s
            )
            followed = followed if followed.seen_share > _LEAST_SEEN else None
        if before and carried and not followed:  # Unseen, it goes where the twin takes it.
            self._chain = with_twin(before, carried, self._size.length_m)[0]
        fit = followed
        if not may_search:
            self.lost = "" if followed else "the rope is not in view"
        elif not followed or self._near_m is not None or _is_doubtful(view, followed):
            fit = self._search(view, scenery, followed, patient=elapsed_s < _PATIENCE_S) or followed
        if fit is None:
            return None
        if not fit.length_m > _SHORTEST * fit.assumed.diameter_m:  # Nothing could be fitted to it.
            self._chain, self.lost = None, "what was followed has shrunk, and is no rope"
            return None
        nodes_m = fit.chain.nodes_m
        self._velocity_m_s = (
            (nodes_m - before.nodes_m) / elapsed_s if before and fit is followed else np.zeros(3)
        )
        self._chain, self._size = fit.chain, refined(fit)
        self._seen_s, self.lost, self._near_m = time_s, "", None
        # A mask of the wrong width has lost or gained an edge, and is off centre by half of that.
        diameter_m = self._size.diameter_m
        lopsided_m = (diameter_m - np.clip(diameter_m, *self._wanted.diameter_m)) / 2
        sigma_m = np.hypot(fit.sigma_m, lopsided_m)
        dense = polyline.spread(np.column_stack([nodes_m, sigma_m, fit.visible]), POINTS)
        return RopeEstimate(
            stamp_s=time_s,
            points_m=dense[:, :3],
            sigma_m=dense[:, 3],
            visible=dense[:, 4] > 0.5,
            size=self._size,
        )

    def _search(
        self, view: View, scenery: Scenery, followed: Fit | None, *, patient: bool
    ) -> Fit | None:
        """None unless it finds something better than what was followed."""
        memory, asked = followed.chain if followed else self._chain, self._near_m is not None
        pieces = find_pieces(view)
        candidates = find_candidates(view, pieces, self._wanted)
        candidate = choose(candidates, self._near_m if asked or not memory else memory.nodes_m)
        if candidate is None:
            self.scale_doubt = "" if followed else self._wanted.scale_doubt(pieces)
            self.lost = self.scale_doubt or "no rope of the declared size is in view"
            return None
        apart_m = distance_m(candidate.points_m, memory.nodes_m) if memory else math.inf
        if patient and not asked and apart_m > _ELSEWHERE_M:
            self.lost = "the rope is not where it was"
            return None
        size = self._size
        if memory and apart_m < _ELSEWHERE_M and could_be(size, candidate):
            start_m = completion.from_memory(candidate, memory.nodes_m, size.length_m)
        else:
            size, start_m = self._first_guess(view, scenery, candidate, memory)
        unseen_m = polyline.project(candidate.points_m, start_m)[1]
        sigma_m = np.hypot(_UNKNOWN_M, _UNKNOWN_PER_M * unseen_m)
        prior = Chain(start_m, spread_m2(len(start_m), size.length_m, sigma_m))
        look = look_across(view, start_m, size.diameter_m, REACH * size.diameter_m)
        fit = fit_chain(view, prior, look, size, scenery)
        if fit.seen_share <= _LEAST_SEEN:
            self.lost = "too little of a rope is in view"
            return None
        another = asked and apart_m > size.diameter_m
        return fit if not followed or another or _explains_more(fit, followed) else None

    def _first_guess(
        self, view: View, scenery: Scenery, candidate: Candidate, memory: Chain | None
    ) -> tuple[RopeSize, Array]:
        middle_m = candidate.points_m.mean(axis=0)
        size = first_size(candidate, self._wanted, middle_m[2] / view.intrinsics.fx_px)
        up = unit(-middle_m) if scenery.table is None else scenery.table[:3]
        line_m = completion.from_nothing(candidate, view, size.length_m, up)
        start_m = polyline.resample(line_m, _nodes(size))
        return size, polyline.facing(start_m, memory.nodes_m) if memory else start_m


def _nodes(size: RopeSize) -> int:
    link_m = min(_LINK_DIAMETERS * size.diameter_m, _LONGEST_LINK_M)
    return int(np.clip(size.length_m / link_m, *_NODES))


def _is_doubtful(view: View, fit: Fit) -> bool:
    """It lies partly in empty space, or the rope seems to go on past an end whose tip is unseen."""
    ends_m, inner_m = fit.chain.nodes_m[[0, -1]], fit.chain.nodes_m[[1, -2]]
    goes_on = view.goes_on(ends_m, units(ends_m - inner_m), 2 * fit.assumed.diameter_m)
    return fit.exposed_share > _MOST_EXPOSED or bool((goes_on & ~fit.visible[[0, -1]]).any())


def _explains_more(found: Fit, followed: Fit) -> bool:
    """By a clear margin, since a search forgets what was known of the hidden parts."""
    return _explained_m(found) > _explained_m(followed) + 3 * followed.assumed.diameter_m


def _explained_m(fit: Fit) -> float:
    """The length that is seen, less some for what is exposed. A stripe used twice counts once."""
    ways = units(fit.seen_m) * fit.seen_m[:, 2].mean()
    first, second = np.nonzero(cdist(ways, ways) < fit.assumed.diameter_m / 2)
    doubled = len(set(first[second - first > 2 * PER_LINK])) / len(ways)
    return (fit.seen_share * (1 - doubled) - fit.exposed_share / 2) * fit.length_m
