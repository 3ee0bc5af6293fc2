"""What the search needs to know of a shape, worked out once."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from hardware_profiles.shapes.visible import surface_of
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Array, Pose, turn_rad, units, yaw_rotation
from twinloop_types.shapes import Shape, Surface, Symmetry

MAX_RESTS = 12
TOP_SHARE = 0.98
_SAMPLES = 30_000
_VOXELS = 200_000
_BORDER_M = 0.008
_SAME_REST_RAD = np.radians(20)
_SETTLES_RAD = np.radians(12)
_YAWS = 24
_ALIKE_M, _ALIKE_SHARE, _MOST_ALIKE = 0.001, 0.75, 4
_SOLE_M, _FLAT_RAD, _LEAST_SOLE = 0.0005, 0.002, 0.03
_MOST_CORNERS = 600
_DOWN = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False)
class Rest:
    """One way to lie on a level plane."""

    rotations: Array
    """At each of the yaws that look different."""
    middle_m: float
    """How high the model's origin then is."""
    top_m: float
    bulk_m: float
    """The height that nearly all of its surface is below. A thin top may not show in an image."""
    feet_m: Array
    """The outermost points that touch, in the model's frame."""
    flat: bool
    """It lies on a plane face, and so at exactly this tilt."""
    may_tilt: bool = True


