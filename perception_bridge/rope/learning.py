"""Finds a rope whose look is not known, by trying looks until one shows a rope of its size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from perception_bridge.rope.lifting import find_pieces
from perception_bridge.rope.look import RopeLook
from perception_bridge.rope.search import (
    ON_ROPE_M,
    Candidate,
    Wanted,
    choose,
    find_candidates,
)
from perception_bridge.rope.segmentation import Segmenter
from perception_bridge.rope.view import View
from perception_bridge.tracing.trace import trace_strands
from twinloop_types import polyline
from twinloop_types.geometry import Array

_SEEDS, _SEED_WIDTHS, _SHORTEST_PIECE = 3, 12, 8
_ENOUGH, _WHOLE = 0.5, 0.9
"""Of the shortest rope's length."""
_LEAST_DIAMETERS = 12
_LYING = 2.0
"""In diameters over the table."""


@dataclass(frozen=True, eq=False)
class Clues:
    """What is known beforehand. Places are in the optical frame."""

    wanted: Wanted
    hint: RopeLook | None = None
    only_hint: bool = False
    """No rope of another colour is wanted."""
    last: RopeLook | None = None
    was_m: Array | None = None
    """How the rope last looked, and where it lay."""
    near_m: Array | None = None
    """A click on the rope, or a place near it."""
    sought: bool = True
    """Somebody says that a rope is there. If not, one of unknown colour must lie whole in view."""


def find_rope(segmenter: Segmenter, view: View, clues: Clues) -> tuple[RopeLook, Candidate] | None:
    """With the guess at its look that showed it. The view's mask is not used."""
    for look, source in _guesses(segmenter, view, clues):
        masked = replace(view, mask=segmenter.mask(look, _SHORTEST_PIECE))
        ropes = [
            each
            for each in find_candidates(masked, find_pieces(masked), clues.wanted)
            if _convinces(each, source, clues, segmenter.table)
        ]
        if rope := choose(ropes, clues.was_m if clues.near_m is None else clues.near_m):
            return look, rope
    return None


def _guesses(segmenter: Segmenter, view: View, clues: Clues) -> Iterator[tuple[RopeLook, str]]:
    """Print can have any colour and shape, so a look without relief is the last resort."""
    clicked = None if clues.only_hint else _clicked(segmenter, view, clues.near_m)
    known = [(clicked, "click"), (clues.last, "known"), (clues.hint, "known")]
    yield from ((look, source) for look, source in known if look)
    if not clues.only_hint and (clues.sought or not clues.last):
        yield from ((look, "relief") for look in _by_relief(segmenter, view, clues.near_m))
    yield from ((replace(look, relief=0), source) for look, source in known[::2] if look)


def _clicked(segmenter: Segmenter, view: View, near_m: Array | None) -> RopeLook | None:
    """None unless the camera sees something at that very place."""
    if near_m is None:
        return None
    pixel_px = view.pixels(near_m)
    around_px = pixel_px + np.indices((3, 3)).reshape(2, -1).T - 1
    there = (np.abs(view.depth_m(around_px[None]) - near_m[2]) < ON_ROPE_M).sum() > 2
    rgb = patch.oddest_rgb(pixel_px) if there and (patch := segmenter.patch_at(around_px)) else None
    return None if rgb is None else RopeLook.guessed(rgb)


def _by_relief(segmenter: Segmenter, view: View, near_m: Array | None) -> Iterator[RopeLook]:
    """Those of the longest things that are thin and raised."""
    strands = trace_strands(segmenter.mask(RopeLook(), _SHORTEST_PIECE))[:_SEEDS]
    strands = [e for e in strands if polyline.length_m(e.pixels_px) > _SEED_WIDTHS * e.width_px]
    if near_m is not None:
        strands.sort(key=lambda e: np.linalg.norm(e.pixels_px - view.pixels(near_m), axis=1).min())
    yield from filter(None, (segmenter.learn(each.pixels_px, each.width_px) for each in strands))


def _convinces(rope: Candidate, source: str, clues: Clues, table: Array | None) -> bool:
    least_m = clues.wanted.length_m[0]
    if rope.seen_m < max(_ENOUGH * least_m, _LEAST_DIAMETERS * rope.diameter_m):
        return False
    if source == "click":
        return rope.is_at(clues.near_m)
    if source == "relief" and not clues.sought and table is not None:  # Not a tray's rim.
        lying = np.median(rope.points_m @ table[:3] + table[3]) < _LYING * rope.diameter_m
        return bool(lying and all(rope.tips) and rope.seen_m > _WHOLE * least_m)
    return True
