"""What the sight of the arm at rest says about the camera's errors.

The hand counts for most, since what is seen should come out where the hand will reach it. Each
other link may be further off, as the joints' zeros and the links' lengths are.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from perception_bridge.arm import HAND, Links
from perception_bridge.cell_errors import TOOL_LENGTH, CellErrors, Clue
from perception_bridge.objects.depth import MAD_TO_SIGMA
from perception_bridge.optics import Warp
from perception_bridge.parts.alignment import approach, matches_with
from perception_bridge.parts.fitting import OUTLIER_SIGMAS, Matches
from perception_bridge.parts.render import Rendering
from perception_bridge.parts.view import MAX_ERROR_M, View, smoothed
from twinloop_types.geometry import IDENTITY, Array, unit
from twinloop_types.shapes import Surface

_HAND_SIGMA_M, _LINK_SIGMA_M = 0.00025, 0.0006
_TURN_SIGMA_RAD, _GIRTH_SIGMA_M = 0.0012, 0.0002
_LEAST_PIXELS, _LEAST_MATCHES = 500, 20
_SLACKS_M = (0.002, 0.0005, 0.0)
_SAME_POSTURE_M = 0.03


@dataclass(frozen=True, eq=False)
class Posture:
    clue: Clue
    tool_m: Array
    """In the robot's frame."""
    sigma_m: float
    """How unlike its model the arm looks. Every posture shares that error."""


def by_arm(
    view: View, warp: Warp, arm: Links, guess: CellErrors, solve: Callable[[Clue], CellErrors]
) -> Posture | None:
    """None if too little of it is seen. `solve` makes a better guess with a clue."""

    def seen() -> Surface:
        return Surface(
            guess.seen_m(arm.surface.vertices_m + _extension_m(arm, arm.of_vertex, guess)),
            arm.surface.faces,
        )

    rendering = view.render(surface := seen(), IDENTITY)
    if rendering is None or (on := np.isfinite(rendering.depth_m)).sum() < _LEAST_PIXELS:
        return None
    pivot = IDENTITY.shifted(view.points_m(rendering.window, on, rendering.depth_m).mean(axis=0))
    centred = Surface(surface.vertices_m - pivot.position_m, surface.faces)
    if (near := approach(view, centred, pivot, MAX_ERROR_M)) is None:
        return None
    offset = near @ pivot.inverse()
    for slack_m in _SLACKS_M:
        rendering = view.render(seen(), offset)
        matches = rendering and matches_with(view, rendering, slack_m)
        if (
            not (rendering and matches)
            or (unlike_m := unlike_model_m(view, rendering, _LINK_SIGMA_M)) is None
        ):
            return None
        unlike_m *= not slack_m  # Until the last round, it is mostly the guess that is off.
        links = arm.of_vertex[arm.surface.faces[_faces_at(view, rendering, matches.points_m), 0]]
        robot_m = guess.robot_m(offset.inverse().apply(matches.points_m))
        robot_m -= _extension_m(arm, links, guess)
        clue = _clue(view, warp, arm, guess, matches, robot_m, links, unlike_m)
        guess, offset = solve(clue), IDENTITY
    return Posture(clue, arm.tool.position_m, math.hypot(unlike_m or 0.0, _HAND_SIGMA_M))


def spread_out(newest: Posture, others: Sequence[Posture], most: int) -> list[Posture]:
    """The newest, and those of the others that are furthest from it and from each other."""
    kept, left = [newest], list(others)
    while left and len(kept) < most:
        gaps_m = [min(np.linalg.norm(a.tool_m - b.tool_m) for b in kept) for a in left]
        if max(gaps_m) < _SAME_POSTURE_M:
            break
        kept.append(left.pop(int(np.argmax(gaps_m))))
    return kept


def _extension_m(arm: Links, links: np.ndarray, errors: CellErrors) -> Array:
    """How far the error of the tool's length moves a point of each of these links."""
    return np.outer(links == HAND, errors.values[TOOL_LENGTH] * arm.tool.rotation[:, 2])


