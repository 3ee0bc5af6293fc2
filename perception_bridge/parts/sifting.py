"""From thousands of rough poses to the few that are worth rendering, all worked on at once.

Poses are in the optical frame, as an array of rotations and one of positions.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from perception_bridge.parts.alignment import closest_matches
from perception_bridge.parts.fitting import Matches, best_motion
from perception_bridge.parts.model import Model
from perception_bridge.parts.relief import Relief, thinned
from perception_bridge.parts.view import View
from perception_bridge.parts.voting import table_of
from twinloop_types.geometry import Array, Mask, Pose

_VOTERS, _LEAST_VOTERS, _VOTING = 2400, 150, 1 / 4
_FITTED, _MOST_COMPARED = 500, 1200
_MOST_PIXELS, _LEAST_POINTS = 200_000, 8
_AT_ONCE = 16_000
"""Points. More would not stay in the processor's cache."""
_AROUND, _MATCHED = 400, 80
_SLACKS = (0.6, 0.4, 0.3, 0.2), (0.25, 0.2, 0.15)
"""Of each step of two fits, as shares of the spacing of the points."""
_FAR_SLACKS = (2.0, 1.5, 1.0, 1.0)
_FACING, _HOPELESS = 0.7, 0.0
_CROWDING = 0.04
"""Off a pose's score for each better one at its place, so that other places are tried too."""


