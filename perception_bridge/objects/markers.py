"""The pose of a fixture from the markers on it, and from their depth where there is some."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product

import cv2
import numpy as np
from scipy.optimize import least_squares

from perception_bridge.objects.depth import trim_to_plane
from perception_bridge.objects.marker_corners import (
    SQUARE,
    Sighting,
    reprojection_px,
    sight_markers,
    square_poses,
)
from perception_bridge.objects.poses import PoseEstimate, motion_between, moved
from twinloop_types.entities import PrintedMarker
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import Intrinsics

MAX_SUBSETS = 64
_CORNER_PX = 0.15
_MAX_RESIDUAL_PX, _MAX_RESIDUAL_SHARE = 0.7, 0.01
_SCALE_TOLERANCE, _SCALE_TOLERANCE_PX = 0.02, 0.7
_MIN_DEPTH_PIXELS = 40
_DEPTH_BIAS, _DEPTH_TILT_RAD = 0.001, np.radians(0.3)
"""What a depth camera gets wrong over a whole marker: a share of the range, and a slope."""
_RIVAL_CHI2 = 12.0
_SAME_CHI2 = 25.0
_UP_RAD = np.radians(12)


@dataclass(frozen=True, eq=False)
class FixtureEstimate(PoseEstimate):
    residual_px: float
    """The root-mean-square distance from each corner to where the pose puts it."""
    used: dict[PrintedMarker, Sighting]
    with_depth: bool


@dataclass(frozen=True, eq=False)
class MarkerResult:
    fixture: FixtureEstimate | None
    sightings: list[Sighting]
    """All that were seen, declared or not."""
    reason: str = ""
    """Why there is no fixture."""


@dataclass(frozen=True, eq=False)
class _Match:
    marker: PrintedMarker
    sighting: Sighting
    poses: list[Pose]
    """Of the marker, by its corners alone."""
    plane: tuple[Array, Array] | None
    """By depth, and the matrix that whitens an error in it."""

    @property
    def scale(self) -> float:
        """Its size by depth, over the declared one."""
        return 1 / float(self.plane[0] @ self.poses[0].position_m) if self.plane else 1.0

    @property
    def has_its_size(self) -> bool:
        return abs(self.scale - 1) < _SCALE_TOLERANCE + _SCALE_TOLERANCE_PX / self.sighting.side_px


def locate_fixture(
    image: np.ndarray,
    depth_mm: np.ndarray | None,
    intrinsics: Intrinsics,
    markers: Sequence[PrintedMarker],
    up: Array | None = None,
) -> MarkerResult:
    """In the optical frame. `up` is about where the fixture's z points, if that is known.

    Raises InputError if the depth contradicts a marker's size.
    """
    names = sorted({marker.dictionary for marker in markers})
    seen = {name: sight_markers(image, intrinsics, name) for name in names}
    sightings = [sighting for name in names for sighting in seen[name]]
    choices = [
        _matches(marker, seen[marker.dictionary], depth_mm, intrinsics) for marker in markers
    ]
    choices = [matches for matches in choices if matches]
    if not choices:
        others = ", ".join(str(sighting.id) for sighting in sightings) or "none"
        reason = f"no declared marker is in sight (ids seen in {', '.join(names)}: {others})"
        return MarkerResult(None, sightings, reason)
    # The most markers that agree, if they are a majority: one may have come loose, or be a copy.
    subsets_left = MAX_SUBSETS
    for count in range(len(choices), len(choices) // 2, -1):
        every = (each for some in combinations(choices, count) for each in product(*some))
        subsets = list(islice(every, subsets_left + 1))
        if (subsets_left := subsets_left - len(subsets)) < 0:
            break
        answers = [fits for subset in subsets if (fits := _fits(subset, intrinsics))]
        if answers:
            fixture, reason = _decided(answers, up)
            return MarkerResult(fixture, sightings, reason)
    ids = ", ".join(str(matches[0].marker.id) for matches in choices)
    reason = f"markers {ids} do not fit as declared; check their poses and the camera's calibration"
    return MarkerResult(None, sightings, reason)


def _matches(
    marker: PrintedMarker,
    sightings: list[Sighting],
    depth_mm: np.ndarray | None,
    intrinsics: Intrinsics,
) -> list[_Match]:
    matches = [
        _Match(
            marker, each, poses, None if depth_mm is None else _plane(each, depth_mm, intrinsics)
        )
        for each in sightings
        if each.id == marker.id and (poses := square_poses(each.rays, marker.size_m))
    ]
    if matches and not any(match.has_its_size for match in matches):
        scale = matches[0].scale
        raise InputError(
            f"marker {marker.id} is declared {marker.size_m:g} m wide, but by depth it is "
            f"{marker.size_m * scale:.3g} m: a scale of {scale:.3g}. Measure the black square "
            "without its margin, and check the depth's unit and the focal length."
        )
    return [match for match in matches if match.has_its_size]


def _plane(
    sighting: Sighting, depth_mm: np.ndarray, intrinsics: Intrinsics
) -> tuple[Array, Array] | None:
    inside = np.zeros(depth_mm.shape, np.uint8)
    cv2.fillConvexPoly(inside, np.rint(intrinsics.pixels(sighting.rays)).astype(np.int32), 1)
    rows, columns = np.divmod(
        np.flatnonzero(inside.view(bool) & (depth_mm > 0)), intrinsics.width_px
    )
    if len(rows) < max(_MIN_DEPTH_PIXELS, sighting.side_px**2 / 4):
        return None
    rays, depths_m = intrinsics.rays(1.0 * columns, 1.0 * rows), depth_mm[rows, columns] * 1e-3
    plane, on, noise = trim_to_plane(rays, depths_m, np.ones(len(rays), bool))
    middle = rays[on].mean(axis=0)
    tilts = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]]]) * np.linalg.norm(plane)
    covariance = noise**2 * np.linalg.inv(rays[on].T @ rays[on])
    covariance += _DEPTH_BIAS**2 * np.outer(plane, plane) + _DEPTH_TILT_RAD**2 * tilts.T @ tilts
    return plane, np.linalg.inv(np.linalg.cholesky(covariance))


def _fits(matches: Sequence[_Match], intrinsics: Intrinsics) -> list[FixtureEstimate]:
    """The best pose, then any that is about as good. Empty if these markers do not agree."""
    placements = [match.marker.pose for match in matches]
    corners_m = np.array(
        [match.marker.pose.apply(SQUARE * match.marker.size_m) for match in matches]
    )
    rays = np.array([match.sighting.rays for match in matches])
    allowed_px = [
        _MAX_RESIDUAL_PX + _MAX_RESIDUAL_SHARE * each.sighting.side_px for each in matches
    ]

    def errors(motion: Array, start: Pose) -> Array:
        pose = moved(start, motion)
        parts = [reprojection_px(pose.apply(corners_m), rays, intrinsics).ravel() / _CORNER_PX]
        for match, placement in zip(matches, placements, strict=True):
            if match.plane:
                normal = pose.rotation @ placement.rotation[:, 2]
                plane = normal / (normal @ pose.apply(placement.position_m))
                parts.append(match.plane[1] @ (plane - match.plane[0]))
        return np.concatenate(parts)

    largest, fits = max(matches, key=lambda match: match.sighting.side_px), []
    for pose in largest.poses:
        start = Pose(pose.position_m * largest.scale, pose.rotation) @ largest.marker.pose.inverse()
        fit = least_squares(
            errors, np.zeros(6), args=(start,), method="lm", ftol=1e-5, max_nfev=200
        )
        end = moved(start, fit.x)
        squares_px2 = (reprojection_px(end.apply(corners_m), rays, intrinsics) ** 2).sum(axis=2)
        if (np.sqrt(squares_px2.mean(axis=1)) < allowed_px).all():
            misfit = max(2 * fit.cost / (len(fit.fun) - 6), 1.0)
            estimate = FixtureEstimate(
                end,
                misfit * np.linalg.inv(fit.jac.T @ fit.jac + np.eye(6)),
                float(np.sqrt(squares_px2.mean())),
                {match.marker: match.sighting for match in matches},
                any(match.plane for match in matches),
            )
            fits.append((2 * fit.cost, misfit, estimate))
    fits.sort(key=lambda each: each[0])
    return [each for chi2, _, each in fits if chi2 < fits[0][0] + _RIVAL_CHI2 * fits[0][1]]


def _decided(
    answers: list[list[FixtureEstimate]], up: Array | None
) -> tuple[FixtureEstimate | None, str]:
    """One pose, or why the image allows several. Each answer is from one choice of sightings."""
    if up is not None:
        upright = [
            [fit for fit in fits if fit.pose.rotation[:, 2] @ up > np.cos(_UP_RAD)]
            for fits in answers
        ]
        answers = [kept or fits for kept, fits in zip(upright, answers, strict=True)]
    answers = sorted(answers, key=lambda fits: fits[0].residual_px)
    best = answers[0][0]
    covariance = best.covariance
    for fits in answers:
        for rival in fits:
            gap = motion_between(best.pose, rival.pose)
            if gap @ np.linalg.solve(best.covariance + rival.covariance, gap) < _SAME_CHI2:
                covariance = covariance + np.outer(gap, gap) / 2
            elif fits is answers[0]:
                return None, (
                    f"two tilts {np.degrees(np.linalg.norm(gap[3:])):.0f} degrees apart fit as "
                    "well; give depth, a larger marker or a second one"
                )
            else:
                ids = {
                    marker.id
                    for marker in best.used
                    if rival.used.get(marker) is not best.used[marker]
                }
                return (
                    None,
                    f"marker {min(ids)} is seen twice or has moved; remove or fix it",
                )
    return replace(best, covariance=covariance), ""
