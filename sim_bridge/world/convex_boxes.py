"""Boxes as meshes, for distances.

MuJoCo's collider for two boxes finds every overlap, but misses about a sixth of the pairs that are
within a margin: those whose nearest points are on edges or corners. Its convex collider does not.
"""

import itertools

import mujoco
import numpy as np

from twinloop_types.geometry import Mask

_BOX = mujoco.mjtGeom.mjGEOM_BOX
_CORNERS = np.ravel([*itertools.product((-1, 1), repeat=3)])


def add_spare_cubes(spec: mujoco.MjSpec) -> None:
    """An unused mesh for each solid box that may move, since a compiled model can gain none."""
    boxes = [g for g in spec.geoms if g.type == _BOX and (g.contype or g.conaffinity)]
    for index in range(sum(each.parent != spec.worldbody for each in boxes)):
        spec.add_mesh(name=f"spare_cube_{index}", uservert=_CORNERS)


def make_convex(model: mujoco.MjModel, geoms: Mask) -> None:
    """The boxes among these become such meshes."""
    for index, geom in enumerate(np.flatnonzero(geoms & (model.geom_type == _BOX))):
        mesh = model.mesh(f"spare_cube_{index}")
        corners = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        corners[:] = np.sign(corners) * model.geom_size[geom]
        model.geom_type[geom], model.geom_dataid[geom] = mujoco.mjtGeom.mjGEOM_MESH, mesh.id
