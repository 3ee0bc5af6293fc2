"""Where a shape's mass is, and how it lies on a table."""

from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.shapes.hulls import hull_planes, volume_and_centre
from hardware_profiles.shapes.primitives import solid_points_m
from twinloop_types.geometry import IDENTITY, Array
from twinloop_types.shapes import Shape

TIPS_RAD = 0.1
"""A shape that settles by more does not stand as it is drawn. A scan settles by less."""


def corners_m(shape: Shape) -> Array:
    return np.concatenate([solid_points_m(solid) for solid in shape.solids])


def centre_of_mass_m(shape: Shape) -> Array:
    centres_m = [volume_and_centre(solid_points_m(solid))[1] for solid in shape.solids]
    return np.average(centres_m, axis=0, weights=[solid.mass_share for solid in shape.solids])


def settling(shape: Shape, rotation: Array = IDENTITY.rotation) -> Rotation:
    """The least turn, in the cell, after which a shape that is turned so rests on a table."""
    downs = resting_normals(shape) @ rotation.T
    return Rotation.align_vectors([0, 0, -1], downs[downs[:, 2].argmin()])[0]


@lru_cache(maxsize=64)
def resting_normals(shape: Shape) -> Array:
    """Of the faces of its hull that the plumb line falls on. It lies lowest on the first."""
    planes, centre_m = hull_planes(corners_m(shape)), centre_of_mass_m(shape)
    normals, heights_m = planes[:, :3], -(planes[:, :3] @ centre_m + planes[:, 3])
    stable = [
        (height_m * normals @ normal <= heights_m + 1e-6).all()
        for normal, height_m in zip(normals, heights_m, strict=True)
    ]
    return normals[stable][heights_m[stable].argsort()]
