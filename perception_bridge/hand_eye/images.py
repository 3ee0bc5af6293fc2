"""Hand-eye calibration from images that were taken at rest, and when to refuse its answer."""

from collections.abc import Sequence

import numpy as np

from perception_bridge.hand_eye.measurements import Corners
from perception_bridge.hand_eye.problem import Problem
from perception_bridge.hand_eye.solver import (
    MAX_DROPPED_SHARE,
    MAX_SCALE_ERROR,
    MIN_SAMPLES,
    Fit,
    require_certainty,
    require_variety,
    solve,
)
from twinloop_types.errors import InputError

MAX_RESIDUAL_PX = 1.5
MAX_SIGMA_M, MAX_SIGMA_RAD = 0.005, np.radians(0.5)
_POOR_FIT = (
    "Check that the camera and the target are each rigid, that each image was taken at rest in "
    "its pose, the camera's `link`, and its calibration."
)


def calibrate_images(
    problem: Problem, names: Sequence[str], most_px: float = MAX_RESIDUAL_PX
) -> Fit:
    """Raises InputError, with the cause, for a poor answer. `names` are the samples'."""
    require_variety(problem.links)
    fit = solve(problem)
    require_agreement(problem, fit, names, most_px)
    require_variety(problem.links[fit.kept])
    require_certainty(fit, MAX_SIGMA_M, MAX_SIGMA_RAD)
    return fit


def require_agreement(problem: Problem, fit: Fit, names: Sequence[str], most_px: float) -> None:
    assert isinstance(problem.measured, Corners)
    if not (rms_px := fit.residual.distance) <= most_px:
        raise InputError(f"poor fit: {rms_px:.3g} px, of {most_px:.2g} allowed. {_POOR_FIT}")
    if fit.kept.sum() < max(MIN_SAMPLES, (1 - MAX_DROPPED_SHARE) * len(problem)):
        dropped = ", ".join(np.array(names)[~fit.kept])
        raise InputError(
            f"poor fit: only {fit.kept.sum()} samples agree, without {dropped}. {_POOR_FIT}"
        )
    if abs((scale := fit.model.scale) - 1) > MAX_SCALE_ERROR:
        size_m = np.linalg.norm(np.subtract(*problem.measured.points_m[:2]))
        raise InputError(
            f"wrong scale: a marker is declared {size_m:g} m wide, but the arm's motion makes it "
            f"{size_m * scale:.3g} m, a scale of {scale:.3g}. Measure its black square, and give "
            "that as --marker-size."
        )
