"""Where a shape's mass is, and how it lies on a table."""

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.shapes.hulls import hull_planes, volume_and_centre
from hardware_profiles.shapes.primitives import solid_points_m
from twinloop_types.geometry import Array
from twinloop_types.shapes import Shape


def corners_m(shape: Shape) -> Array:
    return np.concatenate([solid_points_m(solid) for solid in shape.solids])


def centre_of_mass_m(shape: Shape) -> Array:
    centres_m = [volume_and_centre(solid_points_m(solid))[1] for solid in shape.solids]
    return np.average(centres_m, axis=0, weights=[solid.mass_share for solid in shape.solids])


def settling(shape: Shape) -> Rotation:
    """The least turn from having its z up after which it rests on a table."""
    planes, centre_m = hull_planes(corners_m(shape)), centre_of_mass_m(shape)
    normals, heights_m = planes[:, :3], -(planes[:, :3] @ centre_m + planes[:, 3])
    for face in np.argsort(normals[:, 2]):
        # It can rest on a face of its hull if the foot of the plumb line is on that face.
        if (heights_m[face] * normals @ normals[face] <= heights_m + 1e-6).all():
            break
    return Rotation.align_vectors([0, 0, -1], normals[face])[0]
