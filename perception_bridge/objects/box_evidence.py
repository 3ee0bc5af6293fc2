"""What a depth image says about a box at a given pose: on its faces, and along its outline.

Each measurement is a row over nine unknowns, a small motion and the growth of each side, divided
by its standard deviation.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from perception_bridge.objects.depth import DepthView
from twinloop_types.geometry import Array, Pose

CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_GRAZING = 0.17
"""The cosine below which a face is too oblique to have a depth."""
_RIM_PX = 1.0
"""Flying pixels lie this near to the outline."""
_MIN_FACE_PIXELS = 8
_REACH_PX = 5.0
_OFFSETS_PX = np.arange(-_REACH_PX, _REACH_PX + 0.1, 0.5)
_OVERRUN_PX = 2.5
_MIN_EDGE_SAMPLES = 4
_EDGE_PX = 0.5
_EDGE_REPEATS = 3.0
"""An edge is worth at most this many samples, since they share the errors of the pixel grid."""


@dataclass(frozen=True, eq=False)
class Rows:
    jacobian: Array
    errors: Array

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            np.vstack([self.jacobian, other.jacobian]), np.append(self.errors, other.errors)
        )


NO_ROWS = Rows(np.empty((0, 9)), np.empty(0))


@dataclass(frozen=True, eq=False)
class Evidence:
    rows: Rows
    seen: float
    """The share of the box's image where the depth is on the box."""
    seen_through: float
    """The share where it is behind the box."""
    residual_m: float
    overrun: bool
    """A face goes on past where the box should end."""


def rows_at(pose: Pose, size_m: Array, points_m: Array, normals: Array, errors_m: Array) -> Rows:
    """For points of the box that should each move by its error along its normal."""
    arms_m = points_m - pose.position_m
    ends = arms_m @ pose.rotation / size_m
    growth = np.where(np.abs(ends) > 0.499, ends, 0) * (normals @ pose.rotation)
    return Rows(np.hstack([normals, np.cross(arms_m, normals), growth]), errors_m)


def gather(view: DepthView, size_m: Array, pose: Pose, slack_m: float) -> Evidence | None:
    """`slack_m` is how far off the pose may still be. None if the box is out of sight."""
    corners_m = pose.apply(CORNERS * size_m)
    if corners_m[:, 2].min() < 0.02:
        return None
    corners_px = np.nan_to_num(view.pixels(corners_m)).clip(0, 1e5)
    (left, top), (right, bottom) = corners_px.min(axis=0), corners_px.max(axis=0) + 1
    crop = np.s_[int(top) : int(bottom), int(left) : int(right)]
    rays, depths_m = view.rays[crop].reshape(-1, 3), view.depths_m[crop].ravel()

    eye_m = -pose.position_m @ pose.rotation
    normals = pose.rotation.T * np.where(eye_m < 0, -1, 1)[:, None]
    clearances_m = np.abs(eye_m) - size_m / 2
    shown = clearances_m > _GRAZING * np.linalg.norm(eye_m)
    edges = _outline(pose, size_m, normals, shown)
    if not edges:
        return None
    inside = (rays @ np.array([edge.outward for edge in edges]).T).max(axis=1)
    inside = inside < -_RIM_PX * view.pitch
    rays, depths_m = rays[inside], depths_m[inside]
    if len(rays) < 3 * _MIN_FACE_PIXELS:
        return None
    slopes = np.minimum(rays @ normals.T, -1e-6)
    entries_m = np.where(shown, -clearances_m / slopes, 0)
    faces, expected_m = entries_m.argmax(axis=1), entries_m.max(axis=1)
    slopes = slopes[np.arange(len(rays)), faces]
    errors_m, sigmas_m = depths_m - expected_m, view.support.sigma_m(expected_m)
    bands_m = 4 * sigmas_m - slack_m / slopes
    on = np.abs(errors_m) < bands_m
    on &= (np.bincount(faces[on], minlength=3) >= _MIN_FACE_PIXELS)[faces]
    if not on.any():
        return None
    weights = (1 - (errors_m[on] / bands_m[on]) ** 4) / sigmas_m[on]
    rows = rows_at(
        pose,
        size_m,
        rays[on] * expected_m[on, None],
        normals[faces[on]] * (weights / slopes[on])[:, None],
        errors_m[on] * weights,
    )
    overrun = False
    for edge in edges:
        more, overruns = _follow(view, size_m, pose, edge, slack_m)
        rows, overrun = rows + more, overrun or overruns
    seen_through = (errors_m > 1.5 * bands_m).sum() / np.isfinite(errors_m).sum()
    residual_m = np.sqrt(np.mean(errors_m[on] ** 2))
    return Evidence(rows, float(on.mean()), float(seen_through), float(residual_m), overrun)