class Model:
    """A shape about its own middle, since a mesh's origin may lie anywhere."""

    def __init__(self, shape: Shape) -> None:
        surface = surface_of(shape)
        a, b, c = surface.vertices_m[surface.faces].transpose(1, 0, 2)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        # The surface's centroid is a point that every symmetry leaves where it is.
        self.entity_from_model = Pose(np.average(a + b + c, 0, areas) / 3, np.eye(3))
        inverse = self.entity_from_model.inverse()
        self.surface = Surface(inverse.apply(surface.vertices_m), surface.faces)
        self.symmetry, self.exact = (
            Symmetry(
                tuple(inverse @ turn @ self.entity_from_model for turn in each.turns),
                each.axis and inverse @ each.axis,
            )
            for each in (shape.symmetry, shape.exact)
        )
        self.spacing_m = float(np.sqrt(areas.sum() / 2 / _SAMPLES))
        self.radius_m = float(np.linalg.norm(self.surface.vertices_m, axis=1).max())

    @cached_property
    def samples(self) -> tuple[Array, Array]:
        """Points and their normals. Any run of them from the first is spread evenly."""
        a, b, c = self.surface.vertices_m[self.surface.faces].transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        areas = np.linalg.norm(normals, axis=1).cumsum()
        which, out, across = (_halton(base)[:, None] for base in (2, 3, 5))
        at = np.searchsorted(areas, which[:, 0] * areas[-1])
        points_m = a[at] + np.sqrt(out) * (b[at] - a[at] + across * (c[at] - b[at]))
        return points_m.astype(np.float32), units(normals[at]).astype(np.float32)

    def nearest(self, points_m: Array) -> tuple[Array, Array]:
        """For each point, a sample within about a voxel of the nearest, and its normal."""
        low_m, voxel_m, grid = self._grid
        at = ((points_m - low_m) / voxel_m).astype(np.intp)
        index = grid.take(np.ravel_multi_index(tuple(np.moveaxis(at, -1, 0)), grid.shape, "clip"))
        return self.samples[0].take(index, axis=0), self.samples[1].take(index, axis=0)

    @cached_property
    def tree(self) -> KDTree:
        """Of the samples, for when a voxel is too coarse."""
        return KDTree(self.samples[0], balanced_tree=False)

    @cached_property
    def diameter_m(self) -> float:
        """The greatest distance between two of its points, to within a percent or so."""
        vertices_m, ways = self.surface.vertices_m, np.random.default_rng(0).normal(size=(200, 3))
        return float(np.ptp(vertices_m @ units(ways).T, axis=0).max())

    @property
    def voxel_m(self) -> float:
        return self._grid[1]

    def apart_m(self, pose: Pose, other: Pose) -> float:
        """At most how far any point of the shape is from its like in the other pose."""
        pose = self.exact.nearest(pose, other)
        turned_m = self.radius_m * turn_rad(pose.rotation, other.rotation)
        return float(np.linalg.norm(pose.position_m - other.position_m)) + turned_m

    @cached_property
    def look_alikes(self) -> list[Pose]:
        """Turns that are no exact symmetry, but leave most of the surface where it was."""
        points_m, turns = self.samples[0][:300], list(self.symmetry.turns)
        for axes in (np.eye(3), np.linalg.eigh(self.inertia_m2)[1]):
            along_m = self.surface.vertices_m @ axes
            middle_m = axes @ (along_m.min(axis=0) + along_m.max(axis=0)) / 2
            for rotation in axes @ Rotation.create_group("O").as_matrix() @ axes.T:
                turns.append(Pose(middle_m - rotation @ middle_m, rotation))
        moved_m = np.array([turn.apply(points_m) for turn in turns])
        off_m = np.linalg.norm(self.nearest(moved_m)[0] - moved_m, axis=2)
        shares = (off_m < _ALIKE_M + self.voxel_m).mean(axis=1)
        kept = [IDENTITY]
        for at in np.argsort(-shares, kind="stable")[: (shares > _ALIKE_SHARE).sum()]:
            if all(self.apart_m(turns[at], each) > self.radius_m / 2 for each in kept):
                kept.append(turns[at])
            if len(kept) > _MOST_ALIKE:
                break
        return kept[1:]

    @cached_property
    def inertia_m2(self) -> Array:
        """A small turn `w` moves its surface by a mean square of w · inertia · w."""
        points_m = self.samples[0][:2000].astype(float)
        moments = points_m.T @ points_m / len(points_m)
        return np.trace(moments) * np.eye(3) - moments

    @cached_property
    def upright(self) -> Rest:
        """As a fixture stands, whether or not it would stay so by itself."""
        return replace(self._rest(_DOWN), may_tilt=False)

    @cached_property
    def rests(self) -> list[Rest]:
        """With z up, as it settles from there; then on its other stable faces, the lowest first."""
        downs = self._stable_downs()
        settled = [down for down in downs if down @ _DOWN > np.cos(_SETTLES_RAD)]
        kept = [max(settled, key=lambda down: down @ _DOWN, default=_DOWN)]
        for down in downs:
            if len(kept) < MAX_RESTS and self._least_angle_rad(down, kept) > _SAME_REST_RAD:
                kept.append(down)
        return [self._rest(down) for down in kept]

    @cached_property
    def _grid(self) -> tuple[Array, float, np.ndarray]:
        points_m = self.samples[0]
        low_m, sides_m = points_m.min(axis=0) - _BORDER_M, np.ptp(points_m, axis=0) + 2 * _BORDER_M
        voxel_m = float(np.cbrt(sides_m.prod() / _VOXELS))
        held = np.full(np.ceil(sides_m / voxel_m).astype(int), -1, np.int32)
        held[tuple(((points_m - low_m) / voxel_m).astype(int).T)] = np.arange(len(points_m))
        nearest = distance_transform_edt(held < 0, return_distances=False, return_indices=True)
        return low_m, voxel_m, held[tuple(nearest)]

    def _stable_downs(self) -> Array:
        """The normals of the hull's faces that the centre of mass lies over."""
        a, b, c = self.surface.vertices_m[self.surface.faces].transpose(1, 0, 2)
        volumes = np.einsum("ij,ij->i", a, np.cross(b, c))
        centre_m = np.average(a + b + c, 0, volumes) / 4 if volumes.sum() > 0 else np.zeros(3)
        corners_m = self.surface.vertices_m[
            ConvexHull(self.surface.vertices_m, False, "QJ").vertices
        ]
        if len(corners_m) > _MOST_CORNERS:
            ways = np.random.default_rng(0).normal(size=(3, _MOST_CORNERS))
            corners_m = corners_m[np.unique((corners_m @ ways).argmax(axis=0))]
        planes = ConvexHull(corners_m - centre_m, False, "QJ").equations
        normals, heights_m = planes[:, :3], -planes[:, 3]
        outside_m = ((normals * heights_m[:, None]) @ normals.T - heights_m).max(axis=1)
        stable = np.flatnonzero(outside_m < 1e-3 * self.radius_m)
        return normals[stable[np.argsort(heights_m[stable], kind="stable")]]

    def _least_angle_rad(self, down: Array, others: list[Array]) -> float:
        """Between any direction that is like `down`, and any of the others."""
        alike = np.array([turn.rotation for turn in self.exact.turns]) @ down
        if axis := self.exact.axis:
            ours, theirs = (
                np.arccos((each @ axis.rotation[:, 2]).clip(-1, 1))
                for each in (alike, np.array(others))
            )
            return float(np.abs(ours[:, None] - theirs).min())
        return float(np.arccos(min((alike @ np.transpose(others)).max(), 1)))

    def _rest(self, down: Array) -> Rest:
        lying = Rotation.align_vectors(_DOWN, down)[0].as_matrix()
        corners_m = self.surface.vertices_m @ lying.T
        low_m, high_m = corners_m[:, 2].min(), corners_m[:, 2].max()
        sole_m = corners_m[corners_m[:, 2] < low_m + _SOLE_M]
        ways = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
        feet_m = sole_m[(sole_m[:, :2] @ ways).argmax(axis=0)] @ lying
        axis, level = self.exact.axis, np.cos(_SETTLES_RAD / 2)
        folds = sum(down @ turn.rotation @ down > level for turn in self.exact.turns)
        if axis:  # Standing on an end, every yaw is alike. Lying, both ends may be.
            along = axis.rotation[:, 2]
            reversible = any(along @ turn.rotation @ along < 0 for turn in self.exact.turns)
            folds = (
                _YAWS if abs(along @ down) > level else 1 + (reversible and abs(along @ down) < 0.1)
            )
        yaws_rad = np.linspace(0, 2 * np.pi / folds, -(-_YAWS // folds), endpoint=False)
        rotations = np.array([yaw_rotation(yaw_rad) @ lying for yaw_rad in yaws_rad])
        points_m, normals = self.samples
        sole = (normals @ down > np.cos(_FLAT_RAD)) & (points_m @ down > -low_m - _SOLE_M)
        flat = bool(sole.mean() > _LEAST_SOLE)
        bulk_m = float(np.quantile(points_m[:2000] @ -down, TOP_SHARE) - low_m)
        return Rest(rotations, float(-low_m), float(high_m - low_m), bulk_m, feet_m, flat)


@cache
def _halton(base: int) -> Array:
    """One axis of Halton's sequence. SciPy's would add 0.6 s to the start of every process."""
    powers = base ** np.arange(15)
    return np.arange(1, _SAMPLES + 1)[:, None] // powers % base @ (1 / (base * powers))


@lru_cache(maxsize=64)
def model_of(shape: Shape) -> Model:
    return Model(shape)


def told_off_m(entity: Entity) -> float:
    """At most how far any point of it is from where it is told to be."""
    within_m, within_rad = entity.told_within or (0.0, 0.0)
    return within_m + within_rad * float(
        np.linalg.norm(surface_of(entity.shape).vertices_m, axis=1).max()
    )
