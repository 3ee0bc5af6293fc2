"""Reads meshes in their own units, and reduces shapes to the convex hulls that MuJoCo collides."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hardware_profiles.model_files import read_bytes
from hardware_profiles.shapes.hulls import few_corners
from hardware_profiles.shapes.reading import parse_mesh
from twinloop_types.geometry import Array, Pose

SUFFIXES = (".stl", ".obj", ".dae", ".ply")
_HULL_ERROR = 0.002
"""Of a shape's diagonal."""
_LEAST_THICKNESS = 1e-3
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_GEOM = mujoco.mjtGeom


class Surface(NamedTuple):
    vertices: Array
    faces: np.ndarray

    def above(self, heights: Array) -> Array:
        """Points that span the part of it where a linear height of its vertices is not negative."""
        first, second = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        crosses = heights[first] * heights[second] < 0
        return _cut(self.vertices, heights, first[crosses], second[crosses])


def is_empty(path: Path) -> bool:
    """A whole STL of no triangles, which CAD exporters write for a link that is only a frame."""
    return path.stat().st_size in (80, 84) and not any(read_bytes(path)[80:])


def read_mesh(path: Path) -> Surface:
    """Only a DAE has a unit; its up axis is ignored, as in ROS."""
    vertices, faces, unit_m = parse_mesh(str(path), read_bytes(path))
    return Surface(vertices * (unit_m or 1.0), faces)


def hull(points: Array) -> Array:
    """Few corners, whose hull is within 0.2% of the whole one. What is flat gains a thickness."""
    size = float(np.linalg.norm(np.ptp(points, axis=0)))
    axes = np.linalg.eigh(np.cov(points.T))[1]
    for axis in axes.T[np.ptp(points @ axes, axis=0) < _LEAST_THICKNESS * size / 2]:
        half = axis * _LEAST_THICKNESS * size / 2
        points = np.concatenate([points - half, points + half])
    return few_corners(points, _HULL_ERROR * size)


def clipped(points: Array, heights: Array) -> Array:
    """Points that span the part of their hull where a linear height is not negative."""
    return _cut(points, heights, *np.nonzero((heights[:, None] > 0) & (heights[None] < 0)))


def _cut(points: Array, heights: Array, first: np.ndarray, second: np.ndarray) -> Array:
    shares = (heights[first] / (heights[first] - heights[second]))[:, None]
    crossings = points[first] + shares * (points[second] - points[first])
    return np.concatenate([points[heights >= 0], crossings])


def geom_points_m(model: mujoco.MjModel, geom: int) -> Array:
    """In the geom's frame: points whose hull is its shape, or nearly."""
    kind, size_m = _GEOM(model.geom_type[geom]), model.geom_size[geom]
    if kind in (_GEOM.mjGEOM_MESH, _GEOM.mjGEOM_SDF):
        mesh = model.geom_dataid[geom]
        return hull(
            model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)
        )
    if kind == _GEOM.mjGEOM_BOX:
        return _CORNERS * size_m
    around, up = np.meshgrid(np.arange(16) * np.pi / 8, np.linspace(-np.pi / 2, np.pi / 2, 7))
    ball = np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)
    if kind == _GEOM.mjGEOM_ELLIPSOID:
        return ball.reshape(-1, 3) * size_m
    end_m = size_m[0] * (ball[3] if kind == _GEOM.mjGEOM_CYLINDER else ball.reshape(-1, 3))
    half_m = np.array([0, 0, size_m[1] * (kind != _GEOM.mjGEOM_SPHERE)])
    return np.concatenate([end_m - half_m, end_m + half_m])


def geom_surface(model: mujoco.MjModel, geom: int, known: Mapping[str, Surface]) -> Surface | None:
    """In the geom's frame, into which MuJoCo has moved its mesh."""
    mesh = model.geom_dataid[geom]
    if mesh < 0 or (surface := known.get(model.mesh(mesh).name)) is None:
        return None
    pose = Pose.from_wxyz(model.mesh_pos[mesh], model.mesh_quat[mesh])
    return Surface(pose.inverse().apply(surface.vertices * model.mesh_scale[mesh]), surface.faces)


def add_hull(spec: mujoco.MjSpec, body: Any, name: str, points_m: Array) -> Any:
    """The corners go into the model's own text, so that it needs no other file."""
    mesh = spec.add_mesh(name=name, uservert=hull(points_m).ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    return body.add_geom(name=name, type=_GEOM.mjGEOM_MESH, meshname=name)
