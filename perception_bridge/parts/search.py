"""Rough poses for a shape on a cluster of points: every rest at every yaw, fitted all at once."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from perception_bridge.parts.alignment import closest_matches, spread
from perception_bridge.parts.fitting import ANY_MOTION, ON_A_PLANE, Matches, best_motion
from perception_bridge.parts.model import TOP_SHARE, Model, Rest
from perception_bridge.parts.view import View
from twinloop_types.geometry import Array, Pose, unit

_HEIGHT_SLACK_M, _HEIGHT_SLACK = 0.003, 0.12
_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
_STAGES = (
    (40, ON_A_PLANE, (0.01, 0.006, 0.003), 64),
    (80, ON_A_PLANE, (0.003, 0.002, 0.002), 20),
    (300, ANY_MOTION, (0.002, 0.001, 0.001), 20),
)
"""The points that are used, the freedom, the slack of each step, and the guesses that go on."""
_HOPELESS, _NEARLY_AS_GOOD = 0.3, 0.15


@dataclass(frozen=True, eq=False)
class Guess:
    pose: Pose
    score: float
    """At best 1: the share of the cluster that is on it, less for what is seen through it."""
    rest: Rest | None = None
    """On which it lies on the table, if that is known."""
    aloft: bool = False
    """Something may hold it clear of the table."""


class Search:
    def __init__(self, view: View) -> None:
        self._view = view
        depth_m = cv2.patchNaNs(view.depth_m.copy(), 0)
        self._free_m = cv2.erode(np.where(depth_m > 0, depth_m, np.inf), np.ones((3, 3), np.uint8))
        self._free_m[depth_m == 0] = 0

    def whole(self, model: Model, rests: list[Rest], cluster_m: Array) -> list[Guess]:
        """Takes the cluster for most of the shape and nothing else, lying on the table."""
        top_m, across_m = self._top_m(cluster_m), np.ptp(cluster_m[:, :2], axis=0).max()
        too_small = max(across_m, top_m) <= model.radius_m / 2
        if too_small or across_m >= 2 * model.radius_m + 2 * _HEIGHT_SLACK_M:
            return []
        starts = [
            (rest, 0.0, self._centred(model, rest, cluster_m))
            for rest in rests
            if rest.bulk_m - _slack_m(rest) < top_m < rest.top_m + _slack_m(rest)
        ]
        return self._fitted(model, cluster_m, starts, _HOPELESS)

    def partial(self, model: Model, rests: list[Rest], cluster_m: Array, held: bool) -> list[Guess]:
        """Takes the cluster for a piece of the shape, or for it and a neighbour.

        If the cluster may be `held` by something, the shape need not reach down to the table.
        """
        top_m, starts = self._top_m(cluster_m), []
        for rest in rests:
            lifted = held and top_m > rest.top_m + _HEIGHT_SLACK_M / 2
            if lifted:
                starts.append((rest, top_m - rest.top_m, self._cornered(model, rest, cluster_m)))
            if not lifted or top_m < rest.top_m + _slack_m(rest):
                low_m = cluster_m[self._view.heights_m(cluster_m) < rest.top_m + _slack_m(rest)]
                if len(low_m) > len(cluster_m) / 4:
                    starts.append((rest, 0.0, self._cornered(model, rest, low_m)))
        return self._fitted(model, cluster_m, starts, 0.0)

    def _top_m(self, cluster_m: Array) -> float:
        return float(np.quantile(self._view.heights_m(cluster_m), TOP_SHARE))

    def _centred(self, model: Model, rest: Rest, cluster_m: Array) -> Array:
        """At each yaw, the x and y that put the side that faces the camera on the cluster."""
        points_m, normals = (each[:256] for each in model.samples)
        middle_m = cluster_m.mean(axis=0)
        towards = unit(self._view.cell_from_camera.position_m - middle_m)
        areas = (towards @ rest.rotations @ normals.T).clip(1e-6)
        seen_m = areas @ points_m / areas.sum(axis=1, keepdims=True)
        return (middle_m - np.einsum("nij,nj->ni", rest.rotations, seen_m))[:, None, :2]

    def _cornered(self, model: Model, rest: Rest, cluster_m: Array) -> Array:
        """At each yaw, the four x and y that put a corner of its bounding box on the cluster's."""
        flat_m = (model.samples[0][:512] @ rest.rotations[0].T)[:, :2]
        along = np.linalg.eigh(np.cov(flat_m.T))[1]
        axes = (rest.rotations @ rest.rotations[0].T)[:, :2, :2] @ along
        ours_m, theirs_m = flat_m @ along, spread(cluster_m, 200)[:, :2] @ axes
        ends_m = np.stack([theirs_m.min(1) - ours_m.min(0), theirs_m.max(1) - ours_m.max(0)], 1)
        return ends_m[:, _CORNERS, [0, 1]] @ axes.mT

    def _fitted(
        self, model: Model, cluster_m: Array, starts: list[tuple[Rest, float, Array]], least: float
    ) -> list[Guess]:
        """Each start is a rest, its lift off the table, and places for each of its yaws."""
        if not starts:
            return []
        table_m = np.mean(cluster_m[:, 2] - self._view.heights_m(cluster_m))
        counts = [places_m[..., 0].size for *_, places_m in starts]
        rotations = np.vstack([rest.rotations.repeat(at.shape[1], 0) for rest, _, at in starts])
        heights_m = np.repeat([table_m + lift + rest.middle_m for rest, lift, _ in starts], counts)
        positions_m = np.c_[np.vstack([at.reshape(-1, 2) for *_, at in starts]), heights_m]
        origins = np.repeat(np.arange(len(starts)), counts)
        may_tilt = all(rest.may_tilt for rest, *_ in starts)
        for count, free, slacks_m, going_on in _STAGES:
            seen_m = spread(cluster_m, count)
            for slack_m in slacks_m:
                matches = replace(
                    found := _matches(model, rotations, positions_m, seen_m),
                    sigmas_m=found.sigmas_m * slack_m,
                )
                motions = best_motion(
                    matches, positions_m, free if may_tilt else ON_A_PLANE, rounds=1
                )[0]
                positions_m = positions_m + motions[:, :3]
                rotations = Rotation.from_rotvec(motions[:, 3:]).as_matrix() @ rotations
            scores = self._scores(model, rotations, positions_m, seen_m, slack_m)
            best = survivors(scores, origins, going_on)
            rotations, positions_m, origins = rotations[best], positions_m[best], origins[best]
            if (scores := scores[best])[0] < least:
                return []
        return [
            Guess(
                Pose(position_m, rotation),
                float(score),
                None if starts[at][1] else starts[at][0],
                bool(starts[at][1]),
            )
            for position_m, rotation, score, at in zip(
                positions_m, rotations, scores, origins, strict=True
            )
        ]

    def _scores(
        self, model: Model, rotations: Array, positions_m: Array, seen_m: Array, slack_m: float
    ) -> Array:
        view, camera_from_cell = self._view, self._view.cell_from_camera.inverse()
        range_m = camera_from_cell.apply(seen_m[0])[2]
        scale_m = 1.5 * slack_m + 2 * view.sigma_m(range_m)
        errors_m = _matches(model, rotations, positions_m, seen_m).errors_m
        on = np.exp(-np.square(errors_m / scale_m)).mean(axis=1)
        ours_m = model.samples[0][: len(seen_m)] @ rotations.mT + positions_m[:, None]
        optical_m = camera_from_cell.apply(ours_m)
        columns, rows = np.moveaxis(np.rint(view.intrinsics.pixels(optical_m)).astype(int), -1, 0)
        free_m = self._free_m.take(
            np.ravel_multi_index((rows, columns), self._free_m.shape, "clip")
        )
        return on - 2 * (free_m - optical_m[..., 2] > slack_m).mean(axis=1)


def survivors(scores: Array, starts: np.ndarray, most: int) -> np.ndarray:
    """The best first. Many yaws of one start settle on one pose, and must not crowd out another."""
    ranked = np.argsort(-scores, kind="stable")
    favoured = scores[ranked]
    favoured[np.unique(starts[ranked], return_index=True)[1]] += _NEARLY_AS_GOOD
    return ranked[np.sort(np.argsort(-favoured, kind="stable")[:most])]


def _slack_m(rest: Rest) -> float:
    return _HEIGHT_SLACK_M + _HEIGHT_SLACK * rest.top_m


def _matches(model: Model, rotations: Array, positions_m: Array, seen_m: Array) -> Matches:
    ours_m, normals = model.nearest((seen_m - positions_m[:, None]) @ rotations)
    ours_m = ours_m @ rotations.mT + positions_m[:, None]
    return closest_matches(ours_m, normals @ rotations.mT, seen_m[None], 1.5 * model.voxel_m)
