"""A silhouette's skeleton, as branches between numbered nodes."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_bridge.tracing.curves import Bitmap, Curve, median
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask

MAX_FORKS = 1000
"""In one piece of a mask, before the whiskers of a ragged edge are pruned."""
MAX_SKELETON_PX = 30_000
_RING = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])
_BITS = (1 << np.arange(8)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Branch:
    nodes: tuple[int, int]
    points: Curve
    radii_px: Array
    """From each point to the nearest background."""

    def leaving(self, node: int) -> "Branch":
        if self.nodes[0] == node:
            return self
        return Branch((node, self.nodes[0]), self.points[::-1], self.radii_px[::-1])


def skeleton_branches(silhouette: Bitmap) -> list[Branch]:
    """Of one connected silhouette with an empty border. A ring is one branch with one node."""
    depths_px = cv2.distanceTransform(silhouette, cv2.DIST_L2, cv2.DIST_MASK_5).ravel()
    columns = silhouette.shape[1]
    ring = _RING @ (columns, 1)
    on = (silhouette > 0).ravel()
    pixels = _thin(on, depths_px, ring)
    branches = [
        Branch((path[0], path[-1]), at % columns + 1j * (at // columns), depths_px[at] - 0.5)
        for path in _paths(on, pixels, ring)
        for at in [pixels[path]]
    ]
    return _pruned(branches)


def by_node(branches: list[Branch]) -> dict[int, list[Branch]]:
    """A branch that returns to its node is there twice."""
    meeting = defaultdict(list)
    for branch in branches:
        for node in branch.nodes:
            meeting[node].append(branch)
    return meeting


def _removable(turn: int) -> Mask:
    """For each of the 256 neighbourhoods, by Guo and Hall (CACM 32(3), 1989, algorithm A1)."""
    around = np.roll((np.arange(256)[:, None] & _BITS) > 0, turn, axis=1)
    sides, corners = around[:, ::2], around[:, 1::2]
    onward = corners | np.roll(sides, -1, axis=1)
    neighbours = np.minimum((sides | corners).sum(axis=1), onward.sum(axis=1))
    facing = (around[:, 0] | around[:, 1] | ~around[:, 3]) & around[:, 2]
    return ((~sides & onward).sum(axis=1) == 1) & (neighbours >= 2) & (neighbours <= 3) & ~facing


_PASSES = (_removable(0), _removable(4))


def _thin(on: Mask, depths_px: NDArray[np.generic], ring: NDArray[np.intp]) -> NDArray[np.intp]:
    """Thins `on` in place, and returns what is left.

    Library routines sweep the whole image for each layer. This visits only the layer being peeled.
    """
    waiting = np.flatnonzero(on)
    layers = depths_px[waiting].astype(np.uint16)
    waiting = waiting[layers.argsort(kind="stable")]
    pending = np.split(waiting, np.bincount(layers).cumsum()[:-1])[::-1]
    active, before = waiting[:0], -1
    while pending or len(active) != before:
        if pending:
            active = np.concatenate([active, pending.pop()])
        before = len(active)
        for removable in _PASSES:
            codes = (on[active + ring[:, None]] * _BITS[:, None]).sum(axis=0, dtype=np.uint8)
            gone = removable[codes]
            on[active[gone]] = False
            active = active[~gone]
    return np.sort(active)


def _paths(on: Mask, pixels: NDArray[np.intp], ring: NDArray[np.intp]) -> list[list[int]]:
    """Runs of indices into `pixels`, each from a tip or a fork to the next."""
    around = pixels[:, None] + ring
    linked = on[around]
    # A diagonal step that two straight ones also make would turn every corner into a fork.
    linked[:, 1::2] &= ~(linked[:, ::2] | linked[:, [2, 4, 6, 0]])
    degrees = linked.sum(axis=1)
    forks = int((degrees > 2).sum())
    if forks > MAX_FORKS or len(pixels) > MAX_SKELETON_PX:
        raise InputError(
            f"one piece of the mask has {forks} forks along {len(pixels)} pixels of centreline; "
            f"the limits are {MAX_FORKS} and {MAX_SKELETON_PX}. Clean the mask or scale it down."
        )
    neighbours = np.searchsorted(pixels, around[linked]).tolist()
    first = np.concatenate([[0], degrees.cumsum()]).tolist()
    through = (degrees == 2).tolist()
    nodes = np.flatnonzero(degrees != 2).tolist() or [0]
    through[nodes[0]] = False
    paths, walked = [], set()
    for node in nodes:
        for step in neighbours[first[node] : first[node + 1]]:
            if (node, step) in walked:
                continue
            path = [node, step]
            while through[path[-1]]:
                at = first[path[-1]]
                path.append(neighbours[at] + neighbours[at + 1] - path[-2])
            walked.add((path[-1], path[-2]))
            paths.append(path)
    return paths


def _pruned(branches: list[Branch]) -> list[Branch]:
    while True:
        meeting = by_node(branches)
        whiskers = {
            branch
            for branch in branches
            for fork, tip in (branch.nodes, branch.nodes[::-1])
            if len(meeting[tip]) == 1 and len(meeting[fork]) > 2 and _whisker(branch.leaving(fork))
        }
        kept = _joined([branch for branch in branches if branch not in whiskers])
        if len(kept) == len(branches):
            return kept
        branches = kept


def _whisker(branch: Branch) -> bool:
    """Whether it leads only to a bump or a corner of the outline, not to a rope's end."""
    root_px = float(branch.radii_px[0])
    beyond_px = np.abs(branch.points - branch.points[0]) - root_px
    juts_px = (beyond_px + branch.radii_px).max()
    if juts_px <= 3.5 or beyond_px.max() <= 0:
        return True
    return bool(juts_px < min(0.9 * root_px + 1.5, 6 * median(branch.radii_px[beyond_px > 0])))


def _joined(branches: list[Branch]) -> list[Branch]:
    """Without the nodes where only two branches meet."""
    meeting = by_node(branches)
    alive = dict.fromkeys(branches)
    for node, here in meeting.items():
        if len(here) != 2 or here[0] is here[1]:
            continue
        a, b = here[0].leaving(node), here[1].leaving(node)
        whole = Branch(
            (a.nodes[1], b.nodes[1]),
            np.concatenate([a.points[:0:-1], b.points]),
            np.concatenate([a.radii_px[:0:-1], b.radii_px]),
        )
        for part, far in zip(here, whole.nodes, strict=True):
            meeting[far][meeting[far].index(part)] = whole
            del alive[part]
        alive[whole] = None
    return list(alive)
