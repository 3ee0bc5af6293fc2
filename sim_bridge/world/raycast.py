"""Images by ray casting, which needs no GL library."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import Intrinsics

_TILE_PX = 4
_TILED = 2.0
"""A fisheye's rays beyond this, on the plane z = 1, share the outermost tiles."""
_RANGE_M = 5.0
_BACKDROP_RGB = (58, 62, 70)
_TO_LIGHT = unit(np.array([0.45, -0.3, 0.85]))
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_FIXED_GROUP, _MOVING_GROUP = 0, 1


class RayCaster:
    """A fixed camera. What cannot move is cast once, and the rest only where it is."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, pose: Pose, intrinsics: Intrinsics
    ) -> None:
        self._model, self._data = model, data
        self._pose = pose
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
        self._rays = (rays * self._cosines[:, None]) @ pose.rotation.T
        rgba, has_material = model.geom_rgba.copy(), model.geom_matid >= 0
        rgba[has_material] = model.mat_rgba[model.geom_matid[has_material]]
        self._colors = 255 * rgba[:, :3]
        self._moving = np.flatnonzero(model.body_weldid[model.geom_bodyid] != 0)
        model.geom_group[:] = _FIXED_GROUP
        model.geom_group[self._moving] = _MOVING_GROUP
        self._fixed_rgb = np.full((len(rays), 3), _BACKDROP_RGB, np.uint8)
        self._fixed_depth_m = np.full(len(rays), np.inf, np.float32)
        self._cast(np.arange(len(rays)), _FIXED_GROUP, self._fixed_rgb, self._fixed_depth_m)

    def render(self) -> tuple[NDArray[np.uint8], Array]:
        """Colour, and depth along the optical axis: infinite where a ray meets nothing."""
        rgb, depth_m = self._fixed_rgb.copy(), self._fixed_depth_m.copy()
        self._cast(self._pixels_near_moving_geoms(), _MOVING_GROUP, rgb, depth_m)
        return rgb.reshape(*self._shape, 3), depth_m.reshape(self._shape)

    def _cast(self, pixels: np.ndarray, group: int, rgb: np.ndarray, depth_m: Array) -> None:
        count = len(pixels)
        if not count:
            return
        geoms, ranges_m, normals = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
        mujoco.mj_multiRay(
            self._model,
            self._data,
            pnt=self._pose.position_m,
            vec=self._rays.take(pixels, axis=0).ravel(),
            geomgroup=(np.arange(6) == group).astype(np.uint8),
            flg_static=True,
            bodyexclude=-1,
            geomid=geoms,
            dist=ranges_m,
            normal=normals,
            nray=count,
            cutoff=_RANGE_M,
        )
        hits_m = ranges_m * self._cosines[pixels]
        seen = np.flatnonzero((geoms >= 0) & (hits_m < depth_m[pixels]))
        light = 0.66 + 0.38 * (normals.reshape(-1, 3).take(seen, axis=0) @ _TO_LIGHT)
        shaded = self._colors.take(geoms[seen], axis=0) * light[:, None]
        depth_m[pixels[seen]] = hits_m[seen]
        rgb[pixels[seen]] = np.minimum(shaded, 255)

    def _pixels_near_moving_geoms(self) -> np.ndarray:
        """The tiles under each moving geom's projected bounding box."""
        model, data, geoms = self._model, self._data, self._moving
        boxes = model.geom_aabb[geoms]
        local_m = boxes[:, None, :3] + _CORNERS * boxes[:, None, 3:]
        rotations = data.geom_xmat[geoms].reshape(-1, 3, 3)
        corners_m = local_m @ rotations.transpose(0, 2, 1) + data.geom_xpos[geoms, None]
        optical_m = self._pose.inverse().apply(corners_m)
        if not optical_m[..., 2].min() > 0.01:  # Something reaches behind the lens.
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
