"""A seen rope in relation to the eyelet."""

from dataclasses import dataclass

import numpy as np

from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.geometry import Array, Pose

_HIDDEN_TIP_M = 0.015
"""The ring may hide this much of a tip, which the rope's known length makes up for."""


def tip_first(rope: RopeEstimate, near_m: Array) -> Array | None:
    """The rope from whichever end is nearer to a point, or None if that end is not seen."""
    first_m, last_m = np.linalg.norm(rope.points_m[[0, -1]] - near_m, axis=1)
    order = 1 if first_m <= last_m else -1
    points_m, visible = rope.points_m[::order], rope.visible[::order]
    nearly = visible[polyline.arc_lengths_m(points_m) < _HIDDEN_TIP_M].any()
    length_known = REGION_95_SIGMAS * rope.size.length_sigma_m < _HIDDEN_TIP_M
    return points_m if visible[0] or (nearly and length_known) else None


@dataclass(frozen=True, eq=False)
class Passage:
    points_m: Array
    """The rope, starting from the end that has come through."""
    through_m: float
    behind_m: float


def find_passage(
    rope: RopeEstimate, cell_from_eyelet: Pose, radius_m: float, *, predicted: bool = False
) -> Passage | None:
    """Where the rope passes through the bore, if it does so exactly once.

    Hidden ends count only if `predicted`, and never a stretch that may lie beside the bore.
    """
    seen = np.flatnonzero(rope.visible | predicted)
    if len(seen) < 2:
        return None
    points_m, sigma_m = (each[seen[0] : seen[-1] + 1] for each in (rope.points_m, rope.sigma_m))
    local_m = cell_from_eyelet.inverse().apply(points_m)
    arcs_m, beyond = polyline.arc_lengths_m(points_m), local_m[:, 0] > 0
    passages = []
    for index in np.flatnonzero(beyond[:-1] != beyond[1:]):
        start_m, end_m = local_m[index : index + 2]
        fraction = start_m[0] / (start_m[0] - end_m[0])
        hidden = ~rope.visible[seen[0] :][index : index + 2]
        doubt_m = REGION_95_SIGMAS * (sigma_m[index : index + 2] * hidden).max()
        if np.linalg.norm(start_m + fraction * (end_m - start_m)) + doubt_m < radius_m:
            before_m = float(arcs_m[index] + fraction * (arcs_m[index + 1] - arcs_m[index]))
            after_m = float(arcs_m[-1]) - before_m
            passages.append(
                Passage(points_m, before_m, after_m)
                if beyond[index]
                else Passage(points_m[::-1], after_m, before_m)
            )
    return passages[0] if len(passages) == 1 else None
