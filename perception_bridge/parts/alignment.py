"""Lays a surface on a depth image, from a pose that is nearly right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from scipy.spatial import KDTree

from perception_bridge.objects.poses import PoseEstimate, moved
from perception_bridge.parts.evidence import Evidence, weigh
from perception_bridge.parts.fitting import (
    ANY_MOTION,
    ON_A_PLANE,
    Matches,
    best_motion,
    covariance_of,
    fit_pose,
)
from perception_bridge.parts.render import LENS_M, Rendering
from perception_bridge.parts.view import View
from twinloop_types.geometry import Array, Mask, Pose, units
from twinloop_types.shapes import Surface

STANDING_M = 0.0025
"""Something whose lowest point is this near to the table stands on it."""
_MOST_MATCHES, _MOST_NEAREST, _LEAST_MATCHES = 1500, 400, 15
_SLACKS_M = (0.002, 0.001, 0.0, 0.0)
_LEAST_SIGMA_M = 0.0002
_FOOT_SIGMA_M = 0.0005
_OUTLINE_SIGMA_PX = 0.5
_IN_FRONT_M = 0.015
"""What is this much nearer than an edge hides it."""
_ACROSS_PX, _BEYOND_PX = np.arange(-1, 3), np.arange(3, 5)
"""Outwards from a pixel of the outline: where the edge is looked for, and what is behind it."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Measurement:
    pose: Pose
    size_m: Array
    sigma_m: float
    """Of its x or its y, whichever is worse."""
    size_sigmas_m: Array


def relocate(
    view: View, surface: Surface, told: Pose, within_m: float
) -> tuple[PoseEstimate, Evidence] | None:
    """Something that is within `within_m` of where it is told, and may have parts in it.

    If it stands on the table it is kept there, or it would rise to meet those parts.
    """
    if (view.cell_from_camera.inverse() @ told).apply(surface.vertices_m)[:, 2].min() < LENS_M:
        return None  # It would be rendered in part, with an outline that it does not have.
    low_m, free = float(view.heights_m(told.apply(surface.vertices_m)).min()), ANY_MOTION
    if abs(low_m) < STANDING_M:
        told, free = told.shifted(-low_m * view.up), ON_A_PLANE
    fits = []
    for far in (False, True):
        start = approach(view, surface, told, within_m, free) if far else told
        fit = start and refine(view, surface, start, free=free)
        if fit and (rendering := view.render(surface, fit.pose)):
            fits.append((fit, evidence := weigh(view, rendering)))
            if not evidence.objection(fixed=False):
                break
    return max(fits, key=lambda each: each[1].gain, default=None)


def approach(
    view: View, surface: Surface, start: Pose, within_m: float, free: Sequence[int] = ANY_MOTION
) -> Pose | None:
    """To within a pixel or so, by closest points. `start` may be off by `within_m`."""
    rendering = view.render(surface, start)
    if rendering is None:
        return None
    on = np.isfinite(rendering.depth_m)
    ours_m = start.inverse().apply(view.points_m(rendering.window, on, rendering.depth_m))
    normals = rendering.normals[rendering.faces[on]]
    normals = normals @ (start.rotation.T @ view.cell_from_camera.rotation).T
    pixel_m = float(rendering.depth_m.min()) / view.intrinsics.fx_px
    grow_px = int(within_m / pixel_m)
    window = tuple(slice(max(s.start - grow_px, 0), s.stop + grow_px) for s in rendering.window)
    depth_m = view.depth_m[window]
    raised = view.background_m[window] - depth_m > 2 * view.tolerance_m(depth_m)
    seen_m = spread(view.points_m((window[0], window[1]), raised, depth_m), 8 * _MOST_NEAREST)
    tree = KDTree(ours_m, balanced_tree=False)
    reach_m = within_m + pixel_m
    near = tree.query(start.inverse().apply(seen_m), distance_upper_bound=reach_m)[0] < reach_m
    seen_m = spread(seen_m[near], _MOST_NEAREST)
    if len(seen_m) < _LEAST_MATCHES:
        return None

    def match(pose: Pose, slack_m: float) -> Matches:
        at = tree.query(pose.inverse().apply(seen_m))[1]
        points_m = pose.apply(ours_m[at])
        matches = closest_matches(points_m, normals[at] @ pose.rotation.T, seen_m, 1.5 * pixel_m)
        return replace(matches, sigmas_m=np.full(len(at), slack_m))

    slacks_m = np.geomspace(max(within_m / 3, pixel_m), pixel_m / 2, 7).tolist()
    fit = fit_pose(start, match, slacks_m, free)
    return fit.pose if fit else None


