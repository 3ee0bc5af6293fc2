"""Where a fixed camera is, from images of a marker that the tool carries.

For every sample, camera_from_marker = camera_from_cell @ cell_from_tool @ tool_from_marker. The
marker's size is fitted too: the arm is the better ruler, and a printer may have scaled it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from perception_bridge.objects.marker_corners import SQUARE, reprojection_px, square_poses
from perception_bridge.objects.poses import PoseEstimate, apart, moved
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.images import Intrinsics

MIN_SAMPLES = 8
MIN_TILT_RAD = np.radians(5)
MIN_TRAVEL_M = 0.02
MAX_DROPPED_SHARE = 1 / 3
MAX_RESIDUAL_PX = 1.5
MAX_SIGMA_M, MAX_SIGMA_RAD = 0.005, np.radians(0.5)
MAX_SCALE_ERROR = 0.05
_TRIES, _SAMPLES_A_TRY = 60, 5
_OUTLIER_PX, _OUTLIER_TIMES = 0.75, 3.5
_POOR_FIT = (
    "Check that the marker is rigid on the tool, that each image was taken at rest in its row's "
    "pose, and the camera's calibration."
)


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    cell_from_tool: Pose
    rays: Array
    """Through the marker's corners."""


@dataclass(frozen=True)
class Residual:
    """Root mean squares: of the corners, and from the marker's pose in each image to the arm's."""

    px: float
    m: float
    rad: float


@dataclass(frozen=True, eq=False)
class HandEye:
    cell_from_camera: PoseEstimate
    tool_from_marker: Pose
    marker_size_m: float
    residual: Residual
    left_out: Residual
    """Of each sample under the fit to the others."""
    used: list[str]
    dropped: dict[str, float]
    """How far off each was, in pixels."""


@dataclass(frozen=True, eq=False)
class _Model:
    cell_from_camera: Pose
    tool_from_marker: Pose
    size_m: float

    def changed(self, change: Array) -> "_Model":
        return _Model(
            moved(self.cell_from_camera, change[:6]),
            moved(self.tool_from_marker, change[6:12]),
            self.size_m * float(np.exp(np.clip(change[12], -10, 10))),
        )


class _Problem:
    def __init__(self, samples: Sequence[Sample], intrinsics: Intrinsics) -> None:
        self.samples, self._intrinsics = samples, intrinsics
        self.rotations = np.array([sample.cell_from_tool.rotation for sample in samples])
        self.positions_m = np.array([sample.cell_from_tool.position_m for sample in samples])
        self._rays = np.array([sample.rays for sample in samples])

    def errors_px(self, model: _Model) -> Array:
        """Eight for each sample."""
        on_tool_m = model.tool_from_marker.apply(SQUARE * model.size_m)
        corners_m = on_tool_m @ self.rotations.transpose(0, 2, 1) + self.positions_m[:, None]
        optical_m = model.cell_from_camera.inverse().apply(corners_m)
        return reprojection_px(optical_m, self._rays, self._intrinsics).reshape(-1, 8)

    def distances_px(self, model: _Model) -> Array:
        return np.sqrt((self.errors_px(model) ** 2).sum(axis=1) / 4)

    def refined(self, model: _Model, kept: Mask, loss: str) -> tuple[_Model, Array]:
        """And the Jacobian of each kept sample."""
        fit = least_squares(
            lambda change: self.errors_px(model.changed(change))[kept].ravel(),
            np.zeros(13),
            loss=loss,
            x_scale="jac",
            max_nfev=60,
        )
        return model.changed(fit.x), fit.jac.reshape(-1, 8, 13)

    def residual(self, models: Sequence[_Model], indices: Sequence[int]) -> Residual:
        rows = []
        for model, index in zip(models, indices, strict=True):
            sample = self.samples[index]
            by_arm = (
                model.cell_from_camera.inverse() @ sample.cell_from_tool @ model.tool_from_marker
            )
            gaps = [apart(by_arm, pose) for pose in square_poses(sample.rays, model.size_m)]
            rows.append((self.distances_px(model)[index], *min(gaps, key=lambda gap: gap[1])))
        return Residual(*np.sqrt(np.mean(np.square(rows), axis=0)).tolist())


