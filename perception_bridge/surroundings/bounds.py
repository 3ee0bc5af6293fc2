"""A few upright boxes that stand on the table, around sets of points."""

from collections.abc import Iterable
from itertools import combinations

import cv2
import numpy as np

from twinloop_types.geometry import Array, Pose, yaw_rotation

LONGEST_M = 0.95
"""With its margins, a box must fit one of the twin's."""
_SPLIT_FROM_M, _CELL_M, _LEAST_FILL = 0.15, 0.02, 0.5
_SPARE_M = 0.01
"""Two boxes that are about this near cost no more as one."""


def grouped(things_m: Iterable[Array], most: int) -> list[Array]:
    """At most so many sets, each of which a box fits well. Heights are over the table."""
    groups = [_outline(piece) for each in things_m for piece in _split(each)]
    volumes = dict(enumerate(map(_volume, groups)))
    costs: dict[tuple[int, int], float] = {}

    def cost(one: int, other: int) -> float:
        both = _volume(np.vstack([groups[one], groups[other]]))
        return both - volumes[one] - volumes[other]

    while len(volumes) > 1:
        costs |= {pair: cost(*pair) for pair in combinations(volumes, 2) if pair not in costs}
        pair = min(combinations(volumes, 2), key=costs.__getitem__)
        if costs[pair] > 0 and len(volumes) <= most:
            break
        groups.append(np.vstack([groups[each] for each in pair]))
        volumes = {at: each for at, each in volumes.items() if at not in pair}
        volumes[len(groups) - 1] = _volume(groups[-1])
    return [groups[at] for at in volumes]


def box_around(points_m: Array, margin_m: float, over_m: float) -> tuple[Pose, Array]:
    """The pose of its middle, and its sides. Its foot is at z = 0."""
    middle_m, sides_m, yaw_deg = cv2.minAreaRect(points_m[:, :2].astype(np.float32))
    size_m = np.append(np.add(sides_m, 2 * margin_m), points_m[:, 2].max() + over_m).clip(max=1.0)
    return Pose(np.append(middle_m, size_m[2] / 2), yaw_rotation(np.radians(yaw_deg))), size_m


def _split(points_m: Array) -> list[Array]:
    """A fence or a cable would otherwise be boxed with all that it goes around."""
    pose, size_m = box_around(points_m, 0.0, 0.0)
    filled_m2 = len(np.unique(points_m[:, :2] // _CELL_M, axis=0)) * _CELL_M**2
    long_m, empty = size_m[:2].max(), filled_m2 < _LEAST_FILL * size_m[:2].prod()
    if long_m < (_SPLIT_FROM_M if empty else LONGEST_M):
        return [points_m]
    first = pose.inverse().apply(points_m)[:, size_m[:2].argmax()] < 0
    return _split(points_m[first]) + _split(points_m[~first])


def _outline(points_m: Array) -> Array:
    """The few that give the same box."""
    hull = cv2.convexHull(points_m[:, :2].astype(np.float32), returnPoints=False).ravel()
    return points_m[[*hull, points_m[:, 2].argmax()]]


def _volume(points_m: Array) -> float:
    size_m = box_around(points_m, _SPARE_M / 2, _SPARE_M / 2)[1]
    too_long = size_m[:2].max() > LONGEST_M + _SPARE_M
    return float(size_m.prod()) + too_long