def closest_matches(ours_m: Array, normals: Array, seen_m: Array, spacing_m: float) -> Matches:
    """Along the normal, but straight towards a point that lies past the surface's edge.

    `spacing_m` is how far aside the closest sample may be from a point that lies on the surface.
    """
    gaps_m = seen_m - ours_m
    along_m = np.einsum("...i,...i", gaps_m, normals)
    apart_m = np.sqrt(np.einsum("...i,...i", gaps_m, gaps_m)) + 1e-9
    past = apart_m**2 - along_m**2 > spacing_m**2
    normals = np.where(past[..., None], gaps_m / apart_m[..., None], normals)
    errors_m = np.where(past, apart_m - spacing_m / 2, along_m)
    return Matches(seen_m, normals, errors_m, np.ones_like(errors_m))


def refine(
    view: View,
    surface: Surface,
    start: Pose,
    feet_m: Array | None = None,
    free: Sequence[int] = ANY_MOTION,
    limits: Callable[[Pose], Matches] | None = None,
) -> PoseEstimate | None:
    """By the depth of its faces and the place of its outline. `feet_m` should touch the table."""
    return fit_pose(start, partial(_match, view, surface, feet_m), _SLACKS_M, free, limits)


def measure(
    view: View, unit: Surface, size_m: Array, pose: Pose, lengths: Array, standing: bool
) -> Measurement | None:
    """Fits its size too. `unit` is the shape with sides of 1, about its middle.

    Each column of `lengths` marks sides that grow together. What is `standing` stays on the table.
    """
    free = ON_A_PLANE if standing else ANY_MOTION
    for slack_m in _SLACKS_M:
        if (matches := _match(view, stretched(unit, size_m), None, pose, slack_m)) is None:
            return None
        shares = pose.inverse().apply(matches.points_m) / size_m + standing * pose.rotation[2] / 2
        growth = shares * (matches.normals @ pose.rotation) @ lengths
        motion, information = best_motion(matches, pose.position_m, free, growth=growth)
        grown_m = lengths @ motion[6:]
        motion[2] += standing * np.abs(pose.rotation[2]) @ grown_m / 2
        pose, size_m = moved(pose, motion), size_m + grown_m
    sigmas = np.sqrt(np.diag(covariance_of(information, free)))
    return Measurement(pose, size_m, float(sigmas[:2].max()), lengths @ sigmas[len(free) :])


def stretched(surface: Surface, scales: Array) -> Surface:
    return Surface(surface.vertices_m * scales, surface.faces)


def matches_with(view: View, rendering: Rendering, slack_m: float) -> Matches | None:
    """Of its faces and its outline. None if too little of it is seen."""
    visible = rendering.depth_m < view.background_m[rendering.window]
    matches = _faces(view, rendering, visible, slack_m)
    if len(matches.errors_m) < _LEAST_MATCHES:
        return None
    return matches + _outline(view, rendering, visible, slack_m)


def _match(
    view: View, surface: Surface, feet_m: Array | None, pose: Pose, slack_m: float
) -> Matches | None:
    rendering = view.render(surface, pose)
    matches = matches_with(view, rendering, slack_m) if rendering else None
    if matches is None or feet_m is None:
        return matches
    feet_m, count = pose.apply(feet_m), len(feet_m)
    sigmas_m = np.full(count, _FOOT_SIGMA_M)
    return matches + Matches(
        feet_m, np.tile(view.up, (count, 1)), -view.heights_m(feet_m), sigmas_m
    )


