"""Which rows and columns of an image each geom can cover."""

from itertools import combinations

import numpy as np

from twinloop_types.geometry import Array

_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_EDGES = np.array([pair for pair in combinations(range(8), 2) if pair[0] ^ pair[1] in (1, 2, 4)]).T
_LENS_M = 0.001


class Windows:
    def __init__(self, rays: Array) -> None:
        """By row and column, on the plane z = 1, where the lens has not bent a box's edges."""
        self._reaches = [
            (
                np.maximum.accumulate(values.max(axis=1)),
                np.minimum.accumulate(values.min(axis=1)[::-1])[::-1],
            )
            for values in (rays[..., 1], rays[..., 0].T)
        ]

    def around(self, boxes_m: Array, positions_m: Array, rotations: Array) -> np.ndarray:
        """Top, bottom, left and right, for bounding boxes at these poses in the optical frame."""
        local_m = boxes_m[:, None, :3] + _CORNERS * boxes_m[:, None, 3:]
        points_m = local_m @ rotations.transpose(0, 2, 1) + positions_m[:, None]
        ahead = points_m[..., 2] > _LENS_M
        if not ahead.all():  # What reaches behind the lens is cut off there.
            starts_m, ends_m = points_m[:, _EDGES[0]], points_m[:, _EDGES[1]]
            cut = ahead[:, _EDGES[0]] != ahead[:, _EDGES[1]]
            shares = (_LENS_M - starts_m[..., 2]) / np.where(cut, (ends_m - starts_m)[..., 2], 1)
            points_m = np.hstack([points_m, starts_m + shares[..., None] * (ends_m - starts_m)])
            ahead = np.hstack([ahead, cut])
        bounds = []
        for axis, (most_so_far, least_from_here) in zip((1, 0), self._reaches, strict=True):
            plane = points_m[..., axis] / np.where(ahead, points_m[..., 2], 1)
            bounds += [
                most_so_far.searchsorted(np.where(ahead, plane, np.inf).min(axis=1)),
                least_from_here.searchsorted(np.where(ahead, plane, -np.inf).max(axis=1), "right"),
            ]
        return np.column_stack(bounds)
