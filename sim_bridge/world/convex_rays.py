"""Rays against convex meshes, of which a converted robot is made.

MuJoCo walks a tree of triangles for each ray, which makes a simulated camera several times slower
than real time. A convex shape needs only its outline, and the last front plane that a ray crosses.
"""

from dataclasses import dataclass

import cv2
import mujoco
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from twinloop_types.geometry import Array, Pose

_DENT_M = 1e-5
_MOST_VERTICES = 1000


@dataclass(frozen=True)
class ConvexMesh:
    corners_m: Array
    normals: Array
    offsets_m: Array
    """Of its faces' planes from its origin, along their outward normals."""

    def seen(self, optical_from_mesh: Pose) -> "SeenMesh":
        """It must lie ahead of the lens."""
        corners_m = optical_from_mesh.apply(self.corners_m)
        normals = self.normals @ optical_from_mesh.rotation.T
        offsets_m = self.offsets_m + normals @ optical_from_mesh.position_m
        points, front = corners_m[:, :2] / corners_m[:, 2:], offsets_m < 0
        outline = cv2.convexHull(points.astype(np.float32))[:, 0].astype(float)
        return SeenMesh(outline, normals[front], offsets_m[front])


@dataclass(frozen=True)
class SeenMesh:
    """In the optical frame."""

    outline: Array
    """On the plane z = 1, from x towards y."""
    normals: Array
    offsets_m: Array

    def cast(self, rays: Array) -> tuple[np.ndarray, Array, np.ndarray]:
        """Which of the rays, shape (3, n) with z = 1, meet it; and their depths and faces."""
        (x, y), (next_x, next_y) = self.outline.T, np.roll(self.outline, -1, axis=0).T
        edges = np.column_stack([y - next_y, next_x - x, x * next_y - y * next_x])
        hits = np.flatnonzero((edges.astype(np.float32) @ rays).min(axis=0) >= 0)
        nearness = rays.take(hits, 1).T @ (self.normals.T / self.offsets_m).astype(np.float32)
        faces = nearness.argmin(axis=1)
        return hits, 1 / nearness[np.arange(len(hits)), faces], faces


def convex_mesh(model: mujoco.MjModel, geom: int) -> ConvexMesh | None:
    mesh = model.geom_dataid[geom]
    if model.geom_type[geom] != mujoco.mjtGeom.mjGEOM_MESH:
        return None
    if model.mesh_vertnum[mesh] > _MOST_VERTICES:
        return None
    corners_m = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(
        float
    )
    try:
        hull = ConvexHull(corners_m)
    except QhullError:  # It is flat.
        return None
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    normals, offsets_m = hull.equations[:, :3], -hull.equations[:, 3]
    if (corners_m[faces].mean(axis=1) @ normals.T - offsets_m).max(axis=1).min() < -_DENT_M:
        return None
    return ConvexMesh(corners_m, normals, offsets_m)
