"""Where the rope should be now, and how sure that is, before the new view is used."""

import math
from dataclasses import dataclass

import numpy as np

from perception_bridge.rope.fit import Chain
from twinloop_types import polyline
from twinloop_types.geometry import Array

UNPREDICTED = 2.5
"""Motion keeps its way for several frames, so with no prediction its errors add up faster."""
_SCALES_M = np.array([0.18, 0.025])
"""The arcs over which bends, and kinks, are alike."""
_KINK_SHARE = 0.08
_TWIN_ERROR_M = 0.009
_WRONG_M = 0.03
"""A twin that is this far from the seen rope is half believed."""
_FORGET_M = 0.1
_GRIPPED, _FREE_M = 0.08, 0.1
"""The share of that error which is left between the fingers, and how far off it is whole."""


@dataclass(frozen=True, eq=False)
class Carried:
    """The twin's rope in its fingers, at the last view and at this one."""

    before_m: Array
    now_m: Array
    tool_m: Array


def spread_m2(count: int, length_m: float, sigma_m: Array | float) -> Array:
    """The covariance of an error that is smooth along the rope, with a little that is not."""
    arcs_m = np.linspace(0.0, length_m, count)
    apart = np.sqrt(3) * np.abs(arcs_m[:, None] - arcs_m) / _SCALES_M[:, None, None]
    bends, kinks = (1 + apart) * np.exp(-apart)
    sigmas_m = np.broadcast_to(sigma_m, count)
    return np.outer(sigmas_m, sigmas_m) * (bends + _KINK_SHARE**2 * kinks)


def with_twin(chain: Chain, carried: Carried, length_m: float) -> tuple[Chain, Array]:
    """The rope moves as the twin's does, and the farther it is carried the less is left of how the
    two differed. A twin that is far off is followed only near the fingers.

    Also gives how free each node is to differ: 0 if not at all, up to `UNPREDICTED`.
    """
    count = len(chain.nodes_m)
    before_m = polyline.facing(polyline.spread(carried.before_m, count), chain.nodes_m)
    now_m = polyline.facing(polyline.spread(carried.now_m, count), before_m)
    held = np.linalg.norm(now_m - carried.tool_m, axis=1).argmin()
    freedom = np.minimum(
        np.abs(np.arange(count) - held) * length_m / count / _FREE_M + _GRIPPED, 1.0
    )
    off_m, precisions = chain.nodes_m - before_m, 1 / chain.covariance_m2.diagonal()
    wrong_m2 = np.average(np.square(off_m).sum(axis=1), weights=precisions)
    trust = 1 / (1 + (wrong_m2 / _WRONG_M**2) ** 2)
    kept = np.exp(-trust * np.linalg.norm(now_m - before_m, axis=1).max() / _FORGET_M)
    renewed_m2 = spread_m2(count, length_m, _TWIN_ERROR_M * freedom * math.sqrt(1 - kept**2))
    doubt = (1 - trust) * freedom
    step_m = (1 - doubt)[:, None] * (now_m + kept * off_m - chain.nodes_m)
    chain = Chain(chain.nodes_m + step_m, kept**2 * chain.covariance_m2 + renewed_m2)
    return chain, freedom + (UNPREDICTED - 1) * doubt
