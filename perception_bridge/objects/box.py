"""Boxes of a known size in one depth image: guess, fit, then try to refute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from perception_bridge.objects.box_evidence import CORNERS, NO_ROWS, Evidence, Rows, gather, rows_at
from perception_bridge.objects.box_guesses import guess_boxes
from perception_bridge.objects.depth import DepthView, Support
from perception_bridge.objects.poses import PoseEstimate, moved
from perception_bridge.parts.fitting import gauss_newton
from twinloop_types.geometry import Array, Mask, Pose, unit
from twinloop_types.images import Intrinsics

MAX_GUESSES = 200
MIN_SIDE_PX = 10
_ENOUGH_SIDE_PX = 22
_SLACKS_PX = (2.0, 1.0, 0.5, 0.0, 0.0)
_MIN_SEEN = 0.35
_MAX_SEEN_THROUGH = 0.03
_MAX_RESIDUAL = 1.5
"""Times the depth's noise."""
_MAX_SIGMA_RAD = np.radians(4)
_MIN_GAP_PX = 5.0
_RESTING_M = 0.0003
_RESTING_CHI2 = 16.0
_TIE_CHI2 = 9.0
_UNMODELLED = np.array([1e-4] * 3 + [1e-3] * 3)
"""Metres and radians, for what averaging over pixels does not remove."""
_TURNS = np.rint(Rotation.create_group("O").as_matrix())


@dataclass(frozen=True, eq=False)
class BoxEstimate(PoseEstimate):
    """The pose is of the box's centre, with its axes along the sides in the order given."""

    size_m: Array
    residual_m: float
    """The root mean square of the depth less the fitted box's."""
    seen: float
    """The share of its image that is neither hidden nor without depth."""
    resting: bool
    """It lies flat on the support."""
    size_misfit: float
    """The chi-square of its sides as seen, against their size."""
    alike_m: float = 0.0
    """Sides that differ by no more than this could not be told apart, and count as equal."""

    def turned_towards(self, rotation: Array) -> "BoxEstimate":
        """Of the poses that look alike, the one nearest to `rotation`."""
        alike = _TURNS[
            np.abs(np.abs(_TURNS) @ self.size_m - self.size_m).max(axis=1) <= self.alike_m
        ]
        rotations = self.pose.rotation @ alike
        nearest = rotations[np.einsum("nij,ij->n", rotations, rotation).argmax()]
        return replace(self, pose=Pose(self.pose.position_m, nearest))

    def holds(self, point_m: Array, margin_m: float = 0.0) -> bool:
        return bool((np.abs(self.pose.inverse().apply(point_m)) < self.size_m / 2 + margin_m).all())


