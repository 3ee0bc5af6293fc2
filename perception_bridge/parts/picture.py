"""Finds a part in one picture, with nothing known of the scene. Poses are in the optical frame."""

from dataclasses import dataclass

import numpy as np

from hardware_profiles.shapes.symmetry import exact_symmetry
from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.parts.clutter import LEAST_SCORE, Clutter, Instance, Kind
from perception_bridge.parts.model import Model
from perception_bridge.parts.proposers import proposals_of
from perception_bridge.parts.relief import relief_of, without_wide_planes
from perception_bridge.parts.support import Support
from perception_bridge.parts.view import bare_view
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Shape, Surface

MOST_PARTS = 20
_LEAST_ACROSS_PX = 14
_OF_THE_BEST, _MISFIT, _WRONG = 0.6, 1.4, 0.02


@dataclass(frozen=True, eq=False)
class PartEstimate(PoseEstimate):
    score: float
    seen: float
    """The share of it that is not hidden."""


def sizes_in_view_m(frame: RgbdFrame) -> tuple[float, float, float]:
    """The least length that could be made out; and the view's shorter side and its diagonal."""
    lens = frame.intrinsics
    near_m, middle_m = np.quantile(frame.depth_mm[frame.depth_mm > 0], [0.05, 0.5]) / 1e3
    sides_m = middle_m * np.array([lens.width_px / lens.fx_px, lens.height_px / lens.fy_px])
    return _LEAST_ACROSS_PX * near_m / lens.fx_px, sides_m.min(), float(np.hypot(*sides_m))


def parts_in(
    frame: RgbdFrame, surface: Surface, proposer: str = ""
) -> tuple[list[PartEstimate], str]:
    """The likeliest first; and why there are none. Raises ValueError if the proposer fails."""
    symmetry = exact_symmetry(surface)
    model, view = Model(Shape((), surface, symmetry, symmetry)), bare_view(frame)
    relief = without_wide_planes(view, relief_of(view, np.isfinite(view.depth_m)), model.diameter_m)
    clutter = Clutter(view, relief)
    kind = Kind(model, MOST_PARTS, proposals=proposals_of(proposer, frame, view, model))
    if not (found := clutter.find([kind], searches=1)):
        return [], (
            f"nothing in view has its shape (the best match scores {clutter.best_refused:.2f}, "
            f"and {LEAST_SCORE:g} is needed)"
        )
    return [_estimate(each) for each in found if _is_like(each.support, found[0].support)], ""


def _is_like(other: Support, best: Support) -> bool:
    """The best shows how well this camera and this mesh can agree. Another may be more hidden."""
    closely = other.misfit < _MISFIT * best.misfit
    closely &= other.through + other.almost < best.through + best.almost + _WRONG
    return closely or other.score >= _OF_THE_BEST * best.score


def _estimate(found: Instance) -> PartEstimate:
    pose, covariance, for_turn = found.with_doubt()
    covariance[3:, 3:] = for_turn[3:, 3:]
    return PartEstimate(pose, covariance, float(found.support.score), float(found.support.seen))
