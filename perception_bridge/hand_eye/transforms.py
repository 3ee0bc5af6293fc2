"""Many poses at once, as 4 by 4 matrices. A small motion is as in `objects.poses`."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.transform import Rotation

from twinloop_types.geometry import Array, Pose


def matrices(positions_m: Array, rotations: Array) -> Array:
    whole = np.zeros((*np.shape(positions_m)[:-1], 4, 4))
    whole[..., :3, :3], whole[..., :3, 3], whole[..., 3, 3] = rotations, positions_m, 1
    return whole


def matrix(pose: Pose) -> Array:
    return matrices(pose.position_m, pose.rotation)


def stacked(poses: Iterable[Pose]) -> Array:
    return np.reshape([*map(matrix, poses)], (-1, 4, 4))


def inverted(poses: Array) -> Array:
    return np.asarray(np.linalg.inv(poses))


def all_moved(poses: Array, motions: Array) -> Array:
    turns = Rotation.from_rotvec(motions[..., 3:]).as_matrix()
    return matrices(poses[:, :3, 3] + motions[..., :3], turns @ poses[:, :3, :3])


def motions_between(starts: Array, ends: Array) -> Array:
    turns = Rotation.from_matrix(ends[:, :3, :3] @ starts[:, :3, :3].mT)
    return np.hstack([ends[:, :3, 3] - starts[:, :3, 3], turns.as_rotvec()])


def carried(axes: Array, levers_m: Array) -> Array:
    """From a frame's small motion along `axes`, to that of a point on it; shape (n, 6, 6)."""
    whole = np.zeros((len(levers_m), 6, 6))
    whole[:, :3, :3] = whole[:, 3:, 3:] = axes
    whole[:, :3, 3:] = np.cross(whole[:, :3, :3], levers_m[:, :, None], axis=1)
    return whole
