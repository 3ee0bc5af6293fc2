"""Reads meshes in their own units, and reduces shapes to the convex hulls that MuJoCo collides."""

import io
import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from hardware_profiles.model_files import read_bytes, xml_text
from twinloop_io.files import plain_text
from twinloop_types.errors import InputError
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
    import trimesh

    logging.getLogger("trimesh").setLevel(logging.ERROR)  # Of textures, which are not needed.
    kind, raw = path.suffix.lower()[1:], read_bytes(path)
    if raw.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: it is a Git LFS pointer, and no mesh. Run `git lfs pull`.")
    binary_stl = len(raw) == 84 + 50 * int.from_bytes(raw[80:84], "little")
    if kind == "dae":
        raw = xml_text(path).encode()
    elif kind == "obj" or (kind == "stl" and not binary_stl):
        raw = plain_text(raw).encode()
    try:
        scene: Any = trimesh.load_scene(io.BytesIO(raw), kind, process=False, skip_materials=True)
        mesh = scene.to_mesh()
        mesh.remove_unreferenced_vertices()
        vertices, faces = np.array(mesh.vertices), np.array(mesh.faces)
        if units := scene.units:
            vertices *= trimesh.units.unit_conversion(units, "meters")
    except Exception as error:  # Each of trimesh's parsers fails in its own way.
        raise InputError(
            f"{path}: not a valid {kind.upper()} file ({error}). Export it again."
        ) from error
    if not (len(faces) and np.isfinite(vertices).all() and np.ptp(vertices, axis=0).any()):
        raise InputError(
            f"{path}: it has no triangles, or is cut short, or holds a NaN. Export it again."
        )
    return Surface(vertices, faces)


def hull(points: Array) -> Array:
    """Few corners, whose hull is within 0.2% of the whole one. What is flat gains a thickness."""
    size = float(np.linalg.norm(np.ptp(points, axis=0)))
    axes = np.linalg.eigh(np.cov(points.T))[1]
    for axis in axes.T[np.ptp(points @ axes, axis=0) < _LEAST_THICKNESS * size / 2]:
        half = axis * _LEAST_THICKNESS * size / 2
        points = np.concatenate([points - half, points + half])
    corners = points[ConvexHull(points).vertices]
    spread = corners @ np.vstack([axes.T, np.eye(3), _CORNERS]).T
    chosen = np.union1d(spread.argmin(axis=0), spread.argmax(axis=0))
    while len(chosen) < len(corners):
        planes = ConvexHull(corners[chosen], qhull_options="QJ").equations
        beyond = corners @ planes[:, :3].T + planes[:, 3]
        outside = beyond.argmax(axis=0)[beyond.max(axis=0) > _HULL_ERROR * size]
        if not np.setdiff1d(outside, chosen).size:
            break
        chosen = np.union1d(chosen, outside)
    return corners[chosen]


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
    pose = Pose.from_quat(model.mesh_pos[mesh], np.roll(model.mesh_quat[mesh], -1).tolist())
    return Surface(pose.inverse().apply(surface.vertices * model.mesh_scale[mesh]), surface.faces)


def add_hull(spec: mujoco.MjSpec, body: Any, name: str, points_m: Array) -> Any:
    """The corners go into the model's own text, so that it needs no other file."""
    mesh = spec.add_mesh(name=name, uservert=hull(points_m).ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    return body.add_geom(name=name, type=_GEOM.mjGEOM_MESH, meshname=name)
