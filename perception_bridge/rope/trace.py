"""Follows each rope in a binary mask from tip to tip, through its crossings."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from perception_bridge.rope import curves
from perception_bridge.rope.crossings import Arm, link_arms
from perception_bridge.rope.curves import SPACING_PX, Bitmap, Curve
from perception_bridge.rope.skeleton import skeleton_branches
from perception_bridge.rope.stretches import Stretch, sort_branches
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask

MAX_SIDE_PX = 8192
MAX_RUNS = 50_000
"""Of rope pixels along the rows. Ropes make a few thousand, and noise far more."""
MAX_PIECES = 300
_MIN_OUTLINE_PX = 12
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
    try:
        pieces = _pieces(mask)
    except InputError:
        if strict:
            raise
        return []
    strands: list[Strand] = []
    for outlines in pieces:
        try:
            strands += _trace_piece(outlines)
        except InputError:
            if strict:
                raise
    return sorted(strands, key=lambda strand: -len(strand.shared))


def _pieces(mask: Bitmap) -> list[list[np.ndarray]]:
    """The outline of each connected piece but specks, then those of its holes but pinholes."""
    if max(mask.shape) > MAX_SIDE_PX:
        raise InputError(
            f"the mask is {mask.shape[1]}x{mask.shape[0]}; the limit is {MAX_SIDE_PX} a side. "
            "Scale it down."
        )
    on = np.ascontiguousarray(mask != 0)
    if not on.any():
        return []
    runs = np.count_nonzero(on[:, 1:] > on[:, :-1])
    if runs > MAX_RUNS:
        raise InputError(
            f"the mask's rows break into {runs} runs, as noise does; the limit is {MAX_RUNS}. "
            "Clean the mask or scale it down."
        )
    outlines, tree = cv2.findContours(on.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = tree[0, :, 3].tolist()
    large = [i for i, outline in enumerate(outlines) if len(outline) >= _MIN_OUTLINE_PX]
    holes: dict[int, list[np.ndarray]] = {i: [] for i in large if parents[i] < 0}
    if len(holes) > MAX_PIECES:
        raise InputError(
            f"the mask has {len(holes)} pieces; the limit is {MAX_PIECES}. Clean the mask."
        )
    for i in large:
        if parents[i] in holes:
            holes[parents[i]].append(outlines[i])
    return [[outlines[i], *_eyes(outlines[i], inside)] for i, inside in holes.items()]


def _eyes(outline: np.ndarray, holes: list[np.ndarray]) -> list[np.ndarray]:
    """The holes that are large enough, for a rope of this width, to be the inside of a loop."""
    areas = [cv2.contourArea(hole) for hole in holes]
    width_px = 2 * (cv2.contourArea(outline) - sum(areas)) / sum(map(len, [outline, *holes]))
    return [hole for hole, area in zip(holes, areas, strict=True) if area > 0.5 * width_px**2]


def _trace_piece(outlines: list[np.ndarray]) -> Iterator[Strand]:
    left, top, columns, rows = cv2.boundingRect(outlines[0])
    silhouette = np.zeros((rows + 2, columns + 2), np.uint8)
    cv2.drawContours(silhouette, outlines, -1, (255,), cv2.FILLED, offset=(1 - left, 1 - top))
    single, shared = sort_branches(silhouette, skeleton_branches(silhouette))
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
        if strand := _strand(parts, width_px, complex(left - 1, top - 1)):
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
