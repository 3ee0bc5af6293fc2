"""Looks for a rope's tips, along a guess at its centreline."""

from dataclasses import dataclass

import numpy as np

from perception_bridge.rope.sightings import PER_LINK, Sightings
from perception_bridge.rope.view import View
from twinloop_types.geometry import Array, unit, units

_STEPS = np.linspace(3.0, -3.0, 97)
"""In links, from inside the guessed end to beyond it."""
_LEAST_SINE = 0.4


@dataclass(frozen=True, eq=False)
class Tip:
    point_m: Array
    outward: Array
    certain: bool
    """If not, the rope is hidden from there on and reaches at least this far."""


def look_for_tips(view: View, look: Sightings, diameter_m: float) -> tuple[Tip | None, Tip | None]:
    ends_m = np.stack([look.nodes_m[:5], look.nodes_m[:-6:-1]])
    links = _STEPS.clip(0).astype(int)
    edges_m = ends_m[:, links + 1] - ends_m[:, links]
    lines_m = ends_m[:, links] + (_STEPS - links)[:, None] * edges_m
    covered = view.coverage(*view.pixels(lines_m).transpose(2, 0, 1)) >= 0.5
    places = (_STEPS.clip(0) * PER_LINK).astype(int)
    anchored = covered & look.seen[np.stack([places, -1 - places])] & (_STEPS >= 0)
    outermost = len(_STEPS) - 1 - anchored[:, ::-1].argmax(axis=1)
    bare = ~covered & (np.arange(len(_STEPS)) > outermost[:, None])
    # With nothing bare, the rope runs on into something of its colour or has slid out of reach.
    found, first = anchored.any(axis=1) & bare.any(axis=1), bare.argmax(axis=1)
    outlines_m = (lines_m[[0, 1], first] + lines_m[[0, 1], first - 1]) / 2
    outwards = units(-edges_m[[0, 1], first])
    certain = view.shows_ends(outlines_m, outwards, diameter_m)
    start, end = (
        Tip(outline_m - outward * tip_inset_m(outline_m, outward, diameter_m), outward, bool(sure))
        if there
        else None
        for outline_m, outward, sure, there in zip(
            outlines_m, outwards, certain, found, strict=True
        )
    )
    return start, end


def tip_inset_m(outline_m: Array, outward: Array, diameter_m: float) -> float:
    """How far inside its outline a rope's axis ends: the mean for a cut and a rounded end."""
    cosine = abs(float(unit(outline_m) @ outward))
    return diameter_m / 4 * (1 + cosine) / max((1 - min(cosine, 1.0) ** 2) ** 0.5, _LEAST_SINE)
