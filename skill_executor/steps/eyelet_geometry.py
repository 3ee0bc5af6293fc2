"""A seen rope in relation to the eyelet."""

from dataclasses import dataclass

import numpy as np

from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose


def tip_first(points_m: Array, near_m: Array) -> Array:
    """The rope, starting from whichever end is nearer to a point."""
    first_m, last_m = np.linalg.norm(points_m[[0, -1]] - near_m, axis=1)
    return points_m if first_m <= last_m else points_m[::-1]


@dataclass(frozen=True, eq=False)
class Passage:
    points_m: Array
    """The rope, starting from the end that has come through."""
    through_m: float
    behind_m: float


def find_passage(points_m: Array, cell_from_eyelet: Pose, radius_m: float) -> Passage | None:
    """Where the rope passes through the bore, if it does so exactly once."""
    local_m = cell_from_eyelet.inverse().apply(points_m)
    arcs_m, beyond = polyline.arc_lengths_m(points_m), local_m[:, 0] > 0
    passages = []
    for index in np.flatnonzero(beyond[:-1] != beyond[1:]):
        start_m, end_m = local_m[index : index + 2]
        fraction = start_m[0] / (start_m[0] - end_m[0])
        if np.linalg.norm(start_m + fraction * (end_m - start_m)) < radius_m:
            before_m = float(arcs_m[index] + fraction * (arcs_m[index + 1] - arcs_m[index]))
            after_m = float(arcs_m[-1]) - before_m
            passages.append(
                Passage(points_m, before_m, after_m)
                if beyond[index]
                else Passage(points_m[::-1], after_m, before_m)
            )
    return passages[0] if len(passages) == 1 else None
