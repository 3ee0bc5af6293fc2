"""How a mesh must be moved for a pack to stand it: `start` keeps its z up, and turns it about z."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from hardware_profiles.shapes.heights import middle_xy_m
from hardware_profiles.shapes.surfaces import triangles_m
from hardware_profiles.shapes.visible import placed
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.shapes import Surface

_DOWN = np.array([0.0, 0.0, -1.0])
_LEVEL_RAD = np.radians(2)
_ORIGIN_ASIDE_M = 0.02


def volume_and_centre(surface: Surface) -> tuple[float, Array]:
    about_m = surface.vertices_m.mean(axis=0)
    corners_m = triangles_m(surface) - about_m
    volumes_m3 = np.linalg.det(corners_m) / 6
    centre_m = volumes_m3 @ corners_m.sum(axis=1) / 4 / volumes_m3.sum()
    return abs(float(volumes_m3.sum())), about_m + centre_m


def laid_down(surface: Surface) -> Pose | None:
    """A turn onto the side on which it lies lowest. None if it rests as it is drawn."""
    planes = np.unique(ConvexHull(surface.vertices_m).equations.round(9), axis=0)
    centre_m, normals = volume_and_centre(surface)[1], planes[:, :3]
    heights_m = -(normals @ centre_m + planes[:, 3])
    for side in np.flatnonzero(normals @ _DOWN > np.cos(_LEVEL_RAD)):
        if (normals @ normals[side] * heights_m[side] <= heights_m + 1e-6).all():
            return None  # Its centre of mass is over that side.
    turn = Rotation.align_vectors([_DOWN], [normals[heights_m.argmin()]])[0]
    return Pose(np.zeros(3), turn.as_matrix())


def centred(surface: Surface, turn: Pose | None) -> Pose | None:
    """The turn, then a shift that puts the origin under its middle. None if neither is needed."""
    turned = placed(surface, turn or IDENTITY)
    low_m, high_m = turned.vertices_m.min(axis=0), turned.vertices_m.max(axis=0)
    if not turn and np.maximum(low_m, -high_m).max() < _ORIGIN_ASIDE_M:
        return None
    return (turn or IDENTITY).shifted(-np.r_[middle_xy_m(turned), low_m[2]])