def _faces(view: View, rendering: Rendering, visible: Mask, slack_m: float) -> Matches:
    window = rendering.window
    rows, columns = np.nonzero(visible & np.isfinite(view.depth_m[window]))
    at = spread(rows, _MOST_MATCHES), spread(columns, _MOST_MATCHES)
    depth_m, rays = rendering.depth_m[at], view.intrinsics.every_ray[window][at]
    normals = rendering.normals[rendering.faces[at]]
    facing = np.einsum("ij,ij->i", normals, rays)
    errors_m = (view.depth_m[window][at] - depth_m) * facing
    sigmas_m = np.hypot(view.sigma_m(depth_m) * view.correlation * facing, _LEAST_SIGMA_M + slack_m)
    on, camera = np.abs(errors_m) < 4 * sigmas_m, view.cell_from_camera
    points_m = camera.apply(rays[on] * depth_m[on, None])
    return Matches(points_m, normals[on] @ camera.rotation.T, errors_m[on], sigmas_m[on])


def _outline(view: View, rendering: Rendering, visible: Mask, slack_m: float) -> Matches:
    """Where the camera sees past the outline, how many pixels too far out or in the step is."""
    window, covered = rendering.window, np.isfinite(rendering.depth_m).view(np.uint8)
    blurred = cv2.GaussianBlur(covered.astype(np.float32), (5, 5), 1.2)
    rows, columns = np.nonzero(visible & (cv2.erode(covered, _CROSS) == 0))
    down, across = np.gradient(blurred)
    outwards = -units(np.column_stack([across[rows, columns], down[rows, columns]]))
    rays = view.intrinsics.every_ray[window]
    edge_m = rendering.depth_m[rows, columns]

    def lifts_m(steps_px: np.ndarray) -> list[Array]:
        """Above the table, along the ray: as seen, as rendered, and of the background."""
        at = tuple(
            np.rint(first[:, None] + way[:, None] * steps_px).astype(int).clip(0, size - 1)
            for first, way, size in zip(
                (rows, columns), outwards.T[::-1], covered.shape, strict=True
            )
        )
        table = rays[at] @ view.table
        depths_m = view.depth_m[window][at], rendering.depth_m[at], view.background_m[window][at]
        scale = edge_m[:, None] ** 2
        return [np.where(np.isinf(each), np.nan, (1 / each - table) * scale) for each in depths_m]

    seen_m, ours_m, known_m = lifts_m(_ACROSS_PX)
    beyond_m, ours_beyond_m, known_beyond_m = lifts_m(_BEYOND_PX)
    beyond_m = np.where(np.isnan(beyond_m), beyond_m[:, ::-1], beyond_m).mean(axis=1)
    least_m = 2 * view.sigma_m(edge_m) + view.tolerance_m(edge_m)
    is_known = np.abs(beyond_m - known_beyond_m.mean(axis=1)) < least_m
    behind_m = np.where(is_known[:, None], known_m, np.fmax(known_m, beyond_m[:, None]))
    step_m = ours_m[:, 1] - behind_m[:, 1:3].max(axis=1)
    noise_px = 2 * view.sigma_m(edge_m) / step_m.clip(1e-6)
    clear = (
        (step_m > view.tolerance_m(edge_m))
        & np.isfinite(beyond_m)
        & np.isnan(ours_beyond_m).all(axis=1)
    )
    clear &= np.isnan(seen_m).sum(axis=1) <= 2
    clear &= ~(seen_m > ours_m[:, 1:2] + _IN_FRONT_M).any(axis=1)
    expected_m = np.fmax(ours_m, behind_m)
    shifts_px = np.nansum(((seen_m - expected_m)[clear] / step_m[clear, None]).clip(-1, 1), axis=1)
    edge_m, outwards, rays = edge_m[clear], outwards[clear], rays[rows[clear], columns[clear]]
    pixel_m, camera = edge_m / view.intrinsics.fx_px, view.cell_from_camera
    normals = units(np.column_stack([outwards, -np.einsum("ij,ij->i", outwards, rays[:, :2])]))
    return Matches(
        camera.apply(rays * edge_m[:, None]),
        normals @ camera.rotation.T,
        shifts_px * pixel_m,
        np.hypot(np.hypot(_OUTLINE_SIGMA_PX, noise_px[clear]) * pixel_m, slack_m),
    )


def spread(values: np.ndarray, most: int) -> np.ndarray:
    """Spread evenly."""
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).astype(int)]
