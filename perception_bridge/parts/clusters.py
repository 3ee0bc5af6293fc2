"""The things in a depth image that its background does not account for."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hardware_profiles.schema import Cell
from perception_bridge.objects.depth import fit_plane
from perception_bridge.parts.view import View, smoothed
from twinloop_types.geometry import Array, Mask, unit

MAX_CLUSTERS = 48
LEAST_PIXELS = 30
_OVERHANG_M = 0.1
"""How far a part may reach out of the work area."""
_STEP_PX = 4.0
"""Neighbouring pixels that differ in depth by more than this many widths are not joined."""
_MOST_PAIRS = 6
_MOST_SEEDS, _GROWINGS = 200, 4
_WHOLE = np.s_[:, :]


def behind(view: View, hides: Callable[[Array], Mask]) -> View:
    """The view with whatever `hides` says yes to, such as the arm, as part of its background."""
    raised = view.background_m - view.depth_m > 2 * view.tolerance_m(view.depth_m)
    raised[raised] = hides(view.points_m(_WHOLE, raised, view.depth_m))
    # Its edge has flying pixels and holes, which say nothing of what is behind.
    rim = cv2.dilate(raised.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    depth_m = np.where(rim, np.nan, view.depth_m)
    nearest_m = cv2.erode(np.where(raised, view.depth_m, np.inf), np.ones((3, 3), np.uint8))
    return replace(view, depth_m=depth_m, background_m=np.minimum(view.background_m, nearest_m))


def clusters(view: View, cell: Cell | None) -> list[Array]:
    """The points of each, in the cell's frame. The largest come first."""
    depth_m = view.depth_m
    lifts_m, tolerance_m = view.background_m - depth_m, view.tolerance_m(depth_m)
    raised = (smoothed(lifts_m) > tolerance_m) & (lifts_m > tolerance_m / 2)
    return connected(view, raised, cell)


def connected(view: View, raised: Mask, cell: Cell | None) -> list[Array]:
    """The clusters that these pixels make in and around the work area."""
    depth_m, raised = view.depth_m, raised.copy()
    points_m = view.points_m(_WHOLE, raised, depth_m)
    if cell:
        nearest_m = points_m[:, :2].clip(*np.transpose([cell.work_x_m, cell.work_y_m]))
        inside = (np.abs(points_m[:, :2] - nearest_m) < _OVERHANG_M).all(axis=1)
        raised[raised], points_m = inside, points_m[inside]
    if not len(points_m):
        return []
    labels = _labels(raised, depth_m[raised], view)
    sizes = np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[:MAX_CLUSTERS]
    return [points_m[labels == label] for label in largest if sizes[label] >= LEAST_PIXELS]


def pairs(clusters_m: list[Array], across_m: float) -> list[Array]:
    """Unions of two that would fit in one shape, the tightest first.

    A shape that hides some of itself, as a flange does its base, is seen in pieces.
    """
    lows_m, highs_m = (
        np.reshape([end(each[:, :2], axis=0) for each in clusters_m], (-1, 2))
        for end in (np.min, np.max)
    )
    one, other = np.triu_indices(len(clusters_m), 1)
    spans_m = (
        np.maximum(highs_m[one], highs_m[other]) - np.minimum(lows_m[one], lows_m[other])
    ).max(axis=1)
    tightest = np.argsort(spans_m, kind="stable")[: min((spans_m < across_m).sum(), _MOST_PAIRS)]
    return [np.vstack([clusters_m[one[at]], clusters_m[other[at]]]) for at in tightest]


def faces(view: View, cluster_m: Array, least_m2: float) -> list[tuple[Array, Array]]:
    """Its flat patches, each as its normal and its points. The largest come first."""
    optical_m = view.cell_from_camera.inverse().apply(cluster_m)
    depths_m, rays = optical_m[:, 2], optical_m / optical_m[:, 2:]
    pixels = np.rint(view.intrinsics.pixels(optical_m)).astype(int)
    at = tuple((pixels - pixels.min(axis=0)).T)
    image = np.zeros(np.ptp(pixels, axis=0) + 1, np.uint8)
    tree, free, found = KDTree(cluster_m), np.ones(len(rays), bool), []
    for seed in range(0, len(rays), max(LEAST_PIXELS, len(rays) // _MOST_SEEDS)):
        if not free[seed]:
            continue
        on = tree.query(cluster_m[seed], LEAST_PIXELS)[1]
        for _ in range(_GROWINGS):
            plane = fit_plane(rays[on], depths_m[on])
            image[at] = np.abs(optical_m @ plane - 1) * depths_m < 2.5 * view.sigma_m(depths_m)
            # The median removes the thin lines where the plane cuts other things.
            labels = cv2.connectedComponents(cv2.medianBlur(image, 3), connectivity=4)[1][at]
            on = np.flatnonzero((labels == labels[seed]) & (labels > 0) & (image[at] > 0))
            if len(on) < LEAST_PIXELS:
                break
        else:
            area_m2 = (depths_m[on] ** 3).sum() * np.linalg.norm(plane) / view.intrinsics.fx_px**2
            if free[on].mean() > 0.5 and area_m2 > least_m2:
                found.append((-view.cell_from_camera.rotation @ unit(plane), cluster_m[on]))
            free[on] = False
    return sorted(found, key=lambda face: -len(face[1]))


def _labels(raised: Mask, depths_m: Array, view: View) -> np.ndarray:
    count, (rows, columns) = len(depths_m), np.nonzero(raised)
    index = np.full(np.add(raised.shape, 2), -1, np.int32)
    index[rows, columns] = np.arange(count)
    others = np.array([index[rows + r, columns + c] for r, c in ((0, 1), (1, -1), (1, 0), (1, 1))])
    step_m = _STEP_PX * depths_m / view.intrinsics.fx_px + 2 * view.sigma_m(depths_m)
    joined = (others >= 0) & (np.abs(depths_m[others] - depths_m) < step_m)
    pairs = np.nonzero(joined)[1], others[joined]
    links = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(count, count))
    return connected_components(links, directed=False)[1]
