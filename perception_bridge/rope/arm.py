"""Which points are the robot's own, so that an arm of the rope's colour is not taken for it."""

import math

import mujoco
import numpy as np

from hardware_profiles.mounting import follow_couplings, mounted_spec
from hardware_profiles.schema import Profile
from twinloop_types.geometry import Array, Mask, Pose

_MARGIN_M = 0.005
"""For the errors of calibration, timing and depth."""
_ROUND = {mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE}


class ArmShape:
    """Each geom is a box with rounded edges: exact for primitives, and generous for a mesh."""

    def __init__(self, profile: Profile) -> None:
        self._model = model = mounted_spec(profile).compile()
        self._data = mujoco.MjData(model)
        self._qpos = [model.joint(name).qposadr[0] for name in profile.arm.names]
        self._gripper = profile.maybe_gripper
        self._geoms = geoms = np.flatnonzero(model.geom_bodyid > 0)
        self._is_cylinder = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_CYLINDER
        is_round = [mujoco.mjtGeom(kind) in _ROUND for kind in model.geom_type[geoms]]
        self._rounding_m = model.geom_size[geoms, 0] * is_round
        self._cores_m = model.geom_aabb[geoms, 3:] - self._rounding_m[:, None]
        self._reach_m = np.linalg.norm(self._cores_m, axis=1) + self._rounding_m + _MARGIN_M

    def place(self, joints_rad: Array, gap_m: float, camera_from_cell: Pose) -> None:
        model, data, geoms = self._model, self._data, self._geoms
        data.qpos[self._qpos] = joints_rad
        if self._gripper and not math.isnan(gap_m):
            data.joint(self._gripper.joint).qpos = self._gripper.position(gap_m)
        follow_couplings(model, data)
        mujoco.mj_kinematics(model, data)
        self._axes = camera_from_cell.rotation @ data.geom_xmat[geoms].reshape(-1, 3, 3)
        offsets_m = np.einsum("gij,gj->gi", self._axes, model.geom_aabb[geoms, :3])
        self._centres_m = camera_from_cell.apply(data.geom_xpos[geoms]) + offsets_m

    def contains(self, optical_m: Array) -> Mask:
        squares_m2 = (optical_m**2).sum(axis=1)[:, None] - 2 * optical_m @ self._centres_m.T
        points, geoms = np.nonzero(squares_m2 < self._reach_m**2 - (self._centres_m**2).sum(axis=1))
        inside = np.zeros(len(optical_m), bool)
        if not len(points):
            return inside
        apart_m = optical_m[points] - self._centres_m[geoms]
        local_m = np.abs(np.einsum("ni,nij->nj", apart_m, self._axes[geoms]))
        turned = self._is_cylinder[geoms]
        local_m[turned, 0], local_m[turned, 1] = np.hypot(*local_m[turned, :2].T), 0.0
        outside_m = np.linalg.norm(np.maximum(local_m - self._cores_m[geoms], 0.0), axis=1)
        inside[points[outside_m < self._rounding_m[geoms] + _MARGIN_M]] = True
        return inside
