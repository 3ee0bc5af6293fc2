"""Fits a hand-eye problem by robust least squares, and says why samples cannot determine it."""

from dataclasses import dataclass

import numpy as np

from perception_bridge.hand_eye.problem import Model, Problem
from perception_bridge.objects.poses import PoseEstimate
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask

MIN_SAMPLES = 8
MIN_TILT_RAD = np.radians(5)
MIN_TRAVEL_M = 0.02
MAX_DROPPED_SHARE = 1 / 3
MAX_SCALE_ERROR = 0.05
_OUTLIER_TIMES, _SOFTENED_TIMES = 3.5, 3.0
"""Of the median distance: where a sample is dropped, and where it counts for half."""
_ROUNDS, _SETTLED = 25, 0.01
_BLOCKS = 12


@dataclass(frozen=True)
class Residual:
    """Root mean squares: of the distances, and from the target's pose as seen to the arm's."""

    distance: float
    m: float
    rad: float


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    covariance: Array
    """Of a change of the model."""
    kept: Mask
    distances: Array
    residual: Residual
    left_out: Residual
    """Of each sample that was kept, under the fit to the others."""

    @property
    def camera(self) -> PoseEstimate:
        return PoseEstimate(self.model.camera, self.covariance[:6, :6])


def solve(
    problem: Problem, start: Model | None = None, *, only_last: bool = False, stream: bool = False
) -> Fit:
    """It needs no start. With `only_last`, all but the robot's last unknown is held.

    In a `stream`, neighbours share their errors, so they are left out together.
    """
    model, measured = start or problem.first_guess(), problem.measured
    count = 12 + len(problem.priors(model))
    free = np.s_[-1:] if only_last else np.s_[:]
    prior = prior_of(count)[free, free]
    for _ in range(_ROUNDS):
        errors, rows, by_target, by_link = problem.linearized(model)
        distances, rows = measured.distances(errors), rows[..., free]
        usual = max(float(np.median(distances)), measured.LEAST_OUTLIER / _OUTLIER_TIMES)
        kept = distances <= _OUTLIER_TIMES * usual
        shares = kept / (1 + (distances / usual / _SOFTENED_TIMES) ** 2)
        weighed = rows.mT @ measured.weights(errors, by_target, by_link, kept)
        weighed *= shares[:, None, None]
        told, pulls = weighed @ rows, _times(weighed, errors)
        whole, change = told.sum(axis=0) + prior, np.zeros(count)
        pull = pulls.sum(axis=0) + np.r_[np.zeros(12), problem.priors(model)][free]
        change[free] = -np.linalg.solve(whole, pull)
        model = problem.changed(model, change)
        if -change[free] @ pull < _SETTLED:
            break
    groups = np.arange(kept.sum())
    groups = groups * _BLOCKS // len(groups) if stream else groups
    covariance = np.zeros((count, count))
    changes, covariance[free, free] = _leave_each_out(told[kept], pulls[kept], prior, groups)
    without = errors.copy()
    without[kept] += _times(rows[kept], changes)
    residuals = (_residual(problem, each, by_target, kept) for each in (errors, without))
    return Fit(model, covariance, kept, distances, *residuals)


def prior_of(unknowns: int) -> Array:
    """The inverse of a change's covariance before any sample. Nothing is known of the poses."""
    return np.diag(np.r_[[1e-6] * 12, np.ones(unknowns - 12)])


def residual_of(problem: Problem, model: Model) -> Residual:
    """Of every sample, such as those that the model was not fitted to."""
    errors, _, by_target, _ = problem.linearized(model)
    return _residual(problem, errors, by_target, np.ones(len(problem), bool))


def require_variety(links: Array) -> None:
    """Raises InputError, with the cause, if no camera could be calibrated from these poses."""
    if len(links) < MIN_SAMPLES:
        raise InputError(
            f"too few samples: {len(links)} show the target. Give at least {MIN_SAMPLES}, and "
            "better 20."
        )
    # An axis of the tool that never changes direction keeps its length in the mean rotation.
    steadiest = float(np.linalg.norm(links[:, :3, :3].mean(axis=0), 2))
    if (tilt_rad := np.arccos(min(steadiest, 1))) < MIN_TILT_RAD:
        raise InputError(
            "rotations about one axis only, or none: a tool axis keeps its direction within "
            f"{np.degrees(tilt_rad):.1f} degrees. Tilt the tool by 20 degrees about two axes."
        )
    if np.linalg.norm(links[:, :3, 3].std(axis=0)) < MIN_TRAVEL_M:
        raise InputError("the tool stays in one place. Spread the samples over the work area.")


def require_certainty(fit: Fit, most_m: float, most_rad: float) -> None:
    camera = fit.camera
    if not (camera.sigma_m < most_m and camera.sigma_rad < most_rad):
        raise InputError(
            f"too uncertain: the samples fix the camera only to {camera.sigma_m * 1e3:.1f} mm and "
            f"{np.degrees(camera.sigma_rad):.2f} degrees. Add poses further apart and more tilted."
        )


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.vecdot(matrices, vectors[:, None]))


def _residual(problem: Problem, errors: Array, by_target: Array, kept: Mask) -> Residual:
    gaps = _times(np.linalg.pinv(by_target), errors).reshape(-1, 2, 3)
    each = np.c_[problem.measured.distances(errors), np.linalg.norm(gaps, axis=2)]
    return Residual(*np.sqrt(np.mean(each[kept] ** 2, axis=0)).tolist())


def _leave_each_out(
    told: Array, pulls: Array, prior: Array, groups: np.ndarray
) -> tuple[Array, Array]:
    """Each sample's change from leaving its group out, by one step, and the covariance.

    Errors that the weights do not foresee show only in this jackknife.
    """
    members = np.unique(groups)[:, None] == groups
    data, count = told.sum(axis=0), len(members)
    others = data + prior - np.tensordot(members, told, 1)
    changes = np.linalg.solve(others, (members @ pulls)[..., None])[..., 0]
    jackknife = np.atleast_2d(np.cov(changes.T)) * (count - 1) ** 2 / count
    foreseen = np.linalg.inv(data + prior)
    by_noise = foreseen @ data @ foreseen
    # A few groups fix the jackknife's size, but not its shape.
    ratios = np.diag(np.linalg.pinv(by_noise[:6, :6], hermitian=True) @ jackknife[:6, :6])
    return members.T @ changes, foreseen + max(ratios.mean() - 1, 0) * by_noise
