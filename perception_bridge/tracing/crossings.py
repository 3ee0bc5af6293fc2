"""Carries each rope through the places that it shares with others."""

import heapq
import itertools
import math
from collections import defaultdict
from typing import TypeAlias

import numpy as np

from perception_bridge.tracing import curves
from perception_bridge.tracing.curves import SPACING_PX, Bitmap, Curve
from perception_bridge.tracing.pairing import (
    End,
    bending_cost,
    cheapest_pairs,
    chord_px,
    width_cost,
)
from perception_bridge.tracing.stretches import Stretch, tangles
from twinloop_types.errors import InputError

Arm: TypeAlias = tuple[Stretch, int]
"""A stretch of single rope, and which of its two ends."""

MAX_ARMS = 24
"""At one crossing."""
_MAX_COST = 3.0
"""Two ropes that end in one place are likelier than one that turns 140 degrees there."""
_SPLITS = (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2)))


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
        costs = {pair: way[0] for pair, way in ways.items()}
        if len(arms) == 4:
            between = {(i, j): routes[nodes[i]][nodes[j]] for i, j in ways}
            for pair, cost in _waist_costs(silhouette, ends, between).items():
                costs[pair] += cost
        for i, j in cheapest_pairs(costs, _MAX_COST):
            links[arms[i]] = arms[j], ways[i, j][1]
            links[arms[j]] = arms[i], ways[i, j][1][::-1]
    return links


def _waist_costs(
    silhouette: Bitmap, ends: list[End], routes: dict[tuple[int, int], list[Curve]]
) -> dict[tuple[int, int], float]:
    """Where two ropes merge and part, bending hardly tells a crossing from a touch. The waist does:
    to change sides they must somewhere be no wider than one.
    """
    points = {pair: sum(map(len, route)) for pair, route in routes.items()}
    (a, b), (c, d) = min(_SPLITS, key=lambda split: points[split[0]] + points[split[1]])
    widest_px = max(end.width_px for end in ends)
    if points[a, c] * SPACING_PX < 3 * widest_px:
        return {}
    spine = curves.smoothed(curves.resampled(np.concatenate(routes[a, c])), 2)
    widths_px = curves.cross_sections(silhouette, spine, 1.5 * widest_px + 1)[1]
    waist_px = np.convolve(widths_px, np.ones(3) / 3, "valid").min()
    left = [
        ((ends[i].point - ends[j].point) * (ends[i].heading + ends[j].heading).conjugate()).imag > 0
        for i, j in ((a, b), (c, d))
    ]
    if left[0] != left[1]:  # The two pairs face each other, so these two are on one side.
        c, d = d, c
    cost = float(np.clip((waist_px - 0.3) / widest_px - 1.12, -0.01, 0.5))
    return {(a, c): cost, (min(b, d), max(b, d)): cost}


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
    mismatch = min(width_cost(a, b), 2.0)
    free = curves.hermite(a.point, a.tangent, b.point, -b.tangent)
    width_px = (a.width_px + b.width_px) / 2
    step_px = chord_px(width_px)
    astray_px = float((1 - curves.coverage(silhouette, free)).sum()) * SPACING_PX
    cost = bending_cost(a, b) + min(0.2 * astray_px / step_px, 1.0)
    if astray_px < 0.5 * width_px or sum(map(curves.length_px, route)) < 2 * step_px:
        return mismatch + cost, free
    spine = np.concatenate(route)
    chords = np.diff(curves.resampled(spine, step_px))
    across = spine[-1] - spine[0]
    led_rad = np.angle(across * chords[0].conjugate()), np.angle(chords[-1] * across.conjugate())
    bends = float((np.angle(chords[1:] * chords[:-1].conjugate()) ** 2).sum())
    led = curves.resampled(np.concatenate([[a.point], spine, [b.point]]))
    led = curves.smoothed(led, math.ceil(width_px / SPACING_PX))
    return mismatch + min(cost, bending_cost(a, b, led_rad) + bends), led[1:-1]
