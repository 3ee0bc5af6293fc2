"""The robot as a camera sees it: which points are its own, and its links as triangles."""

import math
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from hardware_profiles.mounting import follow_couplings, last_link, mounted_spec
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import joined, placed, solid_surface
from twinloop_types.geometry import IDENTITY, Array, Mask, Pose
from twinloop_types.shapes import Solid, Surface

_MARGIN_M = 0.005
"""For the errors of calibration, timing and depth."""
_ROUND = {mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE}
HAND = 0
"""All that the last link carries, as one link; or that link itself, if it carries nothing."""


@dataclass(frozen=True, eq=False)
class Links:
    """The arm at one posture, in the robot's frame."""

    surface: Surface
    of_vertex: np.ndarray
    """Which link each is of."""
    tool: Pose


class ArmShape:
    def __init__(self, profile: Profile) -> None:
        self._model = model = mounted_spec(profile).compile()
        self._data = mujoco.MjData(model)
        self._qpos = [model.joint(name).qposadr[0] for name in profile.arm.names]
        self._gripper, self._tool = profile.maybe_gripper, profile.arm.tool_site
        self._link_of_body = links = model.body_weldid + 1
        for body in range(last := last_link(profile, model), model.nbody):
            if (parent := model.body_parentid[body]) == last or links[parent] == HAND:
                links[body] = HAND
        if HAND not in links[model.geom_bodyid]:
            links[last] = HAND
        self._geoms = geoms = np.flatnonzero(model.geom_bodyid > 0)
        self._is_cylinder = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_CYLINDER
        is_round = [mujoco.mjtGeom(kind) in _ROUND for kind in model.geom_type[geoms]]
        self._rounding_m = model.geom_size[geoms, 0] * is_round
        self._cores_m = model.geom_aabb[geoms, 3:] - self._rounding_m[:, None]
        self._reach_m = np.linalg.norm(self._cores_m, axis=1) + self._rounding_m

    def place(self, joints_rad: Array, gap_m: float, seen_from_robot: Pose = IDENTITY) -> None:
        """`seen_from_robot` gives the frame of the points that `contains` takes."""
        model, data, geoms = self._model, self._data, self._geoms
        data.qpos[self._qpos] = joints_rad
        if self._gripper and not math.isnan(gap_m):
            data.joint(self._gripper.joint).qpos = self._gripper.position(gap_m)
        follow_couplings(model, data)
        mujoco.mj_kinematics(model, data)
        self._axes = seen_from_robot.rotation @ data.geom_xmat[geoms].reshape(-1, 3, 3)
        offsets_m = np.einsum("gij,gj->gi", self._axes, model.geom_aabb[geoms, :3])
        self._centres_m = seen_from_robot.apply(data.geom_xpos[geoms]) + offsets_m

    def links(self) -> Links:
        """As it was last placed."""
        data, surfaces = self._data, self._surfaces
        surface = joined(
            placed(surface, Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)))
            for geom, surface in surfaces.items()
        )
        links = self._link_of_body[self._model.geom_bodyid[list(surfaces)]]
        site = data.site(self._tool)
        tool = Pose(site.xpos.copy(), site.xmat.reshape(3, 3).copy())
        return Links(
            surface, links.repeat([len(each.vertices_m) for each in surfaces.values()]), tool
        )

    @cached_property
    def _surfaces(self) -> dict[int, Surface]:
        shown = self._geoms[self._model.geom_rgba[self._geoms, 3] > 0].tolist()
        return {geom: each for geom in shown if (each := _geom_surface(self._model, geom))}

    def contains(self, optical_m: Array, margin_m: float = _MARGIN_M) -> Mask:
        """Each geom is a box with rounded edges: exact for primitives, and generous for a mesh."""
        squares_m2 = (optical_m**2).sum(axis=1)[:, None] - 2 * optical_m @ self._centres_m.T
        reach_m = self._reach_m + margin_m
        points, geoms = np.nonzero(squares_m2 < reach_m**2 - (self._centres_m**2).sum(axis=1))
        inside = np.zeros(len(optical_m), bool)
        if not len(points):
            return inside
        apart_m = optical_m[points] - self._centres_m[geoms]
        local_m = np.abs(np.einsum("ni,nij->nj", apart_m, self._axes[geoms]))
        turned = self._is_cylinder[geoms]
        local_m[turned, 0], local_m[turned, 1] = np.hypot(*local_m[turned, :2].T), 0.0
        outside_m = np.linalg.norm(np.maximum(local_m - self._cores_m[geoms], 0.0), axis=1)
        inside[points[outside_m < self._rounding_m[geoms] + margin_m]] = True
        return inside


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
