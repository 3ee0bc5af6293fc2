"""Gives each pixel of a binary mask the number of its rope."""

import cmath
import itertools
import math

import cv2
import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from perception_bridge.tracing.curves import Bitmap
from perception_bridge.tracing.pairing import (
    End,
    bending_cost,
    cheapest_pairs,
    chord_px,
    width_cost,
)
from perception_bridge.tracing.trace import Strand, trace_strands
from twinloop_types.errors import InputError

MAX_ROPES = 255
_MAX_GAP_WIDTHS = 6
_MAX_OUTSIDE_WIDTHS = 25
_SPECK_PX = 16
_SUBPIXEL_BITS = 4


def label_ropes(mask: Bitmap) -> Bitmap:
    """0 on background and on specks, and 1 to n on ropes, from the longest to the shortest.

    A blob that touches no rope gets a number of its own, after the ropes.
    """
    strands = trace_strands(mask, strict=True)
    on = mask != 0
    rows, columns = np.nonzero(on)
    pieces = cv2.connectedComponents(on.astype(np.uint8))[1][on]
    areas = np.bincount(pieces)
    numbers = np.zeros(len(rows), int)
    speck_px = _SPECK_PX
    if strands:
        ropes = _ropes(strands, mask.shape)
        owners = np.repeat(np.arange(len(strands)), [len(strand.shared) for strand in strands])
        widths_px = np.array([strand.width_px for strand in strands])
        tree = KDTree(np.concatenate([strand.pixels_px for strand in strands]))
        misses_px, nearest = tree.query(np.column_stack([columns, rows]))
        # A crumb beside a rope, or in a gap of one, is part of it.
        close = np.bincount(pieces, misses_px < 1.5 * widths_px[owners[nearest]] + 2) > 0
        numbers = np.where(close[pieces], ropes[owners[nearest]], 0)
        drawn = _drawn(strands, ropes, mask.shape)[on]
        numbers = np.where(drawn > 0, drawn, numbers)
        speck_px = max(speck_px, int(2 * widths_px[0] ** 2))
    blob = (numbers == 0) & (areas[pieces] > speck_px)
    numbers[blob] = len(strands) + pieces[blob]
    used = np.union1d(numbers, [0])
    if len(used) > MAX_ROPES + 1:
        raise InputError(
            f"the mask has {len(used) - 1} ropes, and an 8-bit image holds {MAX_ROPES}. "
            "Clean the mask or cut it into parts."
        )
    labels = np.zeros(mask.shape, np.uint8)
    labels[on] = np.searchsorted(used, numbers)
    return labels


def _drawn(strands: list[Strand], ropes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Nearness alone would give a thin rope too much of a thick one that it meets."""
    image = np.zeros(shape, np.uint16)
    for strand, rope in sorted(zip(strands, ropes, strict=True), key=lambda s: s[0].width_px):
        points = np.rint(strand.pixels_px * 2**_SUBPIXEL_BITS).astype(np.int32)
        thickness = max(int(strand.width_px) - 1, 1)
        cv2.polylines(image, [points], False, (int(rope),), thickness, shift=_SUBPIXEL_BITS)
    return image


def _ropes(strands: list[Strand], shape: tuple[int, ...]) -> np.ndarray:
    """The number of each strand's rope."""
    ends, owners = [], []
    for index, strand in enumerate(strands):
        curve = (strand.pixels_px @ (1, 1j)).astype(np.complex128)
        if abs(curve[0] - curve[-1]) > 1e-6:
            ends += [End.of(curve, strand.width_px), End.of(curve[::-1], strand.width_px)]
            owners += [index, index]
    leaves = [_leaves_image(end, shape) for end in ends]
    costs = {
        (i, j): (_outside_cost if leaves[i] and leaves[j] else _gap_cost)(ends[i], ends[j])
        for i, j in itertools.combinations(range(len(ends)), 2)
        if owners[i] != owners[j]
    }
    joined = np.array(owners, int)[np.array(cheapest_pairs(costs, 1.0), int).reshape(-1, 2)]
    graph = coo_array((np.ones(len(joined)), tuple(joined.T)), shape=(len(strands),) * 2)
    groups = csgraph.connected_components(graph, directed=False)[1]
    lengths = np.bincount(groups, [len(strand.shared) for strand in strands])
    return (-lengths).argsort(kind="stable").argsort()[groups] + 1


def _leaves_image(end: End, shape: tuple[int, ...]) -> bool:
    column, row = end.point.real, end.point.imag
    return min(column, row, shape[1] - 1 - column, shape[0] - 1 - row) < end.width_px / 2 + 1


def _gap_cost(a: End, b: End) -> float:
    """Under 1 where two ends face each other across a break in the mask."""
    width_px = (a.width_px + b.width_px) / 2
    gap = abs(b.point - a.point) / (_MAX_GAP_WIDTHS * width_px + 8)
    if gap >= 1:
        return math.inf
    # Across a hairline break, the direction from tip to tip is noise: compare from further back.
    a, b = (_set_back(end, chord_px(width_px) / 2) for end in (a, b))
    # The poor light that breaks a mask also thins it, so widths count for little.
    return gap**2 + bending_cost(a, b) / 1.5 + min(width_cost(a, b) / 4, 0.6)


def _set_back(end: End, by_px: float) -> End:
    return End(end.point - by_px * end.heading, end.heading, end.span_px, 0.0, end.width_px)


def _outside_cost(a: End, b: End) -> float:
    """Under 1 where a rope leaves the image and one like it comes back along the same bend."""
    gap = b.point - a.point
    far = abs(gap) / (_MAX_OUTSIDE_WIDTHS * (a.width_px + b.width_px) / 2)
    out_rad, in_rad = cmath.phase(gap / a.heading), cmath.phase(-b.heading * gap.conjugate())
    return far**2 + (out_rad**2 + in_rad**2) / 4 + (out_rad - in_rad) ** 2 / 2 + width_cost(a, b)
