"""Finds the turns after which a surface looks the same."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.shapes.hulls import convex_hull
from hardware_profiles.shapes.surfaces import Samples, area_vectors, diagonal_m
from twinloop_types.geometry import IDENTITY, Array, Pose, turn_rad, unit, units
from twinloop_types.shapes import Surface, Symmetry

SAME_WITHIN, SCAN_SAME_WITHIN = (0.001, 0.01), (0.003, 0.04)
"""No point may end further from the surface than this length, or this share of the diagonal.
A scan of a symmetric part is itself that much askew. It is known by having no flat faces."""
_SCAN_FLAT_SHARE = 0.05
_ODD_TURNS_RAD = (0.37, 1.0, 1.71, 2.4, 2.93)
_MOST_TRIED = 400
_DISTINCT_RAD = 0.1


def find_symmetries(surface: Surface) -> tuple[Symmetry, Symmetry]:
    """A shape's `symmetry` and its `exact` one. They differ only for a scan."""
    exact = exact_symmetry(surface)
    scanned = Samples(surface, 3000, every_face=True).flat[:3000].mean() < _SCAN_FLAT_SHARE
    return _find(surface, *SCAN_SAME_WITHIN) if scanned else exact, exact


def exact_symmetry(surface: Surface) -> Symmetry:
    return _find(surface, *SAME_WITHIN)


def origin_shift_m(symmetry: Symmetry) -> float:
    """How far a roll, or a turn that leaves z up, can move the origin. Under 5 mm is none."""
    shifts_m = [each.position_m for each in symmetry.turns if each.rotation[2, 2] > 0.9]
    if axis := symmetry.axis:
        shifts_m.append(2 * axis.inverse().position_m[:2])
    most_m = max(float(np.linalg.norm(each_m)) for each_m in shifts_m)
    return most_m if most_m > 0.005 else 0.0


def _find(surface: Surface, most_m: float, share: float) -> Symmetry:
    """Every such turn is about the centre of the surface's area, wherever the origin is."""
    search = _Search(surface, min(most_m, share * diagonal_m(surface)))
    for axis in (*np.eye(3)[::-1], *np.linalg.eigh(search.moments)[1].T):
        if all(search.fits(_about(axis, angle_rad)) for angle_rad in _ODD_TURNS_RAD):
            frame = _frame(axis, np.eye(3)[np.abs(axis).argmin()])[:, [1, 2, 0]]
            flips = [each for each in [_about(frame[:, 0], np.pi)] if search.fits(each)]
            return Symmetry((IDENTITY, *map(search.pose, flips)), Pose(search.centre_m, frame))
    found: list[Array] = [np.eye(3)]
    tried = found.copy()
    for rotation in search.candidates():
        if len(tried) < _MOST_TRIED and _is_new(rotation, tried):
            tried.append(rotation)
            better = search.refined(rotation)
            if better is None or not _is_new(better, found):
                continue
            # A small turn that is no symmetry may be within the tolerance, but not thrice over.
            step = better @ _nearest(better, found).T
            if search.fits(better) and search.fits(np.linalg.matrix_power(step, 3)):
                found.append(better)
    return Symmetry((IDENTITY, *map(search.pose, found[1:])))


class _Search:
    def __init__(self, surface: Surface, within_m: float) -> None:
        self._samples, self._within_m = Samples(surface, 3000, every_face=True), within_m
        triangles_m = self._samples.triangles_m
        areas = np.linalg.norm(area_vectors(triangles_m), axis=1)
        self.centre_m = areas @ triangles_m.mean(axis=1) / areas.sum()
        # The middles of its edges give a triangle's second moments exactly.
        middles_m = (triangles_m + np.roll(triangles_m, 1, axis=1)) / 2 - self.centre_m
        self.moments = np.einsum("i,ijk,ijl->kl", areas / areas.sum() / 3, middles_m, middles_m)
        self._corners_m = surface.vertices_m[convex_hull(surface.vertices_m).vertices]
        self._few_m = self._samples.points_m[:3000:30]

    def pose(self, rotation: Array) -> Pose:
        return Pose(self.centre_m - rotation @ self.centre_m, rotation)

    def fits(self, rotation: Array) -> bool:
        within_m, pose = self._within_m, self.pose(rotation)
        return self._keeps_moments(rotation) and all(
            self._samples.furthest_m(pose.apply(points_m), within_m, within_m) <= within_m
            for points_m in (self._few_m, self._corners_m, self._samples.points_m)
        )

    def candidates(self) -> Iterator[Array]:
        """A symmetry takes two outstanding corners to two others that stand alike."""
        arms_m, slack_m = self._corners_m - self.centre_m, self._within_m
        radii_m = np.linalg.norm(arms_m, axis=1)
        first = radii_m.argmax()
        second = np.linalg.norm(np.cross(arms_m, arms_m[first]), axis=1).argmax()
        span_m = np.linalg.norm(arms_m[first] - arms_m[second])
        ones, others = (
            np.argsort(off_m := np.abs(radii_m - radii_m[each]))[
                : min((off_m < slack_m).sum(), 200)
            ]
            for each in (first, second)
        )
        spans_m = np.linalg.norm(arms_m[ones, None] - arms_m[others], axis=2)
        misfit_m = np.abs(spans_m - span_m) + np.abs(radii_m[others] - radii_m[second])
        misfit_m += np.abs(radii_m[ones, None] - radii_m[first])
        start = _frame(arms_m[first], arms_m[second])
        for pair in np.argsort(misfit_m, axis=None)[: min((misfit_m < 3 * slack_m).sum(), 3000)]:
            one, other = divmod(int(pair), len(others))
            rotation = _frame(arms_m[ones[one]], arms_m[others[other]]) @ start.T
            if np.linalg.det(rotation) > 0.5 and self._keeps_moments(rotation):
                yield rotation

    def refined(self, rotation: Array) -> Array | None:
        """By a few steps of point-to-plane ICP. None if it is far from fitting."""
        exactly_m = self._within_m / 50
        moved_m = self.pose(rotation).apply(self._few_m)
        if self._samples.furthest_m(moved_m, exactly_m, exactly_m) <= exactly_m:
            return rotation
        for _ in range(3):
            moved_m = self.pose(rotation).apply(self._few_m)
            gaps_m = self._samples.near_m(moved_m) - moved_m
            worst_m = np.linalg.norm(gaps_m, axis=1).max()
            if worst_m > 4 * self._within_m:
                return None
            normals = units(self._samples.normals[:3000:30] @ rotation.T)
            levers_m = np.cross(moved_m - self.centre_m, normals)
            step = np.linalg.lstsq(levers_m, np.vecdot(gaps_m, normals), rcond=0.02)[0]
            rotation = Rotation.from_rotvec(step).as_matrix() @ rotation
        return rotation

    def _keeps_moments(self, rotation: Array) -> bool:
        change = np.abs(rotation @ self.moments @ rotation.T - self.moments).max()
        return bool(change < 4 * self._within_m * np.sqrt(self.moments.trace()))


def _is_new(rotation: Array, known: list[Array]) -> bool:
    return turn_rad(rotation, _nearest(rotation, known)) > _DISTINCT_RAD


def _nearest(rotation: Array, known: list[Array]) -> Array:
    return known[np.einsum("ijk,jk->i", np.array(known), rotation).argmax()]


def _about(axis: Array, angle_rad: float) -> Array:
    return Rotation.from_rotvec(axis * angle_rad).as_matrix()


def _frame(along: Array, toward: Array) -> Array:
    x, z = unit(along), unit(np.cross(unit(along), unit(toward)))
    return np.column_stack([x, np.cross(z, x), z])
