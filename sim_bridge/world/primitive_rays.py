"""Rays against primitives in closed form: many times faster than MuJoCo, for many rays at once.

Each function takes a geom's size, and in the geom's frame the rays' origin, which lies outside it,
and their directions, shape (3, n). It gives the multiple of each direction at which the geom is
met, which is NaN or not positive for a miss, and the outward normals there, shape (3, n).
The rays are in single precision.
"""

from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from twinloop_types.geometry import Array

_FACES = np.vstack([np.eye(3), -np.eye(3)])


def box(size_m: Sequence[float], origin_m: Array, rays: Array) -> tuple[Array, Array]:
    """A ray is inside from the last front face that it crosses to the first back face."""
    offsets_m = np.tile(size_m, 2) - _FACES @ origin_m
    offsets_m[offsets_m == 0] = 1e-12
    planes, front = (_FACES / offsets_m[:, None]).astype(np.float32), offsets_m < 0
    nearness = planes[front] @ rays
    entry = nearness.min(axis=0, initial=np.inf)
    normals = _FACES[front].T.astype(np.float32) @ (nearness == entry).astype(np.float32)
    return (entry >= (planes[~front] @ rays).max(axis=0)) / entry, normals


def capsule(size_m: Sequence[float], origin_m: Array, rays: Array) -> tuple[Array, Array]:
    """Every point of it lies on the ball about the nearest point of its axis."""
    radius_m, half_m = size_m[:2]
    start, starts_m = _nearest(origin_m, rays)
    tube = _entry(starts_m[:2], rays[:2], radius_m)
    on_axis_m = starts_m[2] + tube * rays[2]
    starts_m[2] -= on_axis_m.clip(-half_m, half_m)
    along = np.where(np.abs(on_axis_m) < half_m, tube, _entry(starts_m, rays, radius_m))
    return start + along, (starts_m + along * rays) * (1 / radius_m)


def sphere(size_m: Sequence[float], origin_m: Array, rays: Array) -> tuple[Array, Array]:
    return capsule((size_m[0], 0.0), origin_m, rays)


def cylinder(size_m: Sequence[float], origin_m: Array, rays: Array) -> tuple[Array, Array]:
    radius_m, half_m = size_m[:2]
    start, starts_m = _nearest(origin_m, rays)
    along = _entry(starts_m[:2], rays[:2], radius_m)
    normals = (starts_m + along * rays) * (1 / radius_m)
    along[np.abs(normals[2]) > half_m / radius_m] = np.nan
    normals[2] = 0
    if abs(origin_m[2]) > half_m:
        up = 1.0 if origin_m[2] > 0 else -1.0
        end = (up * half_m - starts_m[2]) / rays[2]
        on_end = np.square(starts_m[:2] + end * rays[:2]).sum(axis=0) <= radius_m**2
        np.copyto(along, end, where=on_end)
        np.copyto(normals, np.array([[0], [0], [up]], np.float32), where=on_end)
    return start + along, normals


def _nearest(origin_m: Array, rays: Array) -> tuple[float, Array]:
    """A multiple of the rays, and their points there. Near the geom, few digits are lost."""
    middle = rays[:, rays.shape[1] // 2]
    start = float(-(origin_m @ middle) / (middle @ middle))
    return start, origin_m.astype(np.float32)[:, None] + start * rays


def _entry(starts_m: Array, rays: Array, radius_m: float) -> Array:
    """Into a circle or a ball about the origin."""
    a, half_b = (rays * rays).sum(axis=0), (starts_m * rays).sum(axis=0)
    c = (starts_m * starts_m).sum(axis=0) - radius_m**2
    return (-half_b - np.sqrt(half_b * half_b - a * c)) / a


PRIMITIVES: dict[int, Callable[[Sequence[float], Array, Array], tuple[Array, Array]]] = {
    mujoco.mjtGeom.mjGEOM_BOX.value: box,
    mujoco.mjtGeom.mjGEOM_CAPSULE.value: capsule,
    mujoco.mjtGeom.mjGEOM_SPHERE.value: sphere,
    mujoco.mjtGeom.mjGEOM_CYLINDER.value: cylinder,
}
