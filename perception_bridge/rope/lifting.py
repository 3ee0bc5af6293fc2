"""The stretches of rope that a view shows, in three dimensions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.spatial import KDTree

from perception_bridge.rope.view import View
from perception_bridge.tracing.trace import Strand, trace_strands
from twinloop_types import polyline
from twinloop_types.geometry import Array, unit

_MOST = 60
_OF_WIRE, _WIRE_M = 0.7, 0.018
"""So much of a piece, so near to a fixture, is the fixture: the camera may not be registered."""
_SHORTEST = 1.5
"""In diameters."""
_STEEPEST = 4.0
"""Depth that changes faster than this, against the distance in the image, has jumped."""


@dataclass(frozen=True, eq=False)
class Piece:
    points_m: Array
    """On the axis, to the outline at both ends."""
    diameter_m: float
    tips: tuple[bool, bool]
    """For each end, whether the rope is seen to stop there. If not, something may hide more."""

    @property
    def length_m(self) -> float:
        return polyline.length_m(self.points_m)

    def reversed(self) -> "Piece":
        return Piece(self.points_m[::-1], self.diameter_m, self.tips[::-1])

    @property
    def outward(self) -> Array:
        """At the last point."""
        return _outward(self.points_m)


def find_pieces(view: View) -> list[Piece]:
    """Of any diameter, longest first."""
    strands = sorted(trace_strands(view.mask), key=lambda each: -len(each.pixels_px))[:_MOST]
    pieces = [piece for strand in strands for piece in _lift(view, strand)]
    if pieces and view.wires_m is not None and len(view.wires_m):
        wires = KDTree(view.wires_m)
        pieces = [e for e in pieces if np.quantile(wires.query(e.points_m)[0], _OF_WIRE) > _WIRE_M]
    return sorted(pieces, key=lambda piece: -piece.length_m)


def _lift(view: View, strand: Strand) -> Iterator[Piece]:
    pixels_px = strand.pixels_px
    arcs_px, depths_m = polyline.arc_lengths_m(pixels_px), view.depth_m(pixels_px[None])[0]
    # The outline's own pixels mix the rope's depth with what is behind.
    inner = np.minimum(arcs_px, arcs_px[-1] - arcs_px) > 2
    ranged = np.flatnonzero(np.isfinite(depths_m) & ~strand.shared & inner)
    if len(ranged) < 4:
        return
    window = int(2 * strand.width_px * len(arcs_px) / arcs_px[-1]) // 2 * 2 + 5
    steady_m = median_filter(depths_m[ranged], window, mode="nearest")
    pixel_m = steady_m[1:] / view.intrinsics.fx_px
    allowed_m = pixel_m * (_STEEPEST * np.diff(arcs_px[ranged]) + 3 * strand.width_px)
    cuts = np.flatnonzero(np.abs(np.diff(steady_m)) > allowed_m) + 1
    bounds = [0, *ranged[cuts], len(arcs_px)]
    for index, part in enumerate(np.split(np.arange(len(ranged)), cuts)):
        span = slice(bounds[index], bounds[index + 1])
        sloping_m = np.pad(steady_m[part], window, "reflect", reflect_type="odd")
        smooth_m = uniform_filter1d(sloping_m, window)[window:-window]
        depth_m = np.interp(arcs_px[span], arcs_px[ranged[part]], smooth_m)
        rays = view.rays(pixels_px[span])
        diameter_m = strand.width_px * float(np.median(depth_m)) / view.intrinsics.fx_px
        points_m = rays * (depth_m + diameter_m / 2)[:, None]
        arm = view.is_arm(points_m)
        for run in np.split(np.arange(len(arm)), np.flatnonzero(np.diff(arm)) + 1):
            length_m = polyline.length_m(points_m[run])
            if not arm[run[0]] and length_m > _SHORTEST * diameter_m:
                even_m = polyline.resample(points_m[run], int(length_m / diameter_m) + 2)
                outwards = np.array([_outward(even_m[::-1]), _outward(even_m)])
                first, last = view.shows_ends(even_m[[0, -1]], outwards, diameter_m).tolist()
                yield Piece(even_m, diameter_m, (first, last))


def _outward(points_m: Array) -> Array:
    """Range is noisier than direction, so its slope is taken over a longer stretch."""
    sight = unit(points_m[-1])
    short, long = (unit(points_m[-1] - points_m[-count:][0]) for count in (4, 8))
    return unit(short + ((long - short) @ sight) * sight)
