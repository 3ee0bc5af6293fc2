"""Ordered points, shape (n, 3), measured by arc length from the first."""

import numpy as np

from twinloop_types.geometry import Array, unit


def arc_lengths_m(points_m: Array) -> Array:
    steps_m = np.linalg.norm(np.diff(points_m, axis=0), axis=1)
    return np.concatenate([[0.0], np.cumsum(steps_m)])


def length_m(points_m: Array) -> float:
    return float(arc_lengths_m(points_m)[-1])


def point_at(points_m: Array, arc_m: float | Array) -> Array:
    """The point or points at these arc lengths, clamped to the ends."""
    arcs_m = arc_lengths_m(points_m)
    return np.stack([np.interp(arc_m, arcs_m, column) for column in points_m.T], axis=-1)


def direction_at(points_m: Array, arc_m: float, span_m: float) -> Array:
    """The unit chord over `span_m` around an arc length, towards the last point."""
    return unit(point_at(points_m, arc_m + span_m / 2) - point_at(points_m, arc_m - span_m / 2))


def resample(points_m: Array, count: int) -> Array:
    return point_at(points_m, np.linspace(0.0, length_m(points_m), count))


def project(points_m: Array, queries_m: Array) -> tuple[Array, Array]:
    """For each query, the arc length of the nearest place on the line and the distance to it."""
    starts_m, edges_m = points_m[:-1], np.diff(points_m, axis=0)
    squares = np.maximum(np.einsum("ij,ij->i", edges_m, edges_m), 1e-18)
    along = queries_m @ edges_m.T - np.einsum("ij,ij->i", starts_m, edges_m)
    fractions = np.clip(along / squares, 0.0, 1.0)
    # |q - s - f e|², expanded so that no (queries, edges, 3) array is built.
    to_starts = (
        np.einsum("ij,ij->i", queries_m, queries_m)[:, None]
        - 2 * queries_m @ starts_m.T
        + np.einsum("ij,ij->i", starts_m, starts_m)
    )
    misses = to_starts - fractions * (2 * along - fractions * squares)
    rows, nearest = np.arange(len(queries_m)), misses.argmin(axis=1)
    arcs_m = arc_lengths_m(points_m)[nearest] + fractions[rows, nearest] * np.sqrt(squares[nearest])
    return arcs_m, np.sqrt(np.maximum(misses[rows, nearest], 0.0))


def spread(values: Array, count: int) -> Array:
    """Rows given at even steps, at `count` even steps over the same span."""
    places = np.arange(count) * ((len(values) - 1) / (count - 1))
    before = np.minimum(places.astype(int), len(values) - 2)
    return values[before] + (places - before)[:, None] * (values[before + 1] - values[before])


def facing(points_m: Array, other_m: Array) -> Array:
    """These points, from the end that makes them run the same way as another line's."""
    like_m = spread(other_m, len(points_m))
    return min(points_m, points_m[::-1], key=lambda each_m: float(np.square(each_m - like_m).sum()))