def unlike_model_m(view: View, rendering: Rendering, allowed_m: float) -> float | None:
    """The misfit beyond noise and `allowed_m`: a model is only so much like the robot."""
    depth_m = view.depth_m[rendering.window]
    if (on := np.isfinite(depth_m - rendering.depth_m)).sum() < _LEAST_PIXELS:
        return None
    misfit_m = MAD_TO_SIGMA * np.median(np.abs(smoothed(depth_m - rendering.depth_m)[on]))
    noise_m = view.smooth_noise_at_1m_m * np.median(depth_m[on]) ** 2
    return float(np.sqrt(max(misfit_m**2 - noise_m**2 - allowed_m**2, 0.0)))


def _faces_at(view: View, rendering: Rendering, points_m: Array) -> np.ndarray:
    pixels = view.intrinsics.pixels(view.cell_from_camera.inverse().apply(points_m))
    corner = [each.start for each in rendering.window]
    rows, columns = (np.rint(pixels[:, ::-1]).astype(int) - corner).T
    return rendering.shown[rendering.faces[rows, columns]]


def _clue(
    view: View,
    warp: Warp,
    arm: Links,
    guess: CellErrors,
    matches: Matches,
    robot_m: Array,
    links: np.ndarray,
    unlike_m: float,
) -> Clue:
    """With each link's own errors solved for and left out."""
    normals, count = matches.normals, len(guess.values)

    def along_m(errors: CellErrors) -> Array:
        return np.vecdot(errors.seen_m(robot_m + _extension_m(arm, links, errors)), normals)

    rows = guess.derivatives(along_m)
    gaps_m = matches.errors_m + np.vecdot(matches.points_m, normals) - along_m(guess)
    blocks: list[Array] = [np.zeros((count, count + 1))]
    for link in np.flatnonzero(np.bincount(links) >= _LEAST_MATCHES):
        on, hand = links == link, link == HAND
        points_m, facing = matches.points_m[on], normals[on]
        middle_m = points_m.mean(axis=0)
        pivot_m = guess.seen_m(arm.tool.position_m) if hand else middle_m
        sight = unit(middle_m - view.cell_from_camera.position_m)
        own = np.c_[
            facing * np.hypot(_HAND_SIGMA_M if hand else _LINK_SIGMA_M, unlike_m),
            np.cross(points_m - pivot_m, facing) * _TURN_SIGMA_RAD,
            facing[:, 2] * _LINK_SIGMA_M * hand,  # Only its x and y define the frame.
            facing @ sight * warp.sigma_m(view, middle_m),
            np.full(len(facing), math.hypot(_GIRTH_SIGMA_M, unlike_m)),
        ]
        size = own.shape[1]
        system = np.c_[own, rows[on], gaps_m[on]] / matches.sigmas_m[on, None]
        system *= np.sqrt(_weights(system[:, :size], system[:, -1]))[:, None]
        prior = np.eye(size, system.shape[1])
        blocks.append(_triangular([prior, system])[size:, size:])
    reduced = _triangular(blocks)[:count]
    return Clue(reduced[:, :-1], reduced[:, :-1] @ guess.values + reduced[:, -1])


def _triangular(blocks: list[Array]) -> Array:
    """Fewer equations that say the same, with the first unknowns only in the first of them."""
    return np.asarray(np.linalg.qr(np.vstack(blocks), "r"))


def _weights(rows: Array, gaps: Array) -> Array:
    """Cauchy's, for what is left once the link has been moved to fit."""
    weights = np.ones(len(gaps))
    for _ in range(3):
        weighted = rows.T * weights
        motion = np.linalg.solve(weighted @ rows + 0.1 * np.eye(rows.shape[1]), weighted @ gaps)
        weights = 1 / (1 + ((gaps - rows @ motion) / OUTLIER_SIGMAS) ** 2)
    return weights
