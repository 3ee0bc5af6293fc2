"""The robot's links as triangles, at its measured joints."""

import math

import mujoco
import numpy as np

from hardware_profiles.mounting import follow_couplings, mounted_spec
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import joined, placed, solid_surface
from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Solid, Surface


class ArmSurface:
    def __init__(self, profile: Profile) -> None:
        self._model = model = mounted_spec(profile).compile()
        self._data = mujoco.MjData(model)
        self._qpos = [model.joint(name).qposadr[0] for name in profile.arm.names]
        self._gripper = profile.maybe_gripper
        shown = np.flatnonzero((model.geom_bodyid > 0) & (model.geom_rgba[:, 3] > 0))
        self._surfaces = {
            geom: each for geom in shown.tolist() if (each := _geom_surface(model, geom))
        }

    def at(self, joints_rad: Array, gap_m: float) -> Surface:
        model, data = self._model, self._data
        data.qpos[self._qpos] = joints_rad
        if self._gripper and not math.isnan(gap_m):
            data.joint(self._gripper.joint).qpos = self._gripper.position(gap_m)
        follow_couplings(model, data)
        mujoco.mj_kinematics(model, data)
        return joined(
            placed(surface, Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)))
            for geom, surface in self._surfaces.items()
        )


def _geom_surface(model: mujoco.MjModel, geom: int) -> Surface | None:
    size_m, kinds = model.geom_size[geom], mujoco.mjtGeom
    match kind := kinds(model.geom_type[geom]):
        case kinds.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            vertices_m = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            return Surface(vertices_m.astype(float), faces)
        case kinds.mjGEOM_BOX:
            return solid_surface(Solid(kind="box", size_m=size_m))
        case kinds.mjGEOM_CYLINDER:
            return solid_surface(Solid(kind="cylinder", size_m=size_m))
        case kinds.mjGEOM_CAPSULE | kinds.mjGEOM_SPHERE:
            ends_m = np.outer([-1, 1], [0, 0, size_m[1] * (kind == kinds.mjGEOM_CAPSULE)])
            return solid_surface(Solid(kind="capsule", size_m=size_m, points_m=ends_m))
    return None