def rough_poses(
    view: View, relief: Relief, model: Model, where: Mask, most: int, given: Sequence[Pose] = ()
) -> list[Pose]:
    """In the cell, the likeliest first, from the pixels of `where`.

    If poses are `given`, nothing votes, and those are brought nearer instead.
    """
    stride = int(where.sum()) // _MOST_PIXELS + 1
    points_m = relief.points_m(view, where)[::stride].astype(np.float32)
    if len(points_m) < _LEAST_POINTS:
        return []
    table, normals = table_of(model), relief.normals[where][::stride]
    kept = thinned(points_m, normals, 0.8 * table.step_m)
    if len(kept) < _LEAST_POINTS:
        return []
    points_m, normals = points_m[kept], normals[kept]
    sieve, optical_from_cell = (
        _Sieve(view, relief, model, table.step_m),
        view.cell_from_camera.inverse(),
    )
    if optical := [optical_from_cell @ each for each in given]:
        poses = np.array([e.rotation for e in optical]), np.array([e.position_m for e in optical])
        poses = sieve.fitted(*poses, points_m, normals, _FAR_SLACKS)
    else:
        count = int(np.clip(len(kept) * _VOTING, _LEAST_VOTERS, _VOTERS))
        voters = np.random.default_rng(0).permutation(len(kept))[:count]
        poses = sieve.best(*table.poses(points_m, normals, voters), 1.0, 120, min(_FITTED, count))
    for slacks in _SLACKS:
        last = slacks is _SLACKS[-1]
        going_on, least = (
            (most, _HOPELESS) if last else (max(len(poses[0]) // 4, 2 * most), -np.inf)
        )
        poses = sieve.best(
            *sieve.fitted(*poses, points_m, normals, slacks), 0.3, 500, going_on, least
        )
    return [view.cell_from_camera @ Pose(at_m, turn) for turn, at_m in zip(*poses, strict=True)]


class _Sieve:
    def __init__(self, view: View, relief: Relief, model: Model, step_m: float) -> None:
        self._view, self._relief, self._model, self._step_m = view, relief, model, step_m

    def best(
        self,
        rotations: Array,
        positions_m: Array,
        slack: float,
        samples: int,
        most: int,
        least: float = -np.inf,
    ) -> tuple[Array, Array]:
        """Without those that are nearly the same as a better one."""
        chunks = np.array_split(np.arange(len(rotations)), len(rotations) * samples // _AT_ONCE + 1)
        slack_m = slack * self._step_m
        scores = np.hstack(
            [self._scores(rotations[e], positions_m[e], slack_m, samples) for e in chunks]
        )
        count = max(min(4 * most, _MOST_COMPARED, (scores > least).sum()), 1)
        order = np.argsort(-scores, kind="stable")[:count]
        rotations, positions_m, scores = rotations[order], positions_m[order], scores[order]
        squares_m2 = np.vecdot(positions_m, positions_m)
        apart_m2 = squares_m2[:, None] + squares_m2 - 2 * positions_m @ positions_m.T
        same = (apart_m2 < self._step_m**2) & self._turned_alike(rotations)
        kept = np.ones(len(order), bool)
        for at in range(len(order)):
            if kept[at]:
                kept[at + 1 :] &= ~same[at, at + 1 :]
        ahead = np.tril(apart_m2 < self._model.radius_m**2 / 2, -1)[:, kept].sum(axis=1)
        order = np.flatnonzero(kept)[np.argsort((_CROWDING * ahead - scores)[kept])[:most]]
        return rotations[order], positions_m[order]

    def fitted(
        self,
        rotations: Array,
        positions_m: Array,
        points_m: Array,
        normals: Array,
        slacks: tuple[float, ...],
    ) -> tuple[Array, Array]:
        """By closest points, each to those of the image that lie nearest to its surface."""
        model, count = self._model, min(_AROUND, len(points_m))
        near = KDTree(points_m).query(positions_m, count)[1]
        local_m = (points_m[near] - positions_m[:, None]) @ rotations
        ours_m, facing = model.nearest(local_m)
        off_m = np.linalg.norm(local_m - ours_m, axis=2)
        off_m += 2 * self._step_m * (np.vecdot(facing, normals[near] @ rotations) < _FACING)
        # Any that are near enough will do, and the very nearest would leave the pose as it is.
        off_m = np.maximum(off_m, self._step_m * (1 + np.random.default_rng(0).random(count)))
        near = np.take_along_axis(near, np.argsort(off_m, axis=1)[:, :_MATCHED], axis=1)
        seen_m, normals = points_m[near], normals[near]
        for slack in slacks:
            ours_m, facing = model.nearest((seen_m - positions_m[:, None]) @ rotations)
            ours_m, facing = ours_m @ rotations.mT + positions_m[:, None], facing @ rotations.mT
            found = closest_matches(ours_m, facing, seen_m, 1.5 * model.voxel_m)
            sigmas_m = slack * self._step_m * np.where(np.vecdot(facing, normals) > 0.5, 0.5, 2)
            matches = Matches(seen_m, found.normals, found.errors_m, sigmas_m)
            motions = best_motion(matches, positions_m, rounds=1)[0]
            positions_m = positions_m + motions[:, :3]
            rotations = Rotation.from_rotvec(motions[:, 3:]).as_matrix() @ rotations
        return rotations, positions_m

    def _turned_alike(self, rotations: Array) -> Mask:
        exact, least = self._model.exact, np.cos(0.25)
        if exact.axis:
            axes = rotations @ exact.axis.rotation[:, 2]
            return (np.abs(axes @ axes.T) if len(exact.turns) > 1 else axes @ axes.T) > least
        flat = rotations.reshape(-1, 9)
        traces = (flat @ (rotations @ each.rotation).reshape(-1, 9).T for each in exact.turns)
        return np.any([each > 1 + 2 * least for each in traces], axis=0)

    def _scores(self, rotations: Array, positions_m: Array, slack_m: float, samples: int) -> Array:
        """By the share of what faces the camera that is seen. About 1 for a part in full view."""
        view, relief = self._view, self._relief
        points_m, normals = (each[:samples] for each in self._model.samples)
        turns = rotations.astype(np.float32).mT
        points_m, normals = (
            points_m @ turns + positions_m[:, None].astype(np.float32),
            normals @ turns,
        )
        at, inside = self._pixels(points_m)
        depths_m = points_m[..., 2].clip(1e-3)
        facing = -np.vecdot(normals, points_m) / depths_m
        known = view.background_m.take(at) < depths_m - 2 * self._step_m
        total = (facing.clip(0) * np.where(known, 0.5, 1)).sum(axis=1) + 1e-9
        areas, free = inside * facing.clip(0) / total[:, None], relief.unexplained.take(at)
        slacks_m = slack_m + view.tolerance_m(positions_m[:, 2:]) / 2
        errors = np.nan_to_num((relief.depth_m.take(at) - depths_m) / slacks_m, nan=9.0)
        alike = np.vecdot(relief.normals.reshape(-1, 3).take(at, axis=0), normals).clip(0) ** 2
        near = np.exp(-np.square(errors)) * alike * areas * free
        # Any flat face matches any other, so what counts more is normals that differ.
        curved = near.sum(axis=1) - np.linalg.norm((near[:, None] @ normals)[:, 0], axis=1)
        seen, hidden = (
            np.vecdot(near, alike * alike * alike),
            np.vecdot(areas, free & (errors < -2.5)),
        )
        almost = np.vecdot(areas, (errors < -1) & (errors > -2.5) & ~known)
        through = np.vecdot(areas, relief.free_m.take(at) - depths_m > 1.5 * slacks_m)
        # A pose that is sunk in something larger has no free space beside it.
        beside_m = points_m + normals * (slacks_m[..., None] + self._step_m)
        at, sides = self._pixels(beside_m)[0], np.abs(facing) < 0.6
        free = ~(relief.depth_m.take(at) < beside_m[..., 2]) | ~relief.unexplained.take(at)
        sunk = (~free & sides).sum(axis=1) / sides.sum(axis=1).clip(1)
        return seen * (1 + 2.5 * hidden) + 2 * curved - 0.4 * sunk - 1.6 * through - almost

    def _pixels(self, points_m: Array) -> tuple[np.ndarray, Mask]:
        """As indices of the flattened image, and whether they are in it."""
        lens = self._view.intrinsics
        columns, rows = np.moveaxis(np.rint(lens.pixels(points_m)).astype(int), -1, 0)
        inside = (columns >= 0) & (columns < lens.width_px) & (rows >= 0) & (rows < lens.height_px)
        return (rows * lens.width_px + columns) * inside, inside
