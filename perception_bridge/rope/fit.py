"""Fits a chain of equal links to a view, starting from a prediction.

Errors in the prediction are smooth along the rope, so what is seen also moves what is hidden.
"""

import math
from dataclasses import dataclass

import numpy as np

from perception_bridge.rope.equations import LinkEquations
from perception_bridge.rope.sightings import PER_LINK, Sightings, between, look_across
from perception_bridge.rope.tips import Tip, look_for_tips
from perception_bridge.rope.view import View
from twinloop_types.estimates import RopeSize
from twinloop_types.geometry import Array, Mask

_ROUNDS = 4
_REACH = 1.5
_SETTLED = 0.6
"""In diameters: how far later looks reach, and the change below which none is needed."""
_CURVATURE = 1.5
_CURVATURE_WANDER = 80.0
"""Over 1 m of rope: how far its heading wanders, in radians, and its curvature, in rad/m."""
_STATED_SMOOTHNESS = 0.1
_PIXEL_SIGMA = 0.35
_BETWEEN_NODES = 2 / 3
"""A point on a link averages the errors of two nodes."""
_FLOOR_PX, _FLOOR_DIAMETERS = 0.1, 0.02
"""What no number of sightings averages away."""
_LINK_SIGMA_M = 0.0002
_TIP_SIGMA_PX = 0.7
_TABLE_SIGMA_M = 0.001


@dataclass(frozen=True, eq=False)
class Scenery:
    depth_noise_at_1m_m: float
    table: Array | None = None
    """The plane that the rope stays above: its upward normal, then its offset from the camera."""


@dataclass(frozen=True, eq=False)
class Chain:
    nodes_m: Array
    covariance_m2: Array
    """Between nodes, and the same on each axis."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    chain: Chain
    sigma_m: Array
    visible: Mask
    """A node is if the rope is seen within half a link of it, and an end if its tip is."""
    length_m: float
    seen_m: Array
    widths_m: Array
    """Where the rope was seen, and how wide."""
    seen_share: float
    exposed_share: float
    """Of the nodes: those that lie where the camera sees nothing."""
    assumed: RopeSize


def fit_chain(
    view: View,
    prior: Chain,
    look: Sightings,
    size: RopeSize,
    scenery: Scenery,
    stirred: float | None = None,
) -> Fit:
    """From a first look, which may be along another guess than the prior's.

    A rope that is `stirred` (1) springs towards a smooth curve; one at rest (0) keeps its shape.
    A prior that is only a search's guess has neither.
    """
    nodes_m, length_m, diameter_m = look.nodes_m, size.length_m, size.diameter_m
    count, range_m = len(nodes_m), float(nodes_m[:, 2].mean())
    information = np.linalg.inv(prior.covariance_m2)
    pixel_m = range_m / view.intrinsics.fx_px
    across_m = _PIXEL_SIGMA * pixel_m
    away_m = math.hypot(scenery.depth_noise_at_1m_m * range_m**2, across_m)
    link_m = length_m / (count - 1)
    curves = np.diff(np.eye(count), 2, axis=0) / link_m**1.5
    bends = np.vstack([curves / _CURVATURE, np.diff(curves, axis=0) / link_m / _CURVATURE_WANDER])
    stiffness = bends.T @ bends
    pull = (information + (0.0 if stirred is None else 1 - stirred) * stiffness) @ prior.nodes_m
    equations = LinkEquations(information + stiffness, pull, size)

    tips: tuple[Tip | None, Tip | None] = (None, None)
    for round_ in range(_ROUNDS):
        if round_:  # Along the first guess, the rope's ends may not be on it.
            look = look_across(view, nodes_m, diameter_m, _REACH * diameter_m)
            tips = look_for_tips(view, look, diameter_m)
        for _ in range(2 if round_ else 1):
            off_m = look.axis_m - between(nodes_m)
            trust = _trust(look.across, off_m, look.seen, across_m)
            equations.sight(0, look.across, look.axis_m, trust / across_m**2)
            ranging = _trust(look.away, off_m, look.ranged, away_m)
            equations.sight(1, look.away, look.axis_m, ranging / away_m**2)
            equations.keep_lengths(nodes_m, _LINK_SIGMA_M)
            for end, tip in zip((0, -1), tips, strict=True):
                # A rope that runs into cover can only be longer than what is seen.
                used = tip and (
                    tip.certain or (tip.point_m - nodes_m[end]) @ tip.outward > -pixel_m
                )
                equations.pin(end, tip if used else None, _TIP_SIGMA_PX * pixel_m)
            if scenery.table is not None:
                equations.stay_above(scenery.table, nodes_m, diameter_m / 2, _TABLE_SIGMA_M)
            nodes_m, length_m = equations.solve()
        if round_ and np.abs(nodes_m - look.nodes_m).max() < _SETTLED * diameter_m:
            break
    mix = between(np.eye(count))
    information += (mix.T * (trust + ranging) / (across_m**2 + away_m**2)) @ mix
    # Smoothness is no new evidence: it is not carried to the next view, and a rope that has long
    # been hidden has already been given the benefit of it.
    stated = information + (1.0 if stirred is None else _STATED_SMOOTHNESS) * stiffness
    variances_m2 = np.linalg.inv(stated).diagonal()
    # A straight link cuts a bend: by a twelfth of the second difference at worst, once fitted.
    cut_m = np.pad(np.linalg.norm(np.diff(nodes_m, 2, axis=0), axis=1), 1, "edge") / 24
    floor_m = max(_FLOOR_PX * pixel_m, _FLOOR_DIAMETERS * diameter_m)
    sigma_m = np.sqrt(_BETWEEN_NODES * variances_m2 + cut_m**2 + floor_m**2)
    visible = np.pad(look.seen, PER_LINK // 2).reshape(-1, PER_LINK).mean(axis=1) >= 0.5
    visible[[0, -1]] = [bool(tip and tip.certain) for tip in tips]
    return Fit(
        chain=Chain(nodes_m, np.linalg.inv(information)),
        sigma_m=sigma_m,
        visible=visible,
        length_m=length_m,
        seen_m=look.axis_m[look.seen],
        widths_m=look.width_m[look.seen],
        seen_share=float(look.seen.mean()),
        exposed_share=view.is_empty(nodes_m[~visible], diameter_m).sum() / count,
        assumed=size,
    )


def _trust(directions: Array, off_m: Array, used: Mask, sigma_m: float) -> Array:
    """Sightings that disagree with the rest count for less."""
    errors_m = np.abs(np.einsum("ij,ij->i", off_m, directions)) * used
    spread_m = max(2.5 * sigma_m, 2 * errors_m.sum() / max(used.sum(), 1))
    return used / (1 + (errors_m / spread_m) ** 2)
