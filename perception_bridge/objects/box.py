"""Boxes of a known size in one depth image, however they lie. Their sides are measured too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np
from scipy.spatial.transform import Rotation

from perception_bridge.objects.box_guesses import UNIT_BOX, guess_boxes
from perception_bridge.objects.poses import PoseEstimate, moved
from perception_bridge.parts.alignment import Measurement, measure, refine, stretched
from perception_bridge.parts.candidates import Candidate, vetted
from perception_bridge.parts.clusters import LEAST_PIXELS, clusters, faces
from perception_bridge.parts.evidence import Evidence, weigh
from perception_bridge.parts.fitting import ANY_MOTION, ON_A_PLANE
from perception_bridge.parts.model import Model
from perception_bridge.parts.view import View, view_without_cell
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Shape

MOST_PIXELS = 2_100_000
_MIN_SIDE_PX = 10
_MOST_FACES, _LEAST_FACE_SHARE = 150, 0.2
_MIN_SEEN, _HOPELESS = 1 / 3, 0.07
_MAX_SIGMA_RAD = np.radians(4)
_MIN_GAP_PX, _RUN_ON_PX = 5.0, (2.0, 6.0)
_RESTING_M, _RESTING_CHI2 = 0.0003, 16.0
_TIE_CHI2 = 9.0
_TURNS = np.rint(Rotation.create_group("O").as_matrix())


@dataclass(frozen=True, eq=False)
class BoxEstimate(PoseEstimate):
    """The pose is of the box's centre, with its axes along the sides in the order given."""

    size_m: Array
    residual_m: float
    """The root mean square of the depth less the fitted box's."""
    seen: float
    """The share of its image that is not hidden."""
    resting: bool
    """It lies flat on the table."""
    alike_m: float
    """Sides that differ by no more than this could not be told apart, and count as equal."""

    def turned_towards(self, rotation: Array) -> "BoxEstimate":
        """Of the poses that look alike, the one nearest to `rotation`."""
        alike = np.abs(np.abs(_TURNS) @ self.size_m - self.size_m).max(axis=1) <= self.alike_m
        rotations = self.pose.rotation @ _TURNS[alike]
        nearest = rotations[np.einsum("nij,ij->n", rotations, rotation).argmax()]
        return replace(self, pose=Pose(self.pose.position_m, nearest))

    def holds(self, point_m: Array, margin_m: float = 0.0) -> bool:
        return bool((np.abs(self.pose.inverse().apply(point_m)) < self.size_m / 2 + margin_m).all())


@lru_cache(maxsize=8)
def _model(*size_m: float) -> Model:
    return Model(Shape((), stretched(UNIT_BOX, np.array(size_m))))


def boxes_in(frame: RgbdFrame, size_m: Sequence[float]) -> tuple[list[BoxEstimate], str]:
    """In the optical frame of a camera with no cell; and what to say if there are none."""
    if (view := view_without_cell(frame, MOST_PIXELS)) is None:
        return [], "no table or other large plane is in sight"
    boxes = BoxFinder(view, size_m).search(clusters(view, None))
    range_m = float(np.nanmedian(view.depth_m[::5, ::5]))
    reason = f"nothing of that size is seen well enough on the plane {range_m:.2f} m away"
    if (side_px := min(size_m) * view.intrinsics.fx_px / range_m) < _MIN_SIDE_PX:
        reason += f", where a side is {side_px:.0f} px and needs {_MIN_SIDE_PX}"
    return [box.seen_from(view.cell_from_camera.inverse()) for box in boxes], reason


