"""The forms in which policies write a rotation."""

import numpy as np
from scipy.spatial.transform import Rotation

from skill_executor.policies.schema import Form
from twinloop_types.geometry import Array, unit

_LEAST_NORM, _MOST_NORM = 0.5, 1.5


def written(rotation: Array, form: Form) -> Array:
    if form == "matrix_6d":
        return rotation[:, :2].T.ravel()
    turn = Rotation.from_matrix(rotation)
    if form == "rpy":
        return np.asarray(turn.as_euler("xyz"))
    if form == "rotation_vector":
        return np.asarray(turn.as_rotvec())
    return np.asarray(turn.as_quat(canonical=True, scalar_first=form == "quat_wxyz"))


def read(values: Array, form: Form) -> Array:
    """Raises ValueError if they are far from any rotation."""
    if form == "rpy":
        return np.asarray(Rotation.from_euler("xyz", values).as_matrix())
    if form == "rotation_vector":
        return np.asarray(Rotation.from_rotvec(values).as_matrix())
    sizes = [values] if len(values) == 4 else [values[:3], np.cross(values[:3], values[3:])]
    if not all(_LEAST_NORM < np.linalg.norm(each) < _MOST_NORM for each in sizes):
        raise ValueError(f"{np.array2string(values, precision=2)} is no {form}")
    if form == "matrix_6d":
        x, z = map(unit, sizes)
        return np.column_stack([x, np.cross(z, x), z])
    return np.asarray(Rotation.from_quat(values, scalar_first=form == "quat_wxyz").as_matrix())
