"""Images by ray casting, which needs no GL library."""

from collections.abc import Iterator

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from sim_bridge.world.convex_rays import SeenMesh, convex_mesh
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import Intrinsics

_TILE_PX = 4
_TILED = 2.0
"""A fisheye's rays beyond this, on the plane z = 1, share the outermost tiles."""
_RANGE_M = 5.0
_BACKDROP_RGB = (58, 62, 70)
_TO_LIGHT = unit(np.array([0.45, -0.3, 0.85]))
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_FIXED_GROUP, _MOVING_GROUP, _CONVEX_GROUP = 0, 1, 2
_LENS_M = 0.01


def _shaded(colors: Array, normals: Array) -> Array:
    return np.minimum(colors * (0.66 + 0.38 * (normals @ _TO_LIGHT))[:, None], 255)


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


class RayCaster:
    """What cannot move is cast once for each pose of the camera, and the rest only where it is."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, pose: Pose, intrinsics: Intrinsics
    ) -> None:
        self._model, self._data = model, data
        self._tiles_per_unit = np.array([intrinsics.fx_px, intrinsics.fy_px]) / _TILE_PX
        self._shape = (intrinsics.height_px, intrinsics.width_px)
        rays = intrinsics.every_ray.reshape(-1, 3)
        # Tiles lie on the plane z = 1, where the lens has not bent a box's edges.
        tiles = self._tiles(rays)
        self._first_tile = tiles.min(axis=0)
        across, down = (tiles - self._first_tile).T
        self._grid = (down.max() + 1, across.max() + 1)
        self._tile_of_pixel = down * self._grid[1] + across
        self._cosines = 1 / np.linalg.norm(rays, axis=1)
        self._optical_rays = rays * self._cosines[:, None]
        rgba, has_material = model.geom_rgba.copy(), model.geom_matid >= 0
        rgba[has_material] = model.mat_rgba[model.geom_matid[has_material]]
        self._colors = 255 * rgba[:, :3]
        self._moving = np.flatnonzero(model.body_weldid[model.geom_bodyid] != 0)
        model.geom_group[:] = _FIXED_GROUP
        model.geom_group[self._moving] = _MOVING_GROUP
        self._convex = {
            geom: mesh
            for geom in self._moving.tolist()
            if rgba[geom, 3] and (mesh := convex_mesh(model, geom))
        }
        if self._convex:
            self._plane_rays = rays.astype(np.float32)
            self._by_tile = np.argsort(self._tile_of_pixel, kind="stable")
            counts = np.bincount(self._tile_of_pixel, minlength=np.prod(self._grid))
            self._tile_starts = np.append(0, counts.cumsum())
        self.move(pose)

    def move(self, pose: Pose) -> None:
        self._pose, self._rays = pose, self._optical_rays @ pose.rotation.T
        rays = self._rays
        self._fixed_rgb = np.full((len(rays), 3), _BACKDROP_RGB, np.uint8)
        self._fixed_depth_m = np.full(len(rays), np.inf, np.float32)
        self._cast(np.arange(len(rays)), _FIXED_GROUP, self._fixed_rgb, self._fixed_depth_m)

    def render(self) -> tuple[NDArray[np.uint8], Array]:
        """Colour, and depth along the optical axis: infinite where a ray meets nothing."""
        rgb, depth_m = self._fixed_rgb.copy(), self._fixed_depth_m.copy()
        groups = self._model.geom_group
        groups[self._moving] = _MOVING_GROUP
        for geom, seen in self._convex_in_view():
            groups[geom] = _CONVEX_GROUP
            self._cast_convex(geom, seen, rgb, depth_m)
        others = self._moving[groups[self._moving] == _MOVING_GROUP]
        self._cast(self._pixels_near(others), _MOVING_GROUP, rgb, depth_m)
        return rgb.reshape(*self._shape, 3), depth_m.reshape(self._shape)

    def _cast(self, pixels: np.ndarray, group: int, rgb: np.ndarray, depth_m: Array) -> None:
        if not len(pixels):
            return
        rays = self._rays.take(pixels, axis=0)
        geoms, ranges_m, normals = cast_rays(
            self._model, self._data, self._pose.position_m, rays, group
        )
        hits_m = ranges_m * self._cosines[pixels]
        seen = np.flatnonzero((geoms >= 0) & (hits_m < depth_m[pixels]))
        depth_m[pixels[seen]] = hits_m[seen]
        rgb[pixels[seen]] = _shaded(
            self._colors.take(geoms[seen], axis=0), normals.take(seen, axis=0)
        )

    def _convex_in_view(self) -> Iterator[tuple[int, SeenMesh]]:
        """Any that reaches beside the lens is left to MuJoCo."""
        data, optical_from_cell = self._data, self._pose.inverse()
        for geom, mesh in self._convex.items():
            pose = optical_from_cell @ Pose(
                data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)
            )
            if pose.position_m[2] - self._model.geom_rbound[geom] > _LENS_M:
                seen = mesh.seen(pose)
                if np.abs(seen.outline).max() < _TILED:
                    yield geom, seen

    def _cast_convex(self, geom: int, seen: SeenMesh, rgb: np.ndarray, depth_m: Array) -> None:
        tiles = np.floor(seen.outline * self._tiles_per_unit).astype(np.int32) - self._first_tile
        covered = np.zeros(self._grid, np.uint8)
        cv2.fillConvexPoly(covered, tiles, (1,))
        cv2.polylines(covered, [tiles], True, (1,), 3)
        ends = np.flatnonzero(np.diff(covered.view(bool).ravel(), prepend=False, append=False))
        runs = self._tile_starts[ends].reshape(-1, 2).tolist()
        if not runs:
            return
        pixels = np.concatenate([self._by_tile[start:stop] for start, stop in runs])
        hits, hits_m, faces = seen.cast(self._plane_rays.take(pixels, axis=0))
        nearer = hits_m < np.minimum(depth_m[pixels := pixels[hits]], _RANGE_M)
        depth_m[pixels[nearer]] = hits_m[nearer]
        shades = _shaded(self._colors[geom], seen.normals @ self._pose.rotation.T)
        rgb[pixels[nearer]] = shades.astype(np.uint8).take(faces[nearer], axis=0)

    def _pixels_near(self, geoms: np.ndarray) -> np.ndarray:
        """The tiles under each geom's projected bounding box."""
        model, data = self._model, self._data
        boxes = model.geom_aabb[geoms]
        local_m = boxes[:, None, :3] + _CORNERS * boxes[:, None, 3:]
        rotations = data.geom_xmat[geoms].reshape(-1, 3, 3)
        corners_m = local_m @ rotations.transpose(0, 2, 1) + data.geom_xpos[geoms, None]
        optical_m = self._pose.inverse().apply(corners_m)
        if not (optical_m[..., 2] > _LENS_M).all():  # Something reaches behind the lens.
            return np.arange(len(self._rays))
        tiles = self._tiles(optical_m) - self._first_tile
        low, high = tiles.min(axis=1).clip(0), (tiles.max(axis=1) + 1).clip(0)
        covered = np.zeros(self._grid, bool)
        for (left, top), (right, bottom) in zip(low.tolist(), high.tolist(), strict=True):
            covered[top:bottom, left:right] = True
        return np.flatnonzero(covered.take(self._tile_of_pixel))

    def _tiles(self, optical_m: Array) -> np.ndarray:
        plane = (optical_m[..., :2] / optical_m[..., 2:]).clip(-_TILED, _TILED)
        return np.floor(plane * self._tiles_per_unit).astype(int)
