"""Rigid bodies as convex triangle meshes, and many of them side by side in arrays."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from twinloop_types.geometry import Array, Mask, units

Indices: TypeAlias = NDArray[Any]

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_PARALLEL = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class Solid:
    vertices_m: Array
    """Of a convex hull, about the centre of mass and along the principal axes."""
    mass_kg: float
    inertia_kgm2: Array
    friction: float
    """Against other solids, where the greater of two counts. That of the table is learned."""
    driven: bool = False
    """It moves as it is told to, whatever it meets."""

    @classmethod
    def uniform(cls, points_m: Array, mass_kg: float, friction: float) -> Self:
        """Of even density. The points' axes must be its principal ones."""
        middle_m = points_m.mean(axis=0)
        corners_m = points_m[ConvexHull(points_m).simplices] - middle_m
        shares = np.abs(np.linalg.det(corners_m))
        shares /= shares.sum()
        sums_m = corners_m.sum(axis=1)
        centre_m = shares @ sums_m / 4
        spread_m2 = shares @ (sums_m**2 + (corners_m**2).sum(axis=1)) / 20 - centre_m**2
        inertia_kgm2 = mass_kg * (spread_m2.sum() - spread_m2)
        return cls(points_m - middle_m - centre_m, mass_kg, inertia_kgm2, friction)

    @property
    def edges_m(self) -> Array:
        """Of the box around it."""
        return np.ptp(self.vertices_m, axis=0)

    @property
    def is_box(self) -> bool:
        return len(self.vertices_m) == 8 and np.allclose(abs(self.vertices_m), self.edges_m / 2)


def box(edges_m: Array) -> Array:
    return _CORNERS * edges_m


def tapered(edges_m: Array, top: tuple[float, float]) -> Array:
    """A box whose top is this share as long and as wide. With a share of 0, it is a wedge."""
    return np.unique(box(edges_m) * np.where(_CORNERS[:, 2:] > 0, [*top, 1], 1) + 0.0, axis=0)


@dataclass(frozen=True, eq=False)
class Bodies:
    """A row for each body. The first is the table: one endless face at z = 0, which is driven.

    A short list of vertices, triangles or edges is filled up with copies of its first.
    """

    vertices_m: Array
    is_vertex: Mask
    neighbours: Array
    """From each vertex to each other along the mesh: weights that sum to 1, more for the nearer."""
    unmix: Array
    """Takes the vertices, as placed, to the linear map that placed them."""
    triangles: Indices
    """Anticlockwise from outside."""
    normals: Array
    creases: Indices
    """The edges where two faces meet at an angle: their ends, and then those two triangles."""
    is_crease: Mask
    directions: Array
    """Of the creases, each once."""
    radius_m: Array
    per_mass: Array
    per_inertia: Array
    friction: Array

    @classmethod
    def of(cls, solids: Sequence[Solid]) -> Self:
        rows = [_row(solid) for solid in (_TABLE, *solids)]
        columns = {}
        for name in rows[0]:
            shape = np.max([np.shape(row[name]) for row in rows], axis=0).astype(int)
            columns[name] = np.stack([_padded(row[name], shape, name in _REPEATED) for row in rows])
        return cls(**columns)

    def take(self, rows: Indices) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def driven(self) -> Mask:
        return self.per_mass == 0


_TABLE = Solid(np.vstack([np.eye(3), -np.ones(3)]), 1.0, np.ones(3), 1.0, driven=True)
"""Its mesh only fills the row."""
_REPEATED = ("vertices_m", "triangles", "normals", "creases", "directions")


def _padded(values: Any, shape: Indices, repeat: bool) -> Any:
    values = np.asarray(values)
    if repeat:
        return np.concatenate([values, values[[0] * (shape[0] - len(values))]])
    return np.pad(values, [(0, short) for short in shape - values.shape]) if len(shape) else values


def _row(solid: Solid) -> dict[str, Any]:
    vertices_m, hull = solid.vertices_m, ConvexHull(solid.vertices_m)
    normals, triangles = hull.equations[:, :3], hull.simplices.astype(int)
    a, b, c = vertices_m[triangles].transpose(1, 0, 2)
    inward = (np.cross(b - a, c - a) * normals).sum(axis=1) < 0
    creases = np.array(
        [
            [*np.delete(triangles[face], corner), face, other]
            for (face, corner), other in np.ndenumerate(hull.neighbors)
            if face < other and normals[face] @ normals[other] < _PARALLEL
        ]
    )
    along_m = vertices_m[creases[:, 1]] - vertices_m[creases[:, 0]]
    directions = units(along_m)
    repeated = np.triu(np.abs(directions @ directions.T) > _PARALLEL, 1).any(axis=0)
    # Along creases only: how a flat face happens to be cut into triangles must not matter.
    nearness = np.zeros((len(vertices_m), len(vertices_m)))
    nearness[creases[:, 0], creases[:, 1]] = 1 / np.linalg.norm(along_m, axis=1)
    nearness += nearness.T
    return {
        "vertices_m": vertices_m,
        "is_vertex": np.ones(len(vertices_m), bool),
        "neighbours": nearness / nearness.sum(axis=1, keepdims=True),
        "unmix": np.linalg.pinv(vertices_m).T,
        "triangles": np.where(inward[:, None], triangles[:, ::-1], triangles),
        "normals": normals,
        "creases": creases,
        "is_crease": np.ones(len(creases), bool),
        "directions": directions[~repeated],
        "radius_m": np.linalg.norm(vertices_m, axis=1).max(),
        "per_mass": 0.0 if solid.driven else 1 / solid.mass_kg,
        "per_inertia": np.zeros(3) if solid.driven else 1 / solid.inertia_kgm2,
        "friction": solid.friction,
    }
