"""The fitter of rigid poses: robust point-to-plane registration, with a covariance.

A motion is a shift and then a small turn about a pivot: six numbers, along the outer frame's axes.
Leading axes of the arrays, if there are any, are separate problems that are solved together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from perception_bridge.objects.poses import PoseEstimate, moved
from twinloop_types.geometry import Array, Pose

ANY_MOTION, ON_A_PLANE = [0, 1, 2, 3, 4, 5], [0, 1, 5]
"""The parts of a motion that are free. On a level plane they are x, y and yaw."""
OUTLIER_SIGMAS = 2.5
_REWEIGHTINGS = 3
_MOST_LIMITS, _CLEAR_SIGMAS = 24, 1.5
_STEP = np.diag(np.repeat([0.005, 0.15, 0.005], 3) ** -2)
"""Damps a step, so that noise does not drive a motion that nothing measures."""
_UNMEASURED = np.diag(np.repeat([0.1, 1.0, 0.1], 3) ** -2)


@dataclass(frozen=True, eq=False)
class Matches:
    """Each point of a body should move by its error along its normal."""

    points_m: Array
    normals: Array
    errors_m: Array
    sigmas_m: Array
    """Infinite for a match that is to be ignored."""

    def __add__(self, other: "Matches") -> "Matches":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Matches(*map(np.concatenate, pairs))


def best_motion(
    matches: Matches,
    pivot_m: Array,
    free: Sequence[int] = ANY_MOTION,
    rounds: int = _REWEIGHTINGS,
    growth: Array | None = None,
) -> tuple[Array, Array]:
    """One step under Cauchy's loss, and the matches' information about its free parts.

    `growth` has a column for each unknown length of the body: how far a point goes along its
    normal as that grows. Their changes then follow the six numbers of the motion.
    """
    jacobian = _jacobian(matches, pivot_m)
    if growth is not None:
        jacobian, free = np.hstack([jacobian, growth]), [*free, *range(6, 6 + growth.shape[1])]
    motion = np.zeros((*pivot_m.shape[:-1], jacobian.shape[-1]))
    jacobian = jacobian[..., free] / matches.sigmas_m[..., None]
    left = errors = matches.errors_m / matches.sigmas_m
    for _ in range(rounds):
        weighted = jacobian.mT / (1 + (left[..., None, :] / OUTLIER_SIGMAS) ** 2)
        information = weighted @ jacobian
        step = np.linalg.solve(
            information + _STEP[np.ix_(free, free)], weighted @ errors[..., None]
        )
        motion[..., free], left = step[..., 0], errors - (jacobian @ step)[..., 0]
    return motion, information


def covariance_of(information: Array, free: Sequence[int]) -> Array:
    """Of the free parts of a motion, and then of any lengths. Large where nothing is measured."""
    free = [*free, *range(6, 6 + len(information) - len(free))]
    return np.linalg.inv(information + _UNMEASURED[np.ix_(free, free)])


def fit_pose(
    start: Pose,
    match: Callable[[Pose, float], Matches | None],
    slacks_m: Sequence[float],
    free: Sequence[int] = ANY_MOTION,
    limits: Callable[[Pose], Matches] | None = None,
) -> PoseEstimate | None:
    """One step for each slack, which is how far off `match` should take the pose to be.

    Each point of `limits` must move by at least its error, as out of a wall. None if `match` finds
    nothing. The body's origin should be near its middle.
    """
    covariance: Array = np.zeros((6, 6))
    pose, block = start, np.ix_(free, free)
    for slack_m in slacks_m:
        if (matches := match(pose, slack_m)) is None:
            return None
        motion, information = best_motion(matches, pose.position_m, free)
        covariance[block] = covariance_of(information, free)
        if limits:
            motion, covariance = _truncated(motion, covariance, limits(pose), pose.position_m)
        pose = moved(pose, motion)
    return PoseEstimate(pose, covariance)


def _jacobian(matches: Matches, pivot_m: Array) -> Array:
    turns = np.cross(matches.points_m - pivot_m[..., None, :], matches.normals)
    return np.concatenate([matches.normals, turns], axis=-1)


def _truncated(
    motion: Array, covariance: Array, limits: Matches, pivot_m: Array
) -> tuple[Array, Array]:
    """The mean and covariance of what the limits leave of a Gaussian, taking the worst in turn."""
    jacobian = _jacobian(limits, pivot_m)
    for _ in range(_MOST_LIMITS if len(jacobian) else 0):
        sigmas_m = np.sqrt(np.vecdot(jacobian @ covariance, jacobian) + limits.sigmas_m**2)
        margins = (jacobian @ motion - limits.errors_m) / sigmas_m
        if (margin := margins[at := margins.argmin()]) > _CLEAR_SIGMAS:
            break
        way = covariance @ jacobian[at] / sigmas_m[at]
        shift = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
        motion = motion + way * shift
        covariance = covariance - np.outer(way, way) * shift * (shift + margin)
    return motion, covariance


def lever(arm_m: Array) -> Array:
    """Turns a motion about one pivot into the same motion about a pivot `arm_m` from it."""
    matrix = np.broadcast_to(np.eye(6), (*arm_m.shape[:-1], 6, 6)).copy()
    matrix[..., :3, 3:] = np.cross(arm_m[..., None, :], np.eye(3))
    return matrix


def covariance_at(estimate: PoseEstimate, points_m: Array) -> Array:
    """Of the motion about each point, for points that move with the pose."""
    levers = lever(points_m - estimate.pose.position_m)
    return levers @ estimate.covariance @ levers.mT


def worst_sigma(covariance: Array) -> Array:
    """The standard deviation along the least certain axis."""
    return np.sqrt(np.linalg.eigvalsh(covariance)[..., -1].clip(0))
