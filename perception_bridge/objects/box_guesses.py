"""Rough poses for a box, from a flat patch that is taken for some of one of its faces."""

from itertools import permutations, product

import numpy as np

from hardware_profiles.shapes.hulls import hull_surface
from perception_bridge.parts.alignment import spread
from perception_bridge.parts.view import View
from twinloop_types.geometry import Array, Pose, unit, yaw_rotation

CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
UNIT_BOX = hull_surface(CORNERS)
_AROUND = np.exp(2j * np.pi * np.arange(48) / 48).view(float).reshape(-1, 2)
RIM = np.c_[_AROUND / np.abs(_AROUND).max(axis=1, keepdims=True), np.ones(48)] / 2
"""Points around the top of the unit box."""
_YAWS = np.array([yaw_rotation(each) for each in np.radians(np.arange(0, 360, 4))])
_MOST_GUESSES, _LEAST_SCORE, _RIVAL_SCORE, _APART_PX = 3, 0.4, 0.15, 4.0


def guess_boxes(view: View, normal: Array, face_m: Array, size_m: Array) -> list[Pose]:
    """The likeliest first. A cube has its z along the normal."""
    across = unit(np.cross(np.eye(3)[np.abs(normal).argmin()], normal))
    axes = np.column_stack([across, np.cross(normal, across), normal]) @ _YAWS
    orders = {tuple(size_m[each]): each for each in map(list, permutations((2, 1, 0)))}
    scores, poses = list[float](), list[Pose]()
    for order, way in product(orders.values(), (1, -1)):
        middles_m, at_each_yaw = _cornered(view, axes, spread(face_m, 400), size_m[order], way)
        turn = np.eye(3)[order]
        scores += list(at_each_yaw)
        poses += map(Pose, middles_m, axes @ turn * np.linalg.det(turn))
    least, apart_m = (
        max(max(scores) - _RIVAL_SCORE, _LEAST_SCORE),
        _APART_PX * view.pixel_m(face_m[0]),
    )
    kept: list[Pose] = []
    for at in np.argsort(scores)[::-1]:
        if scores[at] < least or len(kept) == _MOST_GUESSES:
            break
        corners_m = poses[at].apply(CORNERS * size_m)
        if all(
            (abs(each.inverse().apply(corners_m)) - size_m / 2).max() > apart_m for each in kept
        ):
            kept.append(poses[at])
    return kept


def _cornered(
    view: View, axes: Array, face_m: Array, size_m: Array, way: int
) -> tuple[Array, Array]:
    """At each yaw, the middle and the score of a box at one end of the patch, and on one flank.

    The rest of the patch may be a neighbour's, and the rest of the face may be hidden.
    """
    pixel_m, local_m = view.pixel_m(face_m[0]), face_m @ axes * [1, way, 1]
    x_m, y_m, z_m = np.moveaxis(local_m, -1, 0)
    front_m = x_m.max(axis=1)
    flank_m = np.where(front_m - 0.8 * size_m[0] < x_m.T, y_m.T, -np.inf).max(axis=0)
    middles_m = np.c_[front_m, flank_m, z_m.mean(axis=1)][:, None] - size_m / 2
    on = (np.abs(local_m - middles_m) < size_m / 2 + pixel_m)[..., :2].all(axis=2)
    middles_m, pixels_m = middles_m * [1, way, 1], np.array([pixel_m, pixel_m, 0])

    def free(points_m: Array) -> Array:
        beyond_m = view.beyond_m((middles_m + points_m) @ axes.mT)
        return (beyond_m > 2 * view.tolerance_m(view.range_m(face_m[0]))).mean(axis=1)

    inside_m = np.vstack(
        [RIM * (size_m - pixels_m), RIM[::3] * [1, 1, -1] * (size_m - 2 * pixel_m)]
    )
    # Free space around it counts for it, or it could lie across two tops of one height.
    scores = on.mean(axis=1) - 2 * free(inside_m) + free(RIM * (size_m + 6 * pixels_m)) / 2
    middles_m = (middles_m @ axes.mT)[:, 0]
    sunk = np.abs(view.up @ axes) @ size_m / 2 - view.heights_m(middles_m) > 3 * pixel_m
    return middles_m, scores - sunk