def calibrate_hand_eye(samples: Sequence[Sample], intrinsics: Intrinsics, size_m: float) -> HandEye:
    """It needs no first guess. Raises InputError, with the cause, for a poor answer."""
    if len(samples) < MIN_SAMPLES:
        raise InputError(
            f"too few samples: {len(samples)} show the marker. Give at least {MIN_SAMPLES}, and "
            "better 20."
        )
    problem, kept = _Problem(samples, intrinsics), np.ones(len(samples), bool)
    _require_variety(problem, kept)
    model = _first_guess(problem)
    for loss in ("cauchy", "cauchy", "linear", "linear"):
        distances_px = problem.distances_px(model)
        kept = distances_px < max(_OUTLIER_PX, _OUTLIER_TIMES * float(np.median(distances_px)))
        model, jacobians = problem.refined(model, kept, loss)
    distances_px = problem.distances_px(model)
    dropped = {samples[i].name: float(distances_px[i]) for i in np.flatnonzero(~kept).tolist()}
    if (rms_px := np.sqrt(np.mean(distances_px[kept] ** 2))) > MAX_RESIDUAL_PX:
        raise InputError(f"poor fit: {rms_px:.3g} px, of {MAX_RESIDUAL_PX} allowed. {_POOR_FIT}")
    if kept.sum() < max(MIN_SAMPLES, (1 - MAX_DROPPED_SHARE) * len(samples)):
        raise InputError(
            f"poor fit: only {kept.sum()} samples agree, without {', '.join(dropped)}. {_POOR_FIT}"
        )
    _require_variety(problem, kept)
    if abs((scale := model.size_m / size_m) - 1) > MAX_SCALE_ERROR:
        raise InputError(
            f"wrong scale: the marker is declared {size_m:g} m wide, but the arm's motion makes it "
            f"{model.size_m:.3g} m, a scale of {scale:.3g}. Measure its black square."
        )
    changes, covariance = _leave_each_out(jacobians, problem.errors_px(model)[kept])
    camera = PoseEstimate(model.cell_from_camera, covariance[:6, :6])
    if not (camera.sigma_m < MAX_SIGMA_M and camera.sigma_rad < MAX_SIGMA_RAD):
        raise InputError(
            f"too uncertain: the samples fix the camera only to {camera.sigma_m * 1e3:.1f} mm and "
            f"{np.degrees(camera.sigma_rad):.2f} degrees. Add poses further apart and more tilted."
        )
    indices = np.flatnonzero(kept).tolist()
    return HandEye(
        camera,
        model.tool_from_marker,
        model.size_m,
        problem.residual([model] * len(indices), indices),
        problem.residual([model.changed(change) for change in changes], indices),
        [samples[index].name for index in indices],
        dropped,
    )


def _require_variety(problem: _Problem, kept: Mask) -> None:
    # An axis of the tool that never changes direction keeps its length in the mean rotation.
    steadiest = float(np.linalg.norm(problem.rotations[kept].mean(axis=0), 2))
    if (tilt_rad := np.arccos(min(steadiest, 1))) < MIN_TILT_RAD:
        raise InputError(
            "rotations about one axis only, or none: a tool axis keeps its direction within "
            f"{np.degrees(tilt_rad):.1f} degrees. Tilt the tool by 20 degrees about two axes."
        )
    if np.linalg.norm(problem.positions_m[kept].std(axis=0)) < MIN_TRAVEL_M:
        raise InputError("the tool stays in one place. Spread the samples over the work area.")


def _first_guess(problem: _Problem) -> _Model:
    """The best of many closed forms on a few samples, since some are wrong or seen mirrored."""
    seen = [square_poses(sample.rays, 1.0)[0] for sample in problem.samples]
    random = np.random.default_rng(0)
    subsets = [random.permutation(len(seen))[:_SAMPLES_A_TRY] for _ in range(_TRIES)]
    models = [
        _closed_form(problem.rotations[some], problem.positions_m[some], [seen[i] for i in some])
        for some in (np.arange(len(seen)), *subsets)
    ]
    return min(models, key=lambda model: float(np.median(problem.distances_px(model))))


def _closed_form(rotations: Array, positions_m: Array, seen: list[Pose]) -> _Model:
    """By Kronecker products, as in Shah (2013). `seen` are the poses of a marker of side 1."""
    products = sum(np.kron(tool, pose.rotation) for tool, pose in zip(rotations, seen, strict=True))
    left, _, right = np.linalg.svd(products)
    camera, marker = (_nearest_rotation(each.reshape(3, 3)) for each in (left[:, 0], right[0]))
    design = np.vstack(
        [
            np.column_stack([np.eye(3), -tool, camera @ pose.position_m])
            for tool, pose in zip(rotations, seen, strict=True)
        ]
    )
    solution = np.linalg.lstsq(design, positions_m.ravel(), rcond=None)[0]
    return _Model(Pose(solution[:3], camera), Pose(solution[3:6], marker), abs(float(solution[6])))


def _nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left @ right * np.sign(np.linalg.det(left @ right))


def _leave_each_out(jacobians: Array, errors_px: Array) -> tuple[Array, Array]:
    """The change from leaving each sample out, by one Gauss-Newton step, and the covariance.

    The arm's own errors move all four corners together, which only the jackknife can see.
    """
    each = jacobians.transpose(0, 2, 1) @ jacobians
    whole, count = each.sum(axis=0) + 1e-6 * np.eye(13), len(each)
    pulls = np.einsum("nij,ni->nj", jacobians, errors_px)
    changes = np.linalg.solve(whole - each, pulls[..., None])[..., 0]
    jackknife = np.cov(changes.T) * (count - 1) ** 2 / count
    independent = np.linalg.inv(whole) * (errors_px**2).sum() / (errors_px.size - 13)
    # A few samples fix the jackknife's size, but not its shape.
    ratio = np.trace(np.linalg.solve(independent[:6, :6], jackknife[:6, :6])) / 6
    return changes, independent * max(ratio, 1.0)
