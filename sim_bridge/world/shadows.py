"""Cast shadows, by a map of which geom the light meets first on its way to each place."""

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from sim_bridge.world.appearance import Appearance
from twinloop_types.geometry import Array, Pose, unit

_TEXEL_M, _TEXELS = 0.0015, 1400
_SUBPIXEL_BITS = 4
_CIRCLE = np.exp(2j * np.pi * np.arange(12) / 12).view(float).reshape(-1, 2)
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_PENUMBRA_TEXELS, _PENUMBRAS_PX = 3, (3, 15)
_GEOM = mujoco.mjtGeom


class Shadows:
    """Solids shade the table and each other. A robot, a rope or an entity never shades itself."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, appearance: Appearance) -> None:
        self._data, self._depth = data, appearance.shadow
        aside = unit(np.cross(appearance.to_light, [1.0, 0.0, 0.0]))
        self._axes = np.array([aside, np.cross(appearance.to_light, aside)]) / _TEXEL_M
        planes = model.geom_type == _GEOM.mjGEOM_PLANE
        middle_m = model.geom_pos[planes].mean(axis=0) if planes.any() else np.zeros(3)
        self._offset = _TEXELS / 2 - self._axes @ middle_m
        # A part's hull would close its holes, and its convex pieces do not.
        solid = (model.geom_contype | model.geom_conaffinity).astype(bool)
        self._cores = {
            geom: _core(model, geom) for geom in np.flatnonzero(solid & ~planes).tolist()
        }
        self._casters = np.array(list(self._cores), int)
        self._thing = model.body_rootid[model.geom_bodyid]
        self._is_plane = planes
        self._map = np.zeros((_TEXELS, _TEXELS), np.uint16)

    def darkened(
        self, rgb: np.ndarray, depth_m: Array, geoms: np.ndarray, rays: Array, camera: Pose
    ) -> NDArray[np.uint8]:
        """`rays` have shape (3, n) in the optical frame, and `geoms` is what each pixel shows."""
        self._draw_map()
        places = (self._axes @ camera.rotation).astype(np.float32) @ rays
        places *= np.minimum(depth_m.ravel(), np.float32(1e3))
        places += (self._axes @ camera.position_m + self._offset).astype(np.float32)[:, None]
        columns, rows = places.reshape(2, *depth_m.shape)
        first = cv2.remap(self._map, columns, rows, cv2.INTER_NEAREST).ravel()
        under = np.flatnonzero(first > 0)
        caster, seen = first[under] - 1, geoms.ravel()[under]
        lit = np.full(depth_m.size, 255, np.uint8)
        heights_m = self._data.geom_xpos[:, 2]
        behind = (self._thing[caster] != self._thing[seen]) & (heights_m[caster] > heights_m[seen])
        lit[under[self._is_plane[seen] | behind]] = round(255 * (1 - self._depth))
        pixel_m = (
            np.median(depth_m[::40, ::40]) * np.ptp(rays[0, : depth_m.shape[1]]) / depth_m.shape[1]
        )
        penumbra_px = int(np.clip(_PENUMBRA_TEXELS * _TEXEL_M / pixel_m, *_PENUMBRAS_PX)) | 1
        soft = cv2.blur(lit.reshape(depth_m.shape), (penumbra_px, penumbra_px))
        shaded = cv2.multiply(rgb, cv2.cvtColor(soft, cv2.COLOR_GRAY2RGB), scale=1 / 255)
        return np.asarray(shaded, np.uint8)

    def _draw_map(self) -> None:
        """The highest last. A texel holds its geom's number, plus one."""
        data, casters, scale = self._data, self._casters, 2**_SUBPIXEL_BITS
        self._map.fill(0)
        turns = (scale * self._axes @ data.geom_xmat.reshape(-1, 3, 3)).transpose(0, 2, 1)
        centres = scale * (data.geom_xpos @ self._axes.T + self._offset)
        for geom in casters[np.argsort(data.geom_xpos[casters, 2])].tolist():
            points_m, rounding = self._cores[geom]
            points = (points_m @ turns[geom] + centres[geom])[:, None] + scale * rounding
            outline = cv2.convexHull(points.reshape(-1, 2).astype(np.int32))
            cv2.fillConvexPoly(self._map, outline, (geom + 1,), shift=_SUBPIXEL_BITS)


def _core(model: mujoco.MjModel, geom: int) -> tuple[Array, Array]:
    """Points in the geom's frame, and a circle in texels that is swept around their hull."""
    (radius_m, half_m, _), sharp = model.geom_size[geom], np.zeros((1, 2))
    circle = (radius_m / _TEXEL_M - 0.5) * _CIRCLE  # A polygon's outline adds half a texel.
    match _GEOM(model.geom_type[geom]):
        case _GEOM.mjGEOM_SPHERE:
            return np.zeros((1, 3)), circle
        case _GEOM.mjGEOM_CAPSULE:
            return np.outer([-1, 1], [0, 0, half_m]), circle
        case _GEOM.mjGEOM_CYLINDER:
            rims_m = [[*radius_m * way, end * half_m] for way in _CIRCLE for end in (-1, 1)]
            return np.array(rims_m), sharp
        case _GEOM.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]], sharp
    return model.geom_aabb[geom, :3] + _CORNERS * model.geom_aabb[geom, 3:], sharp
