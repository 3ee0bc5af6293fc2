"""Which rope end continues as which: the choice that bends the ropes least."""

import cmath
import functools
import math
from dataclasses import dataclass

from perception_bridge.tracing.curves import SPACING_PX, Curve

_MAX_EXACT_ENDS = 12


@dataclass(frozen=True)
class End:
    point: complex
    heading: complex
    """The unit chord of the last `span_px`, pointing out of the end."""
    span_px: float
    curvature: float
    """Radians a pixel, on the way out."""
    width_px: float

    @classmethod
    def of(cls, curve: Curve, width_px: float) -> "End":
        """At the first point of an evenly spaced curve."""
        steps = round(chord_px(width_px) / SPACING_PX)
        tip, near, far = (complex(curve[min(i * steps, len(curve) - 1)]) for i in range(3))
        turn_rad = cmath.phase((tip - near) * (near - far).conjugate()) if near != far else 0.0
        span_px = max(abs(tip - near), 1.0)
        # A short second chord is mostly noise, so it counts for less.
        curvature = turn_rad * abs(near - far) / span_px**2
        return cls(tip, cmath.rect(1, cmath.phase(tip - near)), span_px, curvature, width_px)

    @property
    def tangent(self) -> complex:
        return self.heading * cmath.rect(1, self.curvature * self.span_px / 2)


def chord_px(width_px: float) -> float:
    """Long enough to give a direction on a ragged rope, and short enough to follow its bends."""
    return 7 + 1.2 * width_px


def bending_cost(a: End, b: End, led_rad: tuple[float, float] = (0.0, 0.0)) -> float:
    """In squared radians: how much a rope bends, and changes its bend, from a to b.

    `led_rad` is how much of the turn out of `a`, and of that into `b`, the silhouette dictates.
    """
    gap = b.point - a.point
    out_rad = math.remainder(cmath.phase(gap / a.heading) - led_rad[0], math.tau)
    in_rad = math.remainder(cmath.phase(-b.heading * gap.conjugate()) - led_rad[1], math.tau)
    lever_a_px, lever_b_px = (abs(gap) + a.span_px) / 2, (abs(gap) + b.span_px) / 2
    # Curvature is trusted to go on for about as far as it was measured over.
    expected_out_rad = a.curvature * min(lever_a_px, 2 * a.span_px)
    expected_in_rad = -b.curvature * min(lever_b_px, 2 * b.span_px)
    surprise = (out_rad - expected_out_rad) ** 2 + (in_rad - expected_in_rad) ** 2
    return 0.5 * (out_rad**2 + in_rad**2 + surprise) + 0.7 * (out_rad - in_rad) ** 2


def width_cost(a: End, b: End) -> float:
    return 10 * math.log((a.width_px + 1) / (b.width_px + 1)) ** 2


def cheapest_pairs(costs: dict[tuple[int, int], float], limit: float) -> list[tuple[int, int]]:
    """Pairs (i, j), i < j, of least total cost, where two ends left alone cost `limit`.

    Exact for up to twelve ends. Of more, the cheapest pairs are taken first until twelve are left.
    """
    gains = {pair: limit - cost for pair, cost in costs.items() if cost < limit}
    free = {end for pair in gains for end in pair}
    taken = []
    for pair in sorted(gains, key=costs.__getitem__):
        if len(free) > _MAX_EXACT_ENDS and free.issuperset(pair):
            taken.append(pair)
            free.difference_update(pair)

    @functools.cache
    def best(ends: tuple[int, ...]) -> tuple[float, list[tuple[int, int]]]:
        if len(ends) < 2:
            return 0.0, []
        options = [best(ends[1:])]
        for at in range(1, len(ends)):
            if (pair := (ends[0], ends[at])) in gains:
                gain, pairs = best(ends[1:at] + ends[at + 1 :])
                options.append((gain + gains[pair], [pair, *pairs]))
        return max(options)

    left = {end for pair in gains if free.issuperset(pair) for end in pair}
    return taken + best(tuple(sorted(left)))[1]