class BoxFinder:
    """For one view and one size of box."""

    def __init__(self, view: View, size_m: Sequence[float]) -> None:
        self._view, self._size_m, self._model = view, np.array(size_m), _model(*size_m)

    def search(
        self, clusters_m: Sequence[Array], known: Sequence[BoxEstimate] = ()
    ) -> list[BoxEstimate]:
        """Those `known` and every other, the best seen first, and each turned least."""
        view, boxes = self._view, list(known)
        least_m2 = _LEAST_FACE_SHARE * np.sort(self._size_m)[:2].prod()
        flat = (face for each in clusters_m for face in faces(view, each, least_m2))
        for normal, face_m in islice(flat, _MOST_FACES):
            middle_m = face_m.mean(axis=0)
            if any(box.holds(middle_m, view.pixel_m(middle_m)) for box in boxes):
                continue
            for box in filter(None, map(self.fit, guess_boxes(view, normal, face_m, self._size_m))):
                if not any(other.holds(box.pose.position_m) for other in boxes):
                    boxes.append(box.turned_towards(np.eye(3)))
                    break
        return sorted(boxes, key=lambda box: -box.seen)

    def fit(self, pose: Pose) -> BoxEstimate | None:
        """The box within a few pixels of `pose`, if the image leaves no doubt about it."""
        view, size_m = self._view, self._size_m
        # It is judged only at the end, since two sides may yet have to be swapped.
        free = self._fitted(pose, resting=False)
        if free is None or free.evidence.through >= _HOPELESS * free.evidence.seen:
            return None
        pose, pixel_m = free.pose, view.pixel_m(free.pose.position_m)
        tolerances_m = max(1.25 * pixel_m, 0.0015) + 0.02 * size_m
        up = view.up @ pose.rotation
        upright = np.abs(up).argmax()
        turn = np.cross(pose.rotation[:, upright] * np.sign(up[upright]), view.up)
        gap_m = view.heights_m(pose.position_m) - size_m[upright] / 2
        is_level = np.linalg.norm(turn) * size_m.max() < tolerances_m.min()
        is_down = is_level and gap_m < 2 * tolerances_m.max()
        lowered = moved(pose, to_table := np.r_[-gap_m * view.up, turn])
        sides = measure(view, UNIT_BOX, size_m, lowered if is_down else pose, np.eye(3), is_down)
        if sides and is_level and not is_down:
            sides.size_sigmas_m[upright] = np.inf  # What it stands on may pass for its walls.
            # From above, a taller box looks like this one in the air. The gap must be in view.
            sight = unit(pose.position_m - view.cell_from_camera.position_m) @ pose.rotation
            if gap_m * np.delete(np.abs(sight), upright).max() < _MIN_GAP_PX * pixel_m:
                return None
        if sides is None or (order := self._order(sides, tolerances_m)) is None:
            return None
        resting = bool(is_down and self._chi2(free, to_table) < _RESTING_CHI2)
        fit = self._fitted((lowered if resting else pose) @ Pose(np.zeros(3), order[0]), resting)
        if fit is None or fit.objection or self._runs_on(fit, pixel_m):
            return None
        residual_m, seen = fit.evidence.residual_m, fit.evidence.seen / fit.evidence.expected
        covariance = fit.estimate.covariance
        box = BoxEstimate(fit.pose, covariance, size_m, residual_m, seen, resting, order[1])
        sure = box.sigma_m < 1.5 * pixel_m and box.sigma_rad < _MAX_SIGMA_RAD
        return box if sure and seen > _MIN_SEEN else None

    def _chi2(self, fit: Candidate, to_table: Array) -> float:
        """Of its lift and its tilts."""
        doubts = _RESTING_M / np.array([1, self._size_m.max(), self._size_m.max()])
        covariance = fit.estimate.covariance[2:5, 2:5] + np.diag(doubts**2)
        return float(to_table[2:5] @ np.linalg.solve(covariance, to_table[2:5]))

    def _order(self, sides: Measurement, tolerances_m: Array) -> tuple[Array, float] | None:
        """The turn that suits the sides as measured, and by how much they cannot be told apart.

        None unless two are seen from end to end, at their size.
        """
        orders_m, measured = np.abs(_TURNS) @ self._size_m, sides.size_sigmas_m < tolerances_m
        misfits = np.square((orders_m - sides.size_m) / sides.size_sigmas_m).sum(axis=1)
        misfits[np.abs(orders_m - self._size_m).max(axis=1) > 2 * tolerances_m.max()] = np.inf
        best = misfits.argmin()
        off_m = np.abs(sides.size_m - orders_m[best]) - 3 * sides.size_sigmas_m
        if measured.sum() < 2 or (off_m > tolerances_m).any():
            return None
        ties_m = orders_m[misfits < misfits[best] + _TIE_CHI2]
        return _TURNS[best], float(np.abs(ties_m - orders_m[best]).max())

    def _fitted(self, pose: Pose, resting: bool) -> Candidate | None:
        view, model = self._view, self._model
        fit = refine(view, model.surface, pose, free=ON_A_PLANE if resting else ANY_MOTION)
        return vetted(view, model, fit, fixed=True, level=resting, aloft=True)

    def _runs_on(self, fit: Candidate, pixel_m: float) -> bool:
        """Whether a box that is longer at any one end is borne out where it differs."""

        def longer(way: Array, by_px: float) -> Evidence:
            out_m = way * by_px * pixel_m
            surface = stretched(UNIT_BOX, self._size_m + np.abs(out_m))
            rendering = self._view.render(surface, fit.pose.shifted(fit.pose.rotation @ out_m / 2))
            return weigh(self._view, rendering) if rendering else fit.evidence

        # Its first pixels are left out, since whatever it stands on passes for its wall there.
        for way in np.vstack([np.eye(3), -np.eye(3)]):
            near, far = (longer(way, by_px) for by_px in _RUN_ON_PX)
            gap = far.through - fit.evidence.through  # Between it and a neighbour.
            least = max(LEAST_PIXELS / 2, (far.expected - near.expected) / 4, 2 * gap)
            if far.seen - near.seen > least:
                return True
        return False