@dataclass(frozen=True, eq=False)
class _Edge:
    middle_m: Array
    span_m: Array
    normal: Array
    """Of the face that it bounds."""
    outward: Array
    """The normal of the plane through the lens and the edge."""


def _outline(pose: Pose, size_m: Array, normals: Array, shown: np.ndarray) -> list[_Edge]:
    edges = []
    for face, side, sign in product(np.flatnonzero(shown), range(3), (-1, 1)):
        if side != face and not (sign > 0 and shown[side]):
            along = 3 - face - side
            out_m = sign * normals[side] * size_m[side] / 2
            middle_m = pose.position_m + normals[face] * size_m[face] / 2 + out_m
            (x, y, z), (u, v, w) = middle_m, normals[along]
            outward = np.array([y * w - z * v, z * u - x * w, x * v - y * u])
            outward *= np.copysign(1 / np.hypot(*outward[:2]), outward @ out_m)
            edges.append(_Edge(middle_m, normals[along] * size_m[along], normals[face], outward))
    return edges


def _follow(
    view: DepthView, size_m: Array, pose: Pose, edge: _Edge, slack_m: float
) -> tuple[Rows, bool]:
    """Walks out across the edge, at every pixel along it, to where the face gives way."""
    pixel_m = edge.middle_m[2] * view.pitch
    count = int(np.clip(np.linalg.norm(edge.span_m) / pixel_m, 6, 40))
    points_m = edge.middle_m + np.linspace(-0.42, 0.42, count)[:, None] * edge.span_m
    # Where a box meets the table there is no step in depth to find.
    points_m = points_m[view.support.heights_m(points_m) > 2 * pixel_m + slack_m]
    if len(points_m) < _MIN_EDGE_SAMPLES:
        return NO_ROWS, False
    steps = np.outer(_OFFSETS_PX * view.pitch, edge.outward * [1, 1, 0])
    depths_m, rays = view.look_up((points_m / points_m[:, 2:])[:, None] + steps)
    offsets_px = rays @ edge.outward / view.pitch
    errors_m = depths_m - (edge.middle_m @ edge.normal) / np.minimum(rays @ edge.normal, -1e-6)
    band_m = 3 * view.support.sigma_m(edge.middle_m[2]) + slack_m
    on, index = np.abs(errors_m) < band_m, np.arange(len(_OFFSETS_PX))
    # The face's plane meets the table further out, and that is not the face.
    on &= ((errors_m > 1.5 * band_m) & (on.cumsum(axis=1) > 0)).cumsum(axis=1) == 0
    last = np.where(on, index, -1).max(axis=1)
    beyond = index > last[:, None]
    # A flying pixel lies between the face and what is behind it, and belongs to neither.
    drops_m = np.where(beyond & (errors_m > band_m), depths_m - points_m[:, 2:], -np.inf)
    behind = np.isfinite(drops_m) & (drops_m >= 0.7 * drops_m.max(axis=1, keepdims=True))
    hidden = (beyond & (errors_m < -band_m)).any(axis=1)
    each = np.arange(len(points_m))
    last_px, first_px = offsets_px[each, last], offsets_px[each, behind.argmax(axis=1)]
    solid = 2 * on.sum(axis=1) > last + 1
    found = solid & behind.any(axis=1) & ~hidden
    ends_px = last_px + np.clip((first_px - last_px) / 2, 0, _RIM_PX)
    overruns = (solid & (last_px > _OVERRUN_PX)).sum()
    if found.any():
        found &= np.abs(ends_px - np.median(ends_px[found])) < 1.5 + slack_m / pixel_m
        found &= np.abs(ends_px) < _OVERRUN_PX + slack_m / pixel_m
    overrun = overruns >= _MIN_EDGE_SAMPLES and overruns > found.sum()
    if found.sum() < max(_MIN_EDGE_SAMPLES, count / 5):
        return NO_ROWS, overrun
    weight = np.sqrt(_EDGE_REPEATS / found.sum()) / _EDGE_PX
    normals = edge.outward * weight / (view.pitch * points_m[found, 2:])
    return rows_at(pose, size_m, points_m[found], normals, ends_px[found] * weight), overrun
