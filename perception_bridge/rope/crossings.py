"""Carries each rope through the places that it shares with others."""

import heapq
import itertools
import math
from collections import defaultdict
from typing import TypeAlias

import numpy as np

from perception_bridge.rope import curves
from perception_bridge.rope.curves import SPACING_PX, Bitmap, Curve
from perception_bridge.rope.pairing import End, cheapest_pairs, chord_px, joining_cost
from perception_bridge.rope.stretches import Stretch, tangles
from twinloop_types.errors import InputError

Arm: TypeAlias = tuple[Stretch, int]
"""A stretch of single rope, and which of its two ends."""

MAX_ARMS = 24
"""At one crossing."""
_MAX_COST = 3.0
"""Two ropes that end in one place are likelier than one that turns 140 degrees there."""


def link_arms(
    silhouette: Bitmap, single: list[Stretch], shared: list[Stretch]
) -> dict[Arm, tuple[Arm, Curve]]:
    """For each arm that goes on, the arm that it becomes and the points in between."""
    tangle = tangles(shared)
    meeting = defaultdict(list)
    for stretch in single:
        for side, node in enumerate(stretch.nodes):
            meeting[tangle.get(node, node)].append((stretch, side))
    onward = defaultdict(list)
    for stretch in shared:
        onward[stretch.nodes[0]].append((stretch.nodes[1], stretch.spine))
        onward[stretch.nodes[1]].append((stretch.nodes[0], stretch.spine[::-1]))
    links = {}
    for arms in meeting.values():
        if len(arms) > MAX_ARMS:
            raise InputError(
                f"{len(arms)} branches of the mask meet in one place; the limit is {MAX_ARMS}. "
                "Clean the mask, or spread the ropes out."
            )
        if len(arms) < 2:
            continue
        ends = [stretch.end(side) for stretch, side in arms]
        nodes = [stretch.nodes[side] for stretch, side in arms]
        routes = {node: _routes(onward, node) for node in set(nodes[:-1])}
        ways = {
            (i, j): _way(silhouette, ends[i], ends[j], routes[nodes[i]][nodes[j]])
            for i, j in itertools.combinations(range(len(arms)), 2)
        }
        for i, j in cheapest_pairs({pair: way[0] for pair, way in ways.items()}, _MAX_COST):
            links[arms[i]] = arms[j], ways[i, j][1]
            links[arms[j]] = arms[i], ways[i, j][1][::-1]
    return links


def _routes(onward: dict[int, list[tuple[int, Curve]]], start: int) -> dict[int, list[Curve]]:
    """The shortest way along shared stretches to each node."""
    routes: dict[int, list[Curve]] = {}
    order = itertools.count()
    queue: list[tuple[int, int, int, list[Curve]]] = [(0, next(order), start, [])]
    while queue:
        points, _, node, route = heapq.heappop(queue)
        if node not in routes:
            routes[node] = route
            for far, spine in onward[node]:
                heapq.heappush(queue, (points + len(spine), next(order), far, [*route, spine]))
    return routes


def _way(silhouette: Bitmap, a: End, b: End, route: list[Curve]) -> tuple[float, Curve]:
    """The cost and the points of a free curve or, where that strays, of following the skeleton."""
    cost = joining_cost(a, b)
    free = curves.hermite(a.point, a.tangent, b.point, -b.tangent)
    width_px = (a.width_px + b.width_px) / 2
    step_px = chord_px(width_px)
    astray_px = float((1 - curves.coverage(silhouette, free)).sum()) * SPACING_PX
    if astray_px < 0.5 * width_px or not route:
        return cost + min(0.2 * astray_px / step_px, 1.0), free
    spine = np.concatenate(route)
    cost += min(0.2 * astray_px / step_px, 1.0)
    if curves.length_px(spine) < 2 * step_px:
        return cost, free
    chords = np.diff(curves.resampled(spine, step_px))
    across = spine[-1] - spine[0]
    led_rad = np.angle(across * chords[0].conjugate()), np.angle(chords[-1] * across.conjugate())
    bends = float((np.angle(chords[1:] * chords[:-1].conjugate()) ** 2).sum())
    led = curves.resampled(np.concatenate([[a.point], spine, [b.point]]))
    led = curves.smoothed(led, math.ceil(width_px / SPACING_PX))
    return min(cost, joining_cost(a, b, led_rad) + bends), led[1:-1]
