"""Images by ray casting, which needs no GL library."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from sim_bridge.world.appearance import PLAIN, Appearance, packed
from sim_bridge.world.convex_rays import ConvexMesh, convex_mesh
from sim_bridge.world.primitive_rays import PRIMITIVES
from sim_bridge.world.shadows import Shadows
from sim_bridge.world.windows import Windows
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import Intrinsics

_RANGE_M = 5.0
_BACKDROP = packed(np.array([[58], [62], [70]]))[0]
_LEAST_PIXELS = 2500
"""For a geom that covers fewer, MuJoCo is quicker than the calls that a closed form takes."""
_LENS_M = 0.01
_GLARE_STRIDE = 8

_Window = tuple[slice, slice]


def cast_rays(
    model: mujoco.MjModel, data: mujoco.MjData, origin_m: Array, rays: Array, group: int
) -> tuple[np.ndarray, Array, Array]:
    """For each unit ray: the geom of that group that it meets, or -1; how far; and the normal."""
    count = len(rays)
    geoms, ranges_m, normals = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
    mujoco.mj_multiRay(
        model,
        data,
        pnt=origin_m,
        vec=rays.ravel(),
        geomgroup=(np.arange(6) == group).astype(np.uint8),
        flg_static=True,
        bodyexclude=-1,
        geomid=geoms,
        dist=ranges_m,
        normal=normals,
        nray=count,
        cutoff=_RANGE_M,
    )
    return geoms, ranges_m, normals.reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class _Layer:
    colors: NDArray[np.uint32]
    depth_m: Array
    geoms: np.ndarray


class RayCaster:
    """What cannot move is cast once for each pose of the camera, and each geom only where it is."""

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        pose: Pose,
        intrinsics: Intrinsics,
        appearance: Appearance = PLAIN,
    ) -> None:
        self._model, self._data, self._pose, self._appearance = model, data, pose, appearance
        self._shape = (intrinsics.height_px, intrinsics.width_px)
        self._windows = Windows(intrinsics.every_ray)
        self._exact_rays = intrinsics.every_ray.reshape(-1, 3)
        self._rays = np.ascontiguousarray(intrinsics.every_ray.transpose(2, 0, 1), np.float32)
        rgba, has_material = model.geom_rgba.copy(), model.geom_matid >= 0
        rgba[has_material] = model.mat_rgba[model.geom_matid[has_material]]
        self._rgb, shown = 255 * rgba[:, :3].T, rgba[:, 3] > 0
        planes = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
        moves = model.body_weldid[model.geom_bodyid] != 0
        self._planes = np.flatnonzero(shown & planes).tolist()
        self._fixed = np.flatnonzero(shown & ~planes & ~moves)
        self._moving = np.flatnonzero(shown & moves)
        self._convex: dict[int, ConvexMesh | None] = {}
        self._shadows = Shadows(model, data, appearance) if appearance.shadow else None
        self._still: _Layer | None = None
        self.geoms = np.full(self._shape, -1, np.int32)
        """What each pixel of the last image shows, or -1."""

    def move(self, pose: Pose) -> None:
        same = np.array_equal(pose.position_m, self._pose.position_m)
        if not (same and np.array_equal(pose.rotation, self._pose.rotation)):
            self._pose, self._still = pose, None

    def render(self) -> tuple[NDArray[np.uint8], Array]:
        """Colour, and depth along the optical axis: infinite where a ray meets nothing."""
        with np.errstate(all="ignore"):
            self._still = still = self._still or self._cast_fixed()
            layer = _Layer(still.colors.copy(), still.depth_m.copy(), still.geoms.copy())
            self._cast(self._moving, layer)
        self.geoms = layer.geoms
        rgb = cv2.cvtColor(layer.colors.view(np.uint8).reshape(*self._shape, 4), cv2.COLOR_RGBA2RGB)
        if self._shadows:
            rays = self._rays.reshape(3, -1)
            rgb = self._shadows.darkened(rgb, layer.depth_m, layer.geoms, rays, self._pose)
        return np.asarray(rgb, np.uint8), layer.depth_m

    def _cast_fixed(self) -> _Layer:
        layer = _Layer(
            np.full(self._shape, _BACKDROP),
            np.full(self._shape, np.inf, np.float32),
            np.full(self._shape, -1, np.int32),
        )
        for geom in self._planes:
            self._cast_plane(geom, layer)
        self._cast(self._fixed, layer)
        return layer

    def _cast(self, geoms: np.ndarray, layer: _Layer) -> None:
        model, data, camera = self._model, self._data, self._pose
        positions_m = (data.geom_xpos[geoms] - camera.position_m) @ camera.rotation
        rotations = camera.rotation.T @ data.geom_xmat[geoms].reshape(-1, 3, 3)
        bounds = self._windows.around(model.geom_aabb[geoms], positions_m, rotations).tolist()
        nearest_m = (positions_m[:, 2] - model.geom_rbound[geoms]).tolist()
        others, near_others = [], np.zeros(self._shape, bool)
        for index, geom in enumerate(geoms.tolist()):
            top, bottom, left, right = bounds[index]
            if top >= bottom or left >= right or nearest_m[index] > _RANGE_M:
                continue
            window = slice(top, bottom), slice(left, right)
            large = (bottom - top) * (right - left) > _LEAST_PIXELS
            if large and model.geom_type[geom] in PRIMITIVES:
                self._cast_primitive(
                    geom, Pose(positions_m[index], rotations[index]), window, layer
                )
            elif large and nearest_m[index] > _LENS_M and (mesh := self._convex_mesh(geom)):
                self._cast_convex(
                    geom, mesh, Pose(positions_m[index], rotations[index]), window, layer
                )
            else:
                others.append(geom)
                near_others[window] = True
        if others:
            self._cast_in_mujoco(others, np.flatnonzero(near_others), layer)

    def _cast_primitive(self, geom: int, pose: Pose, window: _Window, layer: _Layer) -> None:
        model, back = self._model, pose.rotation.T
        origin_m, rays = -back @ pose.position_m, self._rays[:, *window].reshape(3, -1)
        depth_m, normals = PRIMITIVES[model.geom_type[geom]](
            model.geom_size[geom].tolist(), origin_m, back.astype(np.float32) @ rays
        )
        if len(hits := np.flatnonzero((depth_m > 0) & (depth_m < layer.depth_m[window].ravel()))):
            to_light = back @ (self._appearance.to_light @ self._pose.rotation)
            colors = self._appearance.shaded(
                self._rgb[:, geom, None], normals.take(hits, 1), to_light, unit(origin_m)[:, None]
            )
            _write(layer, self._pixels[window].ravel()[hits], depth_m[hits], colors, geom)

    def _cast_convex(
        self, geom: int, mesh: ConvexMesh, pose: Pose, window: _Window, layer: _Layer
    ) -> None:
        seen, to_light = mesh.seen(pose), self._appearance.to_light @ self._pose.rotation
        hits, depth_m, faces = seen.cast(self._rays[:, *window].reshape(3, -1))
        pixels, to_lens = self._pixels[window].ravel()[hits], -unit(pose.position_m)[:, None]
        nearer = depth_m < layer.depth_m.ravel()[pixels]
        colors = self._appearance.shaded(
            self._rgb[:, geom, None], seen.normals.T, to_light, to_lens
        )
        _write(layer, pixels[nearer], depth_m[nearer], colors[faces[nearer]], geom)

    def _cast_in_mujoco(self, wanted: list[int], pixels: np.ndarray, layer: _Layer) -> None:
        model, rays = self._model, self._exact_rays.take(pixels, axis=0)
        model.geom_group[:] = 0
        model.geom_group[wanted] = 1
        cosines = np.einsum("ij,ij->i", rays, rays) ** -0.5
        rays = (rays * cosines[:, None]) @ self._pose.rotation.T
        geoms, ranges_m, normals = cast_rays(model, self._data, self._pose.position_m, rays, 1)
        depth_m = ranges_m * cosines
        hits = np.flatnonzero((geoms >= 0) & (depth_m < layer.depth_m.ravel()[pixels]))
        colors = self._appearance.shaded(
            self._rgb[:, geoms[hits]], normals[hits].T, self._appearance.to_light, -rays[hits].T
        )
        _write(layer, pixels[hits], depth_m[hits], colors, geoms[hits])

    def _cast_plane(self, geom: int, layer: _Layer) -> None:
        """Seen from above alone, and without end along a side whose size is 0."""
        data, appearance = self._data, self._appearance
        plane_from_cell = Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)).inverse()
        camera, halves_m = plane_from_cell @ self._pose, self._model.geom_size[geom, :2]
        origin_m, to_light = camera.position_m, plane_from_cell.rotation @ appearance.to_light
        if origin_m[2] <= 0:
            return
        # Times the depth, these are the places on the plane: from -1 to 1 within its sides.
        scales = np.divide(1, halves_m, out=np.zeros(2), where=halves_m > 0)
        nearness = -camera.rotation[2] / origin_m[2]
        places = scales[:, None] * (camera.rotation[:2] + origin_m[:2, None] * nearness)
        x, y, depth_m = (
            np.vstack([places, nearness]).astype(np.float32) @ self._rays.reshape(3, -1)
        ).reshape(3, *self._shape)
        met = (np.abs(x) <= depth_m) & (np.abs(y) <= depth_m)
        np.reciprocal(depth_m, out=depth_m)
        met &= depth_m < layer.depth_m
        np.copyto(layer.depth_m, depth_m, where=met)
        np.copyto(layer.geoms, geom, where=met)
        brightness = appearance.brightness(to_light[2])
        if appearance.table_rgb is None and not appearance.gloss:
            np.copyto(layer.colors, packed(brightness * self._rgb[:, geom, None])[0], where=met)
            return
        rgba: np.ndarray
        if appearance.table_rgb is None:
            rgba = np.full((*self._shape, 4), [*self._rgb[:, geom], 0], np.uint8)
        else:
            rows, columns = np.subtract(appearance.table_rgb.shape[:2], 1).tolist()
            at = (x * depth_m + 1) * (columns / 2), (y * depth_m + 1) * (rows / 2)
            rgba = cv2.remap(self._table_rgba, *at, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        rgba = cv2.addWeighted(rgba, float(brightness), self._glare(camera, to_light), 1, 0)
        np.copyto(layer.colors, rgba.view(np.uint32)[..., 0], where=met)

    def _glare(self, plane_from_camera: Pose, to_light: Array) -> np.ndarray:
        """The light's blurred image in a plane."""
        rays = self._rays[:, ::_GLARE_STRIDE, ::_GLARE_STRIDE].transpose(1, 2, 0)
        rays = rays / np.linalg.norm(rays, axis=2, keepdims=True)
        halfway = to_light - rays @ plane_from_camera.rotation.T
        levels = self._appearance.highlight(halfway[..., 2] / np.linalg.norm(halfway, axis=2))
        glare = cv2.resize(levels.astype(np.uint8), self._shape[::-1])
        return cv2.cvtColor(glare, cv2.COLOR_GRAY2RGBA)

    def _convex_mesh(self, geom: int) -> ConvexMesh | None:
        if geom not in self._convex:
            self._convex[geom] = convex_mesh(self._model, geom)
        return self._convex[geom]

    @cached_property
    def _pixels(self) -> np.ndarray:
        return np.arange(np.prod(self._shape)).reshape(self._shape)

    @cached_property
    def _table_rgba(self) -> np.ndarray:
        return cv2.cvtColor(np.asarray(self._appearance.table_rgb), cv2.COLOR_RGB2RGBA)


def _write(
    layer: _Layer, pixels: np.ndarray, depth_m: Array, colors: np.ndarray, geoms: np.ndarray | int
) -> None:
    layer.depth_m.ravel()[pixels] = depth_m
    layer.colors.ravel()[pixels] = colors
    layer.geoms.ravel()[pixels] = geoms
