"""What is learnt of one rope's length and diameter, apart from where it lies."""

import math
from dataclasses import replace

import numpy as np

from perception_bridge.rope.fit import Fit
from perception_bridge.rope.search import Candidate, Wanted
from perception_bridge.rope.tips import tip_inset_m
from twinloop_types.estimates import RopeSize

_WHOLE_SHARE = 0.85
_LENGTH_SIGMA_M = 0.003
"""Of one look at the whole rope."""
_LEAST_LENGTH_SIGMA_M = 0.001
_LEAST_DIAMETER_SIGMA_PX = 0.2
"""More looks do not average away where the mask's edge falls."""
_DIAMETER_GAIN = 0.2


def first_size(candidate: Candidate, wanted: Wanted, pixel_m: float) -> RopeSize:
    """With an end hidden, the rope is taken to be as short as it can be."""
    diameter_m, (least_m, most_m) = candidate.diameter_m, wanted.length_m
    ends = (candidate.pieces[0].reversed(), candidate.pieces[-1])
    insets_m = sum(tip_inset_m(end.points_m[-1], end.outward, diameter_m) for end in ends)
    length_m = candidate.length_m - insets_m
    bridged_m = candidate.length_m - candidate.seen_m
    sigma_m = math.hypot(2 * _LENGTH_SIGMA_M, bridged_m / 8)
    if bridged_m or not all(candidate.tips):
        length_m = min(max(length_m, least_m), most_m)
        if not all(candidate.tips):
            sigma_m = min(most_m - length_m, length_m) / 2
        sigma_m = max(min(sigma_m, (most_m - least_m) / 2), _LENGTH_SIGMA_M)
    return RopeSize(length_m, sigma_m, diameter_m, _LEAST_DIAMETER_SIGMA_PX * pixel_m)


def could_be(size: RopeSize, candidate: Candidate) -> bool:
    slack_m = 3 * size.diameter_m + 0.03 * size.length_m
    whole = all(candidate.tips) and len(candidate.pieces) == 1
    too_short = whole and candidate.length_m < size.length_m - slack_m
    return not too_short and candidate.least_length_m < size.length_m + slack_m


def refined(fit: Fit) -> RopeSize:
    size, widths_m = fit.assumed, np.sort(fit.widths_m)
    diameter_m = float(widths_m[len(widths_m) // 8 : -(len(widths_m) // 8) or None].mean())
    size = replace(
        size, diameter_m=size.diameter_m + _DIAMETER_GAIN * (diameter_m - size.diameter_m)
    )
    if fit.visible[[0, -1]].all() and fit.seen_share > _WHOLE_SHARE:
        sigma_m = (size.length_sigma_m**-2 + _LENGTH_SIGMA_M**-2) ** -0.5
        return replace(
            size, length_m=fit.length_m, length_sigma_m=max(sigma_m, _LEAST_LENGTH_SIGMA_M)
        )
    if size.length_sigma_m > _LENGTH_SIGMA_M:  # More of it has come into view.
        return replace(size, length_m=fit.length_m)
    return size
