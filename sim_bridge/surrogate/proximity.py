"""Finds the faces that are near each other, and their nearest points. It has no gradient.

Two convex bodies are viewed along the axis that best separates them. Where a triangle of one then
overlaps a triangle of the other, they are nearest at a vertex or where two creases cross. Measured
along that axis, a gap keeps its sign when the bodies sink into each other.
"""

from typing import NamedTuple

import numpy as np

from sim_bridge.surrogate.motion import STEP_S, Motion
from sim_bridge.surrogate.solids import Bodies, Indices
from twinloop_types.geometry import Array

MARGIN_M = 0.01
AHEAD_S = 1.5 * STEP_S
"""Faces are paired if they are closing fast enough to come within the margin in this time."""
_FACING = 0.1
"""The least cosine between the axis and a face that counts."""
_CROSSING = 0.15
"""The least sine between two creases that count. Vertices stand in for more parallel ones."""
_FACE_BONUS_M = 0.0003
"""A face's normal is the axis unless two creases give one that is better by this."""
_ON_BORDER = 1e-5
_FROM_SHARES = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])
"""The first corner has the weight that the other two leave."""


class Contacts(NamedTuple):
    """The edges from face to face. An axis of length 2 is over the two bodies."""

    bodies: Indices
    corners: Indices
    """Of each body's triangle, among its own vertices."""
    weights: Array
    """Of those corners, that give the nearest point."""
    spans: Array
    """Two directions, each fixed in a body. Their cross product points to the first body."""
    span_sides: Indices
    """Which of the two bodies each is fixed in."""
    slide: Array
    """The weights' derivative by a sideways shift of the second body, in the table's frame."""


def scene_pairs(scenes: Indices, bodies: Bodies) -> Indices:
    """The bodies that could meet, without the table. `scenes` numbers each body's, and rises."""
    pairs = [np.empty((0, 2), int)]
    for apart in range(1, np.bincount(scenes[1:]).max()):
        first = 1 + np.flatnonzero(scenes[1:-apart] == scenes[1 + apart :])
        pairs.append(np.column_stack([first, first + apart]))
    every = np.concatenate(pairs)
    return every[~bodies.driven[every].all(axis=1)]


def find_contacts(bodies: Bodies, motion: Motion, pairs: Indices) -> Contacts:
    position_m, rotation, velocity_m_s, spin_rad_s = motion
    arms_m = bodies.vertices_m @ rotation.swapaxes(1, 2)
    found = [_on_table(bodies, motion, arms_m)]
    closing_m_s = _norm(np.diff(velocity_m_s[pairs], axis=1)[:, 0])
    closing_m_s += (_norm(spin_rad_s) * bodies.radius_m)[pairs].sum(axis=1)
    reach_m = MARGIN_M + AHEAD_S * closing_m_s
    apart_m = _norm(np.diff(position_m[pairs], axis=1)[:, 0]) - bodies.radius_m[pairs].sum(axis=1)
    if (near := apart_m < reach_m).any():
        found += _between(bodies, motion, arms_m + position_m[:, None], pairs[near], reach_m[near])
    return Contacts(*map(np.concatenate, zip(*found, strict=True)))


def _on_table(bodies: Bodies, motion: Motion, arms_m: Array) -> Contacts:
    spin_rad_s = motion.spin_rad_s[:, None]
    rising_m_s = motion.velocity_m_s[:, 2:] + _cross_2d(spin_rad_s, arms_m)
    ahead_m = motion.position_m[:, 2:] + arms_m[..., 2] + AHEAD_S * np.minimum(rising_m_s, 0)
    body, vertex = np.nonzero((ahead_m < MARGIN_M) & bodies.is_vertex & ~bodies.driven[:, None])
    count = len(body)
    corners, weights = np.zeros((count, 2, 3), int), np.zeros((count, 2, 3))
    corners[:, 0, 0], weights[:, 0, 0] = vertex, 1
    return Contacts(
        bodies=np.column_stack([body, np.zeros_like(body)]),
        corners=corners,
        weights=weights,
        spans=np.broadcast_to(np.eye(3)[:2], (count, 2, 3)),
        span_sides=np.ones((count, 2), int),
        slide=np.zeros((count, 2, 3, 3)),
    )


