"""Sorts a skeleton's branches into those along one rope and those where ropes cannot be told."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from perception_bridge.tracing import curves
from perception_bridge.tracing.curves import SPACING_PX, Bitmap, Curve
from perception_bridge.tracing.pairing import End
from perception_bridge.tracing.skeleton import Branch, by_node

_SWOLLEN = 1.7
"""Times a branch's usual radius, from which it is inside something else."""
_MAX_OVERLAP_WIDTHS = 25
"""How far one rope may hide another without the two being wider than one."""
_MAX_MERGE_RAD = 1.1


@dataclass(frozen=True, eq=False)
class Stretch:
    nodes: tuple[int, int]
    spine: Curve
    """From node to node."""
    middle: Curve
    """The centreline, as far as both of its edges are the stretch's own. May be empty."""
    width_px: float

    def end(self, side: int) -> End:
        points = self.middle if len(self.middle) else self.spine
        return End.of(points[::-1] if side else points, self.width_px)


def sort_branches(
    silhouette: Bitmap, branches: list[Branch]
) -> tuple[list[Stretch], list[Stretch]]:
    """The stretches of single rope, and the shared ones: crossings, merged ropes and blobs."""
    spare_nodes = itertools.count(-1, -1)
    parts = [part for branch in branches for part in _split_at_blobs(branch, spare_nodes)]
    meeting = by_node([branch for branch, _ in parts])
    single: list[Stretch] = []
    shared: list[Stretch] = []
    for branch, blob in parts:
        tips = [len(meeting[node]) == 1 for node in branch.nodes]
        stretch = _measured(silhouette, branch, tips)
        enough_px = 1.0 if any(tips) else stretch.width_px + 2
        clear = not blob and curves.length_px(stretch.middle) >= enough_px
        (single if clear else shared).append(stretch)
    merged = _merged(single, shared)
    return [s for s in single if s not in merged], shared + [s for s in single if s in merged]


def tangles(shared: list[Stretch]) -> dict[int, int]:
    """For each node on a shared stretch, one node that stands for all that are joined to it."""
    groups: dict[int, list[int]] = {}
    for stretch in shared:
        a, b = (groups.setdefault(node, [node]) for node in stretch.nodes)
        if a is not b:
            a += b
            groups.update(dict.fromkeys(b, a))
    return {node: group[0] for node, group in groups.items()}


def _split_at_blobs(branch: Branch, spare_nodes: Iterator[int]) -> list[tuple[Branch, bool]]:
    # Counted in widths, not pixels, a short rope outweighs the large blob that it runs into.
    radii_px = np.sort(branch.radii_px)
    widths = (1 / (radii_px + 1)).cumsum()
    usual_px = radii_px[np.searchsorted(widths, widths[-1] / 2)]
    swollen = branch.radii_px > _SWOLLEN * usual_px + 1.5
    if not swollen.any():
        return [(branch, False)]
    cuts = [0, *(np.flatnonzero(swollen[1:-1] != swollen[:-2]) + 1), len(swollen) - 1]
    nodes = [branch.nodes[0], *itertools.islice(spare_nodes, len(cuts) - 2), branch.nodes[1]]
    parts = []
    for (start, stop), ends in zip(*map(itertools.pairwise, (cuts, nodes)), strict=True):
        part = Branch(ends, branch.points[start : stop + 1], branch.radii_px[start : stop + 1])
        parts.append((part, bool(swollen[start])))
    return parts


def _measured(silhouette: Bitmap, branch: Branch, tips: list[bool]) -> Stretch:
    radius_px = curves.median(branch.radii_px)
    spine = curves.resampled(curves.smoothed(branch.points, 2 + radius_px / 2))
    middle, widths_px = curves.cross_sections(silhouette, spine, 2.5 * radius_px + 3)
    width_px = curves.median(widths_px)
    own = np.abs(widths_px - width_px) < 0.2 * width_px + 1
    width_px = max(float(widths_px[own].mean()), 1.0)
    # A skeleton veers towards forks, and towards a corner of a square tip.
    start, stop = (
        min(int(radius_px / SPACING_PX) + 1, len(spine) // 4)
        if tip
        else int(root_px / SPACING_PX) + 1
        for tip, root_px in zip(tips, branch.radii_px[[0, -1]], strict=True)
    )
    own[:start] = own[max(len(own) - stop, 0) :] = False
    kept = np.flatnonzero(own)
    if len(kept) < 2:
        return Stretch(branch.nodes, spine, spine[:0], width_px)
    span = np.arange(kept[0], kept[-1] + 1)
    middle = spine[span] + np.interp(span, kept, (middle - spine)[kept])
    return Stretch(branch.nodes, spine, curves.smoothed(middle, 1.5), width_px)


def _merged(single: list[Stretch], shared: list[Stretch]) -> set[Stretch]:
    """Stretches that two ropes run into together, as at a shallow crossing or a touch."""
    tangle = tangles(shared)
    arms = defaultdict(list)
    for stretch in single:
        for side, node in enumerate(stretch.nodes):
            arms[tangle.get(node, node)].append((stretch, side))
    fed_by: dict[Stretch, list[float]] = defaultdict(list)
    for here in arms.values():
        if len(here) % 2 == 0 or not 3 <= len(here) <= 7:
            continue
        headings = np.array([stretch.end(side).heading for stretch, side in here])
        turns_rad = np.abs(np.angle(-headings[:, None] / headings))
        feeders = turns_rad.argsort(axis=1)[:, :2]
        worst_rad = np.sort(turns_rad, axis=1)[:, 1]
        stem = int(worst_rad.argmin())
        if worst_rad[stem] < _MAX_MERGE_RAD:
            fed_by[here[stem][0]].append(max(here[i][0].width_px for i in feeders[stem]))
    merged = set()
    for stretch, widths_px in fed_by.items():
        a, b = (len(arms[tangle.get(node, node)]) for node in stretch.nodes)
        length = curves.length_px(stretch.spine) / stretch.width_px
        wide = stretch.width_px > 1.2 * max(widths_px) + 0.3
        hidden = len(widths_px) == 2 and length < _MAX_OVERLAP_WIDTHS
        if min(a, b) > 1 and (wide or hidden or (a % 2 and b % 2 and length < 4)):
            merged.add(stretch)
    return merged
