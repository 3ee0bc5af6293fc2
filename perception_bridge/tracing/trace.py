"""Follows each rope in a binary mask from tip to tip, through its crossings."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from perception_bridge.tracing import curves
from perception_bridge.tracing.crossings import Arm, link_arms
from perception_bridge.tracing.curves import SPACING_PX, Bitmap, Curve
from perception_bridge.tracing.pieces import draw_piece, find_pieces
from perception_bridge.tracing.skeleton import Branch, skeleton_branches
from perception_bridge.tracing.stretches import Stretch, sort_branches
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask

MAX_BRANCHES = 400
_MIN_LENGTH_PX = 7.0
_MIN_LENGTH_WIDTHS = 2.0


@dataclass(frozen=True, eq=False)
class Strand:
    pixels_px: Array
    """(n, 2): column and row, in order, 1.5 pixels apart. A ring ends where it starts."""
    width_px: float
    shared: Mask
    """(n,): where it is inside a crossing, a merged stretch or a blob, and so only inferred."""


def trace_strands(mask: Bitmap, *, strict: bool = False) -> list[Strand]:
    """The ropes in a mask (h, w) that is nonzero on rope, longest first. Gaps are not bridged.

    What is past a limit is noise and gives no strand or, if `strict`, an InputError.
    """
    strands: list[Strand] = []
    refusal = contextlib.nullcontext() if strict else contextlib.suppress(InputError)
    spent = 0
    with refusal:
        for outlines in sorted(find_pieces(mask), key=lambda outlines: -len(outlines[0])):
            branches = []
            with refusal:
                silhouette, origin = draw_piece(outlines)
                branches = skeleton_branches(silhouette)
            spent += len(branches)
            if spent > MAX_BRANCHES:
                raise InputError(
                    f"the mask has over {MAX_BRANCHES} branches, as noise does. Clean the mask."
                )
            with refusal:
                strands += _trace_piece(silhouette, branches, origin) if branches else []
    return sorted(strands, key=lambda strand: -len(strand.shared))


def _trace_piece(silhouette: Bitmap, branches: list[Branch], origin: complex) -> Iterator[Strand]:
    single, shared = sort_branches(silhouette, branches)
    links = link_arms(silhouette, single, shared)
    nodes = [node for stretch in single + shared for node in stretch.nodes]
    for chain in _chains(single, links):
        parts: list[tuple[Curve, bool]] = []
        for stretch, side in chain:
            parts.append((stretch.middle[::-1] if side else stretch.middle, False))
            if (stretch, 1 - side) in links:
                parts.append((links[stretch, 1 - side][1], True))
        if chain[0] in links:
            parts.append((parts[0][0][:1], False))
        else:
            (first, entry), (last, side) = chain[0], chain[-1]
            buried = nodes.count(first.nodes[entry]) > 1, nodes.count(last.nodes[1 - side]) > 1
            parts.insert(0, (_tip(silhouette, first, entry)[::-1], buried[0]))
            parts.append((_tip(silhouette, last, 1 - side), buried[1]))
        counts = [len(stretch.middle) for stretch, _ in chain]
        width_px = float(np.dot([stretch.width_px for stretch, _ in chain], counts) / sum(counts))
        if strand := _strand(parts, width_px, origin):
            yield strand


def _chains(single: list[Stretch], links: dict[Arm, tuple[Arm, Curve]]) -> Iterator[list[Arm]]:
    """Each rope's stretches in order, with the side by which each is entered. Rings come last."""
    arms = [(stretch, side) for stretch in single for side in (0, 1)]
    used = set()
    for start in sorted(arms, key=links.__contains__):
        chain, (stretch, side) = [], start
        while stretch not in used:
            used.add(stretch)
            chain.append((stretch, side))
            if (stretch, 1 - side) in links:
                stretch, side = links[stretch, 1 - side][0]
        if chain:
            yield chain


def _tip(silhouette: Bitmap, stretch: Stretch, side: int) -> Curve:
    """Straight on to the silhouette's edge, or a little way into whatever the rope ends on."""
    end = stretch.end(side)
    reach_px = abs(stretch.spine[-side] - end.point) + 1.5 * stretch.width_px + 2
    ray = end.point + end.tangent * np.arange(0.25, reach_px, 0.5)
    inside_px = 0.5 * np.minimum.accumulate(curves.coverage(silhouette, ray)).sum()
    return np.array([end.point + end.tangent * max(inside_px, 0.01)])


def _strand(parts: list[tuple[Curve, bool]], width_px: float, origin: complex) -> Strand | None:
    points = np.concatenate([part for part, _ in parts])
    inferred = np.concatenate([np.full(len(part), float(flag)) for part, flag in parts])
    arcs_px = curves.arcs_px(points)
    if arcs_px[-1] < max(_MIN_LENGTH_PX, _MIN_LENGTH_WIDTHS * width_px):
        return None
    even_px = np.linspace(0, arcs_px[-1], round(arcs_px[-1] / SPACING_PX) + 1)
    line = curves.smoothed(np.interp(even_px, arcs_px, points), 2.5 + width_px / 5) + origin
    shared = np.interp(even_px, arcs_px, inferred) > 1e-9
    return Strand(np.column_stack([line.real, line.imag]), width_px, shared)