class _View(NamedTuple):
    """Pairs of bodies, seen along their axes: z points to the first."""

    pairs: Indices
    frame: Array
    spans: Array
    span_sides: Indices
    points_m: Array
    facing: Array
    reach_m: Array

    def contacts(self, pair: Indices, corners: Indices, weights: Array, slide: Array) -> Contacts:
        """Those within reach. `slide` is in the view's plane."""
        heights_m = np.take_along_axis(self.points_m[pair, ..., 2], corners, axis=2)
        first_m, second_m = (heights_m * weights).sum(axis=2).T
        kept = first_m - second_m < self.reach_m[pair]
        pair, plane = pair[kept], self.frame[pair[kept], :2]
        return Contacts(
            self.pairs[pair],
            corners[kept],
            weights[kept],
            self.spans[pair],
            self.span_sides[pair],
            slide[kept] @ plane[:, None],
        )


def _between(
    bodies: Bodies, motion: Motion, points_m: Array, pairs: Indices, reach_m: Array
) -> list[Contacts]:
    to_table = motion.rotation[pairs].swapaxes(2, 3)
    normals = bodies.normals[pairs] @ to_table
    apart_m, spans, sides = _best_axes(bodies, pairs, to_table, normals, points_m[pairs])
    near = np.flatnonzero(apart_m < reach_m)
    if not len(near):
        return []
    pairs, spans, sides = pairs[near], spans[near], sides[near]
    along, other = (spans[:, :, None] @ to_table[near[:, None], sides])[:, :, 0].swapaxes(0, 1)
    axis = _units(np.cross(along, other))
    frame = np.stack([along, np.cross(axis, along), axis], axis=1)
    facing = (normals[near] @ axis[:, None, :, None])[..., 0] * [[-1], [1]] > _FACING
    seen_m = points_m[pairs] @ frame.swapaxes(1, 2)[:, None]
    view = _View(pairs, frame, spans, sides, seen_m, facing, reach_m[near])
    return [_vertices_on_faces(bodies, view), _crossed_creases(bodies, view)]


def _best_axes(
    bodies: Bodies, pairs: Indices, to_table: Array, normals: Array, points_m: Array
) -> tuple[Array, Array, Indices]:
    """For each pair: how far apart they are along the best axis, and that axis as two spans."""
    count, faces, row = len(pairs), normals.shape[2], np.arange(len(pairs))
    directions = bodies.directions[pairs] @ to_table
    crossed = np.cross(directions[:, 0, :, None], directions[:, 1, None]).reshape(count, -1, 3)
    sines = _norm(crossed)
    crossed /= np.maximum(sines, 1e-9)[..., None]
    axes = np.concatenate([-normals[:, 0], normals[:, 1], crossed, -crossed], axis=1)
    heights_m = points_m @ axes.swapaxes(1, 2)[:, None]
    apart_m = heights_m[:, 0].min(axis=1) - heights_m[:, 1].max(axis=1)
    apart_m[:, 2 * faces :] -= np.tile(np.where(sines > _CROSSING, _FACE_BONUS_M, np.inf), 2)
    best = apart_m.argmax(axis=1)

    side, face = np.divmod(np.minimum(best, 2 * faces - 1), faces)
    owner = pairs[row, side]
    corners_m = bodies.vertices_m[owner[:, None], bodies.triangles[owner, face]]
    of_face = _units(corners_m[:, 1:] - corners_m[:, :1])
    size = directions.shape[2]
    flipped, *which = np.unravel_index(np.maximum(best - 2 * faces, 0), (2, size, size))
    of_creases = bodies.directions[pairs, np.column_stack(which)]

    is_face = best < 2 * faces
    spans = np.where(is_face[:, None, None], of_face, of_creases)
    spans[np.where(is_face, side == 0, flipped == 1), 0] *= -1
    return apart_m[row, best], spans, np.where(is_face[:, None], side[:, None], [0, 1])


