"""A surface seen from straight above, as a height map."""

import numpy as np

from hardware_profiles.shapes.surfaces import triangles_m
from twinloop_types.geometry import Array
from twinloop_types.shapes import Surface


def middle_xy_m(surface: Surface) -> Array:
    """Of its bounding box."""
    return (surface.vertices_m.min(axis=0) + surface.vertices_m.max(axis=0))[:2] / 2


def height_map_m(surface: Surface, cell_m: float) -> tuple[Array, Array]:
    """Its top over each cell's centre, or -inf; and the x and y of the first cell."""
    shape = np.ceil(np.ptp(surface.vertices_m[:, :2], axis=0) / cell_m).astype(int) + 3
    corner_m = middle_xy_m(surface) - (shape - 1) / 2 * cell_m
    heights_m = np.full(shape, -np.inf)
    for triangle_m in triangles_m(surface):
        corners = (triangle_m[:, :2] - corner_m) / cell_m
        frame = np.c_[corners, np.ones(3)]
        if abs(np.linalg.det(frame)) > 1e-6:  # It is not a wall.
            low, high = (
                np.ceil(corners.min(axis=0)).astype(int),
                corners.max(axis=0).astype(int) + 1,
            )
            x, y = np.mgrid[low[0] : high[0], low[1] : high[1]]
            weights = np.stack([x, y, np.ones_like(x)], axis=-1) @ np.linalg.inv(frame)
            over_m = np.where((weights > -1e-9).all(axis=-1), weights @ triangle_m[:, 2], -np.inf)
            heights_m[x, y] = np.maximum(heights_m[x, y], over_m)
    return heights_m, corner_m
