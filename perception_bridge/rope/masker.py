"""Which pixels are a tracked rope's: learns its look, keeps that fresh, and spends little."""

import math
from dataclasses import replace

import numpy as np

from perception_bridge.rope.learning import Clues, find_rope
from perception_bridge.rope.look import RopeLook
from perception_bridge.rope.segmentation import Segmenter, given_mask
from perception_bridge.rope.tracker import RopeTracker
from perception_bridge.rope.view import View
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array, Mask
from twinloop_types.images import RgbdFrame

_RELEARN_FRAMES, _RELEARN_SEEN = 12, 0.3
_SCRAP = 4
"""In widths. Anything shorter would only slow a search."""
_PAUSE_SOUGHT, _PAUSE_UNSOUGHT, _LONGEST_PAUSE_S = 0.3, 1.0, 2.0
"""After a search in vain comes a pause: this share of the time since the first."""


class RopeMasker:
    def __init__(self, tracker: RopeTracker, clues: Clues) -> None:
        self.look: RopeLook | None = None
        self._tracker, self._clues = tracker, clues
        self._segmenter: Segmenter | None = None
        self._near_m: Array | None = None
        self._missed_s, self._search_s, self._frames = math.inf, -math.inf, 0

    def view(
        self, frame: RgbdFrame, view: View, table: Array | None, time_s: float, *, may_search: bool
    ) -> View:
        """The view with its mask: around the rope if it is followed, or else of the whole frame."""
        if frame.mask is not None:
            return replace(view, mask=given_mask(frame.mask))
        whole = Segmenter(frame, self._clues.wanted.diameter_m, table, wires_m=view.wires_m)
        around_m = self._tracker.nodes_m
        if may_search and self._is_search_due(time_s):
            around_m = self._search(whole, view, time_s)
            if around_m is None:  # Too little of a rope to learn from may be enough to track.
                return self._masked(view, whole, self.look or self._hint, _SCRAP)
        if around_m is None:
            return self._masked(view, whole, None)
        look = self.look or self._hint or RopeLook()
        near = self._masked(view, around := whole.around(around_m), look)
        return self._masked(view, whole, look) if around.cuts_off(near.mask) else near

    def suggest(self, other: RopeLook | None) -> None:
        """Another camera has seen the rope look so."""
        if not self.look and other and other.rgb is not None:
            self._clues = replace(self._clues, hint=RopeLook.guessed(other.rgb))

    def learn(self, view: View, rope: RopeEstimate) -> None:
        """From what the tracker made of the last view. Light changes, and so does what is near."""
        self._frames += 1
        due = not self.look or self._frames % _RELEARN_FRAMES == 2
        if not (due and self._segmenter and rope.visible.mean() > _RELEARN_SEEN):
            return
        if look := _learnt(
            self._segmenter, view, rope.points_m, rope.size.diameter_m, rope.visible
        ):
            # A camera that shows a lifted rope's relief may not show a lying one's.
            self.look = replace(look, relief=(self.look or look).relief)

    @property
    def _sought(self) -> bool:
        return self._clues.sought or self._tracker.asked

    @property
    def _hint(self) -> RopeLook | None:
        """Unless a rope is sought, a vivid colour must show it alone: any dark edge is raised."""
        hint = self._clues.hint
        return replace(hint, relief=0) if hint and hint.is_vivid and not self._sought else hint

    def _search(self, whole: Segmenter, view: View, time_s: float) -> Array | None:
        """Where the rope is, if its look could be learnt."""
        tracker, sought = self._tracker, self._sought
        share = _PAUSE_SOUGHT if sought or self.look else _PAUSE_UNSOUGHT
        self._search_s = time_s + min(share * (time_s - self._missed_s), _LONGEST_PAUSE_S)
        clues = replace(
            self._clues,
            hint=self._hint,
            last=self.look,
            was_m=tracker.nodes_m,
            near_m=tracker.near_m,
            sought=sought,
        )
        if not (found := find_rope(whole, view, clues)):
            return None
        guess, rope = found
        # Each piece's last point is marked as unseen, and with it the gap that follows.
        seen = np.concatenate([np.arange(len(e.points_m))[::-1] > 0 for e in rope.pieces])
        around = whole.around(rope.points_m)
        self.look = _learnt(around, view, rope.points_m, rope.diameter_m, seen) or guess
        self._frames = 0
        return rope.points_m

    def _is_search_due(self, time_s: float) -> bool:
        tracker = self._tracker
        newly_asked, self._near_m = tracker.near_m is not self._near_m, tracker.near_m
        if not (tracker.lost or tracker.asked):
            self._missed_s = math.inf
            return False
        if (newly_asked and tracker.asked) or time_s < self._missed_s:
            self._missed_s = self._search_s = time_s
        return time_s >= self._search_s

    def _masked(
        self, view: View, segmenter: Segmenter, look: RopeLook | None, shortest: float = 0
    ) -> View:
        self._segmenter = segmenter
        if not look:
            return replace(view, mask=np.zeros(view.depth_mm.shape, np.uint8))
        return replace(view, mask=segmenter.mask(look, shortest), blind_px=segmenter.blind_px)


def _learnt(
    segmenter: Segmenter, view: View, points_m: Array, diameter_m: float, seen: Mask
) -> RopeLook | None:
    width_px = diameter_m * view.intrinsics.fx_px / float(np.median(points_m[seen, 2]))
    return segmenter.learn(view.pixels(points_m), width_px, seen)
