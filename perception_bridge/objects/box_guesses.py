"""Where a box might be: flat patches above the support, each taken for part of a face."""

from collections.abc import Iterator
from itertools import permutations, product

import cv2
import numpy as np

from perception_bridge.objects.depth import DepthView, fit_plane
from twinloop_types.geometry import Array, Mask, Pose, unit

MAX_PATCHES = 300
_SEED_PX = 5
_MIN_PATCH_PIXELS = 25
_MIN_FACE_SHARE = 0.2
_GUESSES_A_FACE = 2
_MIN_SCORE = 0.25
_SEEN_THROUGH_COST = 3.0
_ALIGNMENTS = np.array(list(product((0.0, -1.0, 1.0), repeat=2)))
"""A patch is the middle of a face, or reaches one of its sides or corners."""
_GRID = np.array(list(product((-0.75, -0.25, 0.25, 0.75), repeat=2)))
_PROBES = np.stack([np.insert(_GRID, axis, 1.0, axis=1) for axis in range(3)])
"""On the three faces at the positive ends of a box from -1 to 1."""


def guess_boxes(view: DepthView, size_m: Array, region: Mask) -> list[Pose]:
    """Rough poses of a box with a face in `region`, the likeliest first."""
    scored: list[tuple[float, Pose]] = []
    for plane, points_m in _patches(view, size_m, region):
        for positions_m, rotations in _placements(plane, points_m, size_m):
            scores = _scores(view, size_m, positions_m, rotations)
            best = np.argsort(-scores, kind="stable")[:_GUESSES_A_FACE]
            scored += [(scores[i], Pose(positions_m[i], rotations[i])) for i in best]
    return [pose for score, pose in sorted(scored, key=lambda pair: -pair[0]) if score > _MIN_SCORE]


def _patches(view: DepthView, size_m: Array, region: Mask) -> Iterator[tuple[Array, Array]]:
    """Each one's plane and points. They grow from the flattest places first."""
    left, top, width, height = cv2.boundingRect(region.astype(np.uint8))
    if min(width, height) < _SEED_PX:
        return
    crop = np.s_[top : top + height, left : left + width]
    depths_m, rays, free = view.depths_m[crop], view.rays[crop], region[crop].copy()
    bands_m = 2.5 * view.support.sigma_m(depths_m)
    seeds = _seeds(depths_m, free, bands_m)
    least_m2 = _MIN_FACE_SHARE * np.prod(np.sort(size_m)[:2])
    for _ in range(MAX_PATCHES):
        if not len(seeds):
            return
        row, column = seeds[0]
        pixel_m = depths_m[row, column] * view.pitch
        most_px = int(1.5 * np.linalg.norm(size_m) / pixel_m) + _SEED_PX
        radius_px, plane = _SEED_PX // 2, None
        while True:
            first = max(row - radius_px, 0), max(column - radius_px, 0)
            near = np.s_[first[0] : row + radius_px + 1, first[1] : column + radius_px + 1]
            on = region[crop][near]
            if plane is not None:
                errors_m = np.abs(rays[near] @ plane * depths_m[near] - 1) * depths_m[near]
                on = _joined(on & (errors_m < bands_m[near]), row - first[0], column - first[1])
            if on.sum() < _SEED_PX:
                break
            plane = fit_plane(rays[near][on], depths_m[near][on])
            if radius_px >= most_px or not (on[[0, -1]].any() or on[:, [0, -1]].any()):
                break
            radius_px = min(2 * radius_px, most_px)
        is_new = 2 * (free[near] & on).sum() > on.sum()
        free[near] &= ~on
        seeds = seeds[free[seeds[:, 0], seeds[:, 1]] & (np.abs(seeds - seeds[0]).max(axis=1) > 2)]
        if is_new and plane is not None and on.sum() >= _MIN_PATCH_PIXELS:
            ranges_m = 1 / (rays[near][on] @ plane)
            if (ranges_m**3).sum() * np.linalg.norm(plane) * view.pitch**2 > least_m2:
                yield plane, rays[near][on] * ranges_m[:, None]


def _seeds(depths_m: Array, region: Mask, bands_m: Array) -> np.ndarray:
    """The rows and columns of pixels amid a flat neighbourhood, from the middle outwards."""
    window = (_SEED_PX, _SEED_PX)
    known = np.where(region, depths_m, 0).astype(np.float32)
    known = np.where(region, known, cv2.medianBlur(known, 3))  # Fills lone holes.
    bent = np.abs(known - cv2.blur(known, window)) > bands_m
    flat = region & (cv2.blur((bent | (known == 0)).astype(np.float32), (3, 3)) < 0.15)
    inwards_px = cv2.distanceTransform(flat.astype(np.uint8), cv2.DIST_L1, 3)[::2, ::2]
    seeds = np.argwhere(inwards_px > 1)
    return 2 * seeds[np.argsort(-inwards_px[inwards_px > 1], kind="stable")]


