"""Takes a tracked rope from one view to the next."""

import math

import numpy as np

from perception_bridge.rope.fit import Chain, Fit, Scenery, fit_chain
from perception_bridge.rope.motion import UNPREDICTED, Carried, spread_m2, with_twin
from perception_bridge.rope.sightings import Sightings, between, look_across
from perception_bridge.rope.view import View
from twinloop_types.estimates import RopeSize
from twinloop_types.geometry import Array

REACH = 5.0
"""In diameters: how far from a first guess the rope is looked for."""
_REFUTED = 1.5
"""In diameters: how much better a still rope must fit for the twin to be disbelieved."""
_FEW = 0.25
"""A guess along which less is seen has its rival tried."""
_STIRRED_M = 0.003
_STILL_M = 0.0005
"""How far a rope that seems still may have moved."""


def follow(
    view: View,
    scenery: Scenery,
    before: Chain,
    size: RopeSize,
    carried: Carried | None,
    coast_m: Array,
) -> Fit:
    """The rope has moved as the twin's, or else coasted on, unless it looks more like still."""
    diameter_m, reach_m = size.diameter_m, REACH * size.diameter_m
    expected, freedom = (
        with_twin(before, carried, size.length_m) if carried else (before, UNPREDICTED)
    )
    moved_m = expected.nodes_m if carried else before.nodes_m + coast_m
    look = look_across(view, moved_m, diameter_m, reach_m)
    far = np.abs(moved_m - before.nodes_m).max() > diameter_m / 2
    if far and (look.seen.mean() < _FEW or look.miss_m[look.seen].mean() > diameter_m):
        still = look_across(view, before.nodes_m, diameter_m, reach_m)
        better_m = _misfit_m(look, reach_m) - _misfit_m(still, reach_m)
        look = still if better_m > 0 else look
        if better_m > _REFUTED * diameter_m:
            expected, freedom = before, UNPREDICTED
    # What the prediction missed where the rope is seen, it may have missed where it is not.
    surprise_m = _surprise_m(look, expected.nodes_m, scenery.depth_noise_at_1m_m)
    sigma_m = _STILL_M + surprise_m * freedom
    covariance_m2 = expected.covariance_m2 + spread_m2(len(moved_m), size.length_m, sigma_m)
    stirred = min(surprise_m / _STIRRED_M, 1.0)
    return fit_chain(view, Chain(expected.nodes_m, covariance_m2), look, size, scenery, stirred)


def _misfit_m(look: Sightings, reach_m: float) -> float:
    return float(np.minimum(look.miss_m, reach_m).mean())


def _surprise_m(look: Sightings, expected_m: Array, noise_at_1m_m: float) -> float:
    off_m = (look.axis_m - between(expected_m)) * look.seen[:, None]
    squares_m2 = sum(np.square((off_m * way).sum(axis=1)).sum() for way in (look.across, look.away))
    noise_m = noise_at_1m_m * expected_m[:, 2].mean() ** 2
    return math.sqrt(max(squares_m2 / max(look.seen.sum(), 1) - 2 * noise_m**2, 0.0))
