"""A camera's smooth error of depth, from the grid in its profile to every pixel."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from hardware_profiles.schema import Camera
from twinloop_types.geometry import Array


@lru_cache(maxsize=8)
def node_weights(nodes: int, size_px: int) -> Array:
    """By pixel and node, along one side of the image."""
    spline = CubicSpline(np.linspace(0, size_px - 1, nodes), np.eye(nodes))
    return np.asarray(spline(np.arange(size_px)))


def warp_image(grid_m: Array, camera: Camera) -> Array:
    lens, (rows, columns) = camera.calibration, grid_m.shape
    return node_weights(rows, lens.height_px) @ grid_m @ node_weights(columns, lens.width_px).T


def declared_warp(camera: Camera) -> Array:
    """By pixel: how much too far depth reads at 1 m."""
    return warp_image(np.array(camera.depth_warp_at_1m_m or np.zeros((2, 2))), camera)
