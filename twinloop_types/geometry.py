"""Rigid transforms. Names read `a_from_b`, so that frames cancel in a product."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

Array: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

GRAVITY_M_S2 = 9.81
UP = np.array([0.0, 0.0, 1.0])
DOWN_M_S2 = np.array([0.0, 0.0, -GRAVITY_M_S2])


def unit(vector: Array) -> Array:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def units(vectors: Array) -> Array:
    """Row by row."""
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]


def yaw_rotation(yaw_rad: float) -> Array:
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def heading_rad(direction: Array) -> float:
    """The angle of a direction about z, seen from above."""
    return float(np.arctan2(direction[1], direction[0]))


def turn_rad(rotation: Array, other: Array) -> float:
    """The angle between two rotations. The chord keeps its precision where a cosine would not."""
    return float(2 * np.arcsin(min(np.linalg.norm(rotation - other) / np.sqrt(8), 1.0)))


def wrap_rad(angle_rad: float) -> float:
    return float((angle_rad + np.pi) % (2 * np.pi) - np.pi)


@dataclass(frozen=True, eq=False)
class Pose:
    position_m: Array
    rotation: Array

    @classmethod
    def from_rpy(cls, position_m: Sequence[float], rpy_rad: Sequence[float]) -> Pose:
        """Fixed-axis roll, pitch and yaw, as in a URDF."""
        return cls(np.array(position_m, float), Rotation.from_euler("xyz", rpy_rad).as_matrix())

    @classmethod
    def from_quat(cls, position_m: Sequence[float], quat_xyzw: Sequence[float]) -> Pose:
        return cls(np.array(position_m, float), Rotation.from_quat(quat_xyzw).as_matrix())

    @classmethod
    def from_wxyz(cls, position_m: Sequence[float], quat_wxyz: Sequence[float]) -> Pose:
        """With w first, as in MuJoCo."""
        return cls.from_quat(position_m, [*quat_wxyz[1:], quat_wxyz[0]])

    @property
    def quat_xyzw(self) -> Array:
        return np.asarray(Rotation.from_matrix(self.rotation).as_quat())

    @property
    def quat_wxyz(self) -> Array:
        return np.roll(self.quat_xyzw, 1)

    @property
    def rpy_rad(self) -> Array:
        with warnings.catch_warnings(action="ignore"):  # At gimbal lock any of the answers will do.
            return np.asarray(Rotation.from_matrix(self.rotation).as_euler("xyz"))

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.apply(other.position_m), self.rotation @ other.rotation)

    def inverse(self) -> Pose:
        return Pose(-self.rotation.T @ self.position_m, self.rotation.T)

    def apply(self, points_m: Array) -> Array:
        """Transform one point, shape (3,), or many, shape (n, 3)."""
        return points_m @ self.rotation.T + self.position_m

    def shifted(self, offset_m: Array) -> Pose:
        return Pose(self.position_m + offset_m, self.rotation)


IDENTITY = Pose(np.zeros(3), np.eye(3))