class BoxFinder:
    """For one image and one size of box. Poses are in the optical frame."""

    def __init__(
        self,
        depth_mm: np.ndarray,
        intrinsics: Intrinsics,
        support: Support,
        size_m: Sequence[float],
    ) -> None:
        self._size_m = np.array(size_m, float)
        self.side_px = float(min(size_m) * intrinsics.fx_px / support.range_m)
        """Of the shortest side, on the support."""
        stride = max(int(self.side_px / _ENOUGH_SIDE_PX), 1)
        self._view = DepthView(depth_mm, intrinsics, support, stride)
        right = unit(np.array([1.0, 0, 0]) - support.up * support.up[0])
        self._upright = np.column_stack([right, np.cross(support.up, right), support.up])

    def search(
        self, allowed: Callable[[Array], Mask] | None = None, known: Sequence[BoxEstimate] = ()
    ) -> list[BoxEstimate]:
        """Every such box, the best seen first, with z up and x to the right as far as it can be.

        `allowed` says which of some points may be on a box, and `known` are already found.
        """
        view, support = self._view, self._view.support
        lifts = view.depths_m * (1 - view.depths_m * (view.rays @ support.plane))
        region = lifts > 3.5 * support.sigma_m(view.depths_m)
        if allowed:
            region[region] = allowed(view.rays[region] * view.depths_m[region, None])
        boxes = list(known)
        for guess in guess_boxes(view, self._size_m, region)[:MAX_GUESSES]:
            if not any(box.holds(guess.position_m) for box in boxes):
                box = self.fit(guess)
                if box and not any(other.holds(box.pose.position_m) for other in boxes):
                    boxes.append(self._best_way_round(box).turned_towards(self._upright))
        return sorted(boxes, key=lambda box: -box.seen)

    def fit(self, pose: Pose) -> BoxEstimate | None:
        """The box within a few pixels of `pose`, if the image leaves no doubt about it."""
        pixel_m = pose.position_m[2] * self._view.pitch
        for slack_px in _SLACKS_PX:
            evidence = gather(self._view, self._size_m, pose, slack_px * pixel_m)
            if evidence is None or (slack_px < 1 and evidence.seen_through > 0.2):
                return None
            motion, covariance = _solved(evidence.rows, 6)
            pose = moved(pose, motion)
        evidence = gather(self._view, self._size_m, pose, 0.0)
        if evidence is None or (misfit := self._size_misfit(pose, evidence)) is None:
            return None
        rows, floor = evidence.rows, self._floor(pose)
        spread = floor.jacobian[:, :6] @ covariance @ floor.jacobian[:, :6].T + np.eye(4)
        resting = bool(
            floor.errors @ np.linalg.solve(spread, floor.errors) < _RESTING_CHI2
            and np.abs(floor.errors).max() * _RESTING_M < 2 * self._tolerances_m(pose).max()
        )
        motion, covariance = _solved(rows + floor if resting else rows, 6)
        box = BoxEstimate(
            moved(pose, motion),
            covariance + np.diag(_UNMODELLED**2),
            self._size_m,
            evidence.residual_m,
            evidence.seen,
            resting,
            misfit,
        )
        return box if box.sigma_m < 1.5 * pixel_m and box.sigma_rad < _MAX_SIGMA_RAD else None

    def _best_way_round(self, box: BoxEstimate) -> BoxEstimate:
        """Two sides of nearly one length pass for each other, so both ways are tried."""
        orders = {tuple(np.abs(turn) @ self._size_m): turn for turn in _TURNS}
        fits = [(box, 0.0)]
        for sides_m, turn in orders.items():
            difference_m = float(np.abs(sides_m - self._size_m).max())
            near = 0 < difference_m < 2 * self._tolerances_m(box.pose).max()
            if near and (other := self.fit(Pose(box.pose.position_m, box.pose.rotation @ turn))):
                fits.append((other, difference_m))
        best = min((fit for fit, _ in fits), key=lambda fit: fit.size_misfit)
        ties_m = [each for fit, each in fits if fit.size_misfit < best.size_misfit + _TIE_CHI2]
        return replace(best, alike_m=max(ties_m) if len(ties_m) > 1 else 0.0)

    def _size_misfit(self, pose: Pose, evidence: Evidence) -> float | None:
        """None unless its faces are flat, and two sides are seen end to end, at their size."""
        support, tolerances_m = self._view.support, self._tolerances_m(pose)
        floor = self._floor(pose)
        gaps_m = -floor.errors * _RESTING_M
        if (
            evidence.seen < _MIN_SEEN
            or evidence.seen_through > _MAX_SEEN_THROUGH
            or evidence.overrun
            or evidence.residual_m > _MAX_RESIDUAL * support.sigma_m(pose.position_m[2])
            or gaps_m.min() < -1.5 * tolerances_m.max()
        ):
            return None
        is_level = np.ptp(gaps_m) < tolerances_m.min()
        is_down = is_level and gaps_m.max() < 2 * tolerances_m.max()
        change, covariance = _solved(evidence.rows + (floor if is_down else NO_ROWS), 9)
        sigmas_m = np.sqrt(np.diag(covariance)[6:])
        measured = sigmas_m < tolerances_m
        if measured.sum() < 2 or (np.abs(change[6:]) > tolerances_m)[measured].any():
            return None
        # From above, a taller box looks like this one in the air: the gap must be in plain view.
        upright = np.abs(support.up @ pose.rotation).argmax()
        aslant = np.delete(np.abs(unit(pose.position_m) @ pose.rotation), upright).max()
        gap_px = gaps_m.min() * aslant / (pose.position_m[2] * self._view.pitch)
        if is_level and not measured[upright] and gap_px < _MIN_GAP_PX:
            return None
        return float(np.square(change[6:] / sigmas_m)[measured].sum())

    def _tolerances_m(self, pose: Pose) -> Array:
        """By how much each side may seem to differ from its size."""
        return max(1.25 * pose.position_m[2] * self._view.pitch, 0.0015) + 0.02 * self._size_m

    def _floor(self, pose: Pose) -> Rows:
        """That the lowest face lies on the support."""
        support = self._view.support
        up = support.up @ pose.rotation
        axis = np.abs(up).argmax()
        corners_m = pose.apply(CORNERS[CORNERS[:, axis] * up[axis] < 0] * self._size_m)
        normals = np.tile(support.up / _RESTING_M, (4, 1))
        errors = -support.heights_m(corners_m) / _RESTING_M
        return rows_at(pose, self._size_m, corners_m, normals, errors)


def _solved(rows: Rows, unknowns: int) -> tuple[Array, Array]:
    """The least-squares change and its covariance. What nothing measures stays as it is."""
    jacobian = rows.jacobian[:, :unknowns]
    loose = np.array([0.03] * 3 + [0.5] * 3 + [0.03] * 3)[:unknowns]
    return gauss_newton(jacobian, rows.errors, np.diag(loose**-2))