def _joined(mask: Mask, row: int, column: int) -> Mask:
    """The part of `mask` around a pixel, without the thin lines where a plane cuts other things."""
    solid = cv2.medianBlur(mask.astype(np.uint8), 3)
    labels = cv2.connectedComponents(solid, connectivity=4)[1]
    return mask & (labels == labels[row, column]) & (solid > 0)


def _placements(plane: Array, points_m: Array, size_m: Array) -> list[tuple[Array, Array]]:
    """For each face of the box and each way round: positions and rotations over the patch."""
    normal, origin_m = -unit(plane), points_m.mean(axis=0)
    across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    basis = np.stack([across, np.cross(normal, across)])
    hull_m = cv2.convexHull(((points_m - origin_m) @ basis.T).astype(np.float32))
    orders = {tuple(size_m[list(order)]): list(order) for order in permutations(range(3))}
    ways: dict[tuple[float, ...], tuple[list[Array], list[Array]]] = {}
    for angle_rad in _side_angles(hull_m):
        cos, sin = np.cos(angle_rad), np.sin(angle_rad)
        turn = np.array([[cos, sin], [-sin, cos]])
        flat_m = hull_m[:, 0] @ turn.T
        spans_m, middle_m = np.ptp(flat_m, axis=0), (flat_m.min(axis=0) + flat_m.max(axis=0)) / 2
        for order in orders.values():
            sides_m = size_m[order]
            if (spans_m > 1.5 * sides_m[:2]).all():  # Two boxes side by side overrun one way only.
                continue
            centres_m = middle_m + _ALIGNMENTS * (spans_m - sides_m[:2]) / 2
            rotation = np.empty((3, 3))
            rotation[:, order] = np.vstack([turn @ basis, normal]).T
            positions_m, rotations = ways.setdefault(tuple(sides_m), ([], []))
            positions_m += list(origin_m + centres_m @ turn @ basis - normal * sides_m[2] / 2)
            rotations += [rotation * np.sign(np.linalg.det(rotation))] * len(centres_m)
    return [(np.array(places_m), np.array(turns)) for places_m, turns in ways.values()]


def _side_angles(hull_m: np.ndarray) -> list[float]:
    """Of the tightest rectangle, and of the longest sides, since some may be another's shadow."""
    outline_m = cv2.approxPolyDP(hull_m, 0.02 * cv2.arcLength(hull_m, True), True)[:, 0]
    sides_m = outline_m - np.roll(outline_m, 1, axis=0)
    angles_rad = [float(np.radians(cv2.minAreaRect(hull_m)[2]))]
    for x, y in sides_m[np.argsort(-np.linalg.norm(sides_m, axis=1))[:3]]:
        angle_rad = float(np.arctan2(y, x))
        if all(np.cos(4 * (angle_rad - other)) < np.cos(0.5) for other in angles_rad):
            angles_rad.append(angle_rad)
    return angles_rad


def _scores(view: DepthView, size_m: Array, positions_m: Array, rotations: Array) -> Array:
    """The share of each box's image that the depth bears out, less what it sees through."""
    facing_m = -np.einsum("nij,ni->nj", rotations, positions_m)
    local_m = _PROBES * (np.sign(facing_m) * size_m / 2)[:, None, None]
    probes_m = local_m @ rotations.transpose(0, 2, 1)[:, None] + positions_m[:, None, None]
    errors_m = view.look_up(probes_m)[0] - probes_m[..., 2]
    bands_m = 4 * view.support.sigma_m(probes_m[..., 2]) + 2 * view.pitch * probes_m[..., 2]
    votes = np.where(errors_m > bands_m, -_SEEN_THROUGH_COST, 0) + np.where(
        np.abs(errors_m) < bands_m, 1 - 0.5 * (errors_m / bands_m) ** 2, 0
    )
    areas = np.maximum(np.abs(facing_m) - size_m / 2, 1e-9) / size_m
    scores = (votes.mean(axis=2) * areas).sum(axis=1) / areas.sum(axis=1)
    reach_m = np.abs(view.support.up @ rotations) @ size_m / 2
    sunk_m = reach_m - view.support.heights_m(positions_m)
    return np.where(sunk_m > 0.15 * size_m.max() + bands_m[:, 0, 0], -1.0, scores)