def _vertices_on_faces(bodies: Bodies, view: _View) -> Contacts:
    count, rows = len(view.pairs), np.arange(len(view.pairs))[:, None, None, None]
    triangles = bodies.triangles[view.pairs]
    in_front = np.zeros(view.points_m.shape[:3], bool)
    pair, side, face = np.nonzero(view.facing)
    in_front[pair[:, None], side[:, None], triangles[pair, side, face]] = True
    # The second axis is the vertex's body; its triangles are the other's.
    corners_m = view.points_m[rows, np.array([1, 0])[:, None, None], triangles[:, ::-1], :2]
    origin_m, sides_m = corners_m[..., 0, :], corners_m[..., 1:, :] - corners_m[..., :1, :]
    areas_m2 = np.where(view.facing[:, ::-1], _cross_2d(*np.moveaxis(sides_m, 3, 0)), np.nan)
    from_m = view.points_m[:, :, :, None, :2] - origin_m[:, :, None]
    second = _cross_2d(from_m, sides_m[:, :, None, :, 1]) / areas_m2[:, :, None]
    third = _cross_2d(sides_m[:, :, None, :, 0], from_m) / areas_m2[:, :, None]
    inside = np.minimum(np.minimum(second, third), 1 - second - third) > -_ON_BORDER
    pair, side, vertex = np.nonzero(inside.any(axis=3) & in_front & bodies.is_vertex[view.pairs])
    face, count = inside[pair, side, vertex].argmax(axis=1), len(pair)
    second, third = second[pair, side, vertex, face], third[pair, side, vertex, face]

    corners, weights = np.zeros((count, 2, 3), int), np.zeros((count, 2, 3))
    row = np.arange(count)
    corners[row, side, 0], weights[row, side, 0] = vertex, 1
    corners[row, 1 - side] = triangles[pair, 1 - side, face]
    weights[row, 1 - side] = np.column_stack([1 - second - third, second, third])
    slide, others_m = np.zeros((count, 2, 3, 2)), sides_m[pair, side, face, ::-1]
    scale = (2 * side - 1) / areas_m2[pair, side, face]
    slide[row, 1 - side] = _FROM_SHARES @ (
        _square_to(others_m) * [[1], [-1]] * scale[:, None, None]
    )
    return view.contacts(pair, corners, weights, slide)


def _crossed_creases(bodies: Bodies, view: _View) -> Contacts:
    creases = bodies.creases[view.pairs]
    rows, sides = np.arange(len(creases))[:, None, None, None], np.arange(2)[:, None, None]
    counts = view.facing[rows, sides, creases[..., 2:]].any(axis=3) & bodies.is_crease[view.pairs]
    ends_m = view.points_m[rows, sides, creases[..., :2], :2]
    along_m = ends_m[..., 1, :] - ends_m[..., 0, :]
    first_m, second_m, lengths_m = along_m[:, 0, :, None], along_m[:, 1, None], _norm(along_m)
    areas_m2 = _cross_2d(first_m, second_m)
    crosses = np.abs(areas_m2) > _CROSSING * lengths_m[:, 0, :, None] * lengths_m[:, 1, None]
    areas_m2 = np.where(crosses & counts[:, 0, :, None] & counts[:, 1, None], areas_m2, np.nan)
    between_m = ends_m[:, 1, None, :, 0] - ends_m[:, 0, :, None, 0]
    shares = np.stack([_cross_2d(between_m, each) / areas_m2 for each in (second_m, first_m)], -1)
    pair, first, second = np.nonzero((np.abs(shares - 0.5) < 0.5 - _ON_BORDER).all(axis=3))

    shares = shares[pair, first, second]
    weights = np.stack([1 - shares, shares, 0 * shares], axis=2)
    corners = np.stack([creases[pair, 0, first], creases[pair, 1, second]], axis=1)[..., [0, 1, 1]]
    others_m = np.stack([along_m[pair, 1, second], along_m[pair, 0, first]], axis=1)
    rates = _square_to(others_m) / areas_m2[pair, first, second, None, None]
    return view.contacts(pair, corners, weights, _FROM_SHARES[:, :1] * rates[:, :, None])


def _square_to(vectors: Array) -> Array:
    return vectors[..., ::-1] * [1, -1]


def _cross_2d(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _norm(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def _units(vectors: Array) -> Array:
    return vectors / _norm(vectors)[..., None]
