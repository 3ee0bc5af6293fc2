"""What a depth image of the arm at rest, and of the table, says about the unknowns.

It works in nearness, which is 1 / depth: a plane is linear in it, and so are a stereo camera's
warp and noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from hardware_profiles.depth_warp import node_weights
from perception_bridge.objects.depth import MAD_TO_SIGMA
from perception_bridge.parts.alignment import spread
from twinloop_runtime.survey.arm import Posture
from twinloop_runtime.survey.estimate import Estimate
from twinloop_runtime.survey.unknowns import (
    CAMERA,
    DEPTH_SCALE,
    FOCAL_SCALE,
    GIRTH,
    WARP,
    WARP_NODES,
    Information,
)
from twinloop_types.geometry import Array, units
from twinloop_types.images import RgbdFrame

_TILES_ACROSS, _LEAST_TILES = 40, 20
_MOST_OF_HAND, _MOST_OF_ARM, _LEAST_OF_LINK = 3000, 2000, 30
_RAISED_M, _NEAR_M, _LIKE_M = 0.015, 0.02, 0.005
_GLANCING = 0.35
"""The cosine below which a pixel is too near an outline to be trusted."""
_TILE_SIGMA_M, _PIXEL_SIGMA_M, _LINK_SIGMA_M = 0.00015, 0.0002, 0.0001
"""What no averaging removes: from a tile of the table, a pixel, and one link in one image."""
_OUTLIER_SIGMAS, _NOISE_DOUBT = 4.5, 1.15


@dataclass(frozen=True, eq=False)
class Samples:
    pixels: Array
    """Columns and rows."""
    nearness: Array

    def __getitem__(self, which: np.ndarray) -> "Samples":
        return Samples(self.pixels[which], self.nearness[which])


@dataclass(frozen=True, eq=False)
class Sight:
    posture: Posture
    tiles: Samples
    """The mean of each, wherever the table may be."""
    arm: Samples
    noise_at_1m_m: float


class Match(NamedTuple):
    """How many pixels show the arm about where it is expected, and how many exactly there."""

    near: int
    exact: int


def sight_of(frame: RgbdFrame, posture: Posture, guess: Estimate, off_m: float = 0.0) -> Sight:
    """`frame` is as the camera gave it. The arm may be seen `off_m` from where it is expected."""
    read = frame.depth_mm > 0
    nearness = np.float32(1e3) / np.where(read, frame.depth_mm, np.inf).astype(np.float32)
    rays, camera = frame.intrinsics.every_ray, guess.camera
    plane = -guess.table.rotation[:, 2] @ camera.rotation / guess.heights_m(camera.position_m)
    flat = (rays.reshape(-1, 3) @ plane).reshape(read.shape) / (1 + guess.values[DEPTH_SCALE])
    tiles, noise = _tiles(np.where(read, nearness - flat, 0), read, flat)
    rows, columns = np.nonzero(
        nearness > flat * (1 + _RAISED_M / guess.heights_m(camera.position_m))
    )
    raised = Samples(np.c_[columns, rows], nearness[rows, columns].astype(float))
    guess.arm.place(guess.values, posture)
    near, on_hand = guess.arm.near(points_m(raised, guess), _NEAR_M + off_m)
    chosen = [
        spread(np.flatnonzero(on_hand), _MOST_OF_HAND),
        spread(np.flatnonzero(near & ~on_hand), _MOST_OF_ARM),
    ]
    return Sight(posture, tiles, raised[np.concatenate(chosen)], noise)


def points_m(samples: Samples, guess: Estimate) -> Array:
    warp = _warp_rows(samples, guess) @ guess.values[WARP]
    depth_m = 1 / ((1 + guess.values[DEPTH_SCALE]) * (samples.nearness + warp))
    return guess.camera.position_m + _rays(samples, guess) * depth_m[:, None]


def by_table(sight: Sight, guess: Estimate) -> Information | None:
    up, eye_m = guess.table.rotation[:, 2], guess.camera.position_m
    tiles = sight.tiles[_rays(sight.tiles, guess) @ up < -0.1]
    rays = _rays(tiles, guess)
    depth_m = -guess.heights_m(eye_m) / (rays @ up)
    on_table_m = eye_m + rays * depth_m[:, None]
    if (work := guess.profile.cell.in_work_area(on_table_m)).sum() < _LEAST_TILES:
        return None
    normals, moves = np.tile(up, (len(rays), 1)), guess.table_rows(on_table_m)
    rows, gaps, per_m = _equations(tiles, depth_m, normals, moves, guess)
    sigmas = np.hypot(MAD_TO_SIGMA * np.median(np.abs(gaps[work])), _TILE_SIGMA_M * per_m)
    weights = _weights(gaps / sigmas) / sigmas
    return Information.of(
        rows * weights[:, None], gaps * weights, guess.values, np.empty((len(rows), 0))
    )


def by_arm(sight: Sight, guess: Estimate) -> tuple[Information | None, Match]:
    """A link that looks unlike its model counts for less."""
    arm, eye_m, rays = guess.arm, guess.camera.position_m, _rays(sight.arm, guess)
    if not len(rays):
        return None, Match(0, 0)
    arm.place(guess.values, sight.posture)
    geoms, depth_m, normals = arm.cast(eye_m, rays)
    on = (geoms >= 0) & (np.abs(np.vecdot(normals, units(rays))) > _GLANCING)
    geoms, depth_m, normals = geoms[on], depth_m[on], normals[on]
    moves = arm.rows(eye_m + rays[on] * depth_m[:, None], normals, geoms)
    moves[:, GIRTH] = 1
    rows, gaps, per_m = _equations(sight.arm[on], depth_m, normals, moves, guess)
    rows, gaps_m = rows / per_m[:, None], gaps / per_m - guess.values[GIRTH]
    noise_m = np.hypot(sight.noise_at_1m_m / per_m, _PIXEL_SIGMA_M)
    links, weights, own = arm.link_of_geom[geoms], np.zeros(len(geoms)), []
    for link in np.flatnonzero(np.bincount(links) >= _LEAST_OF_LINK):
        of = links == link
        weights[of], unlike_m = _link_weights(gaps_m[of], normals[of], noise_m[of])
        own.append(normals * (of * weights * np.hypot(_LINK_SIGMA_M, unlike_m))[:, None])
    if not own:
        return None, Match(0, 0)
    told = Information.of(rows * weights[:, None], gaps_m * weights, guess.values, np.hstack(own))
    return told, Match(
        *(int((np.abs(gaps_m) < 2 * noise_m + each_m).sum()) for each_m in (_LIKE_M, 0))
    )


def placing_sigma_m(points_m: Array, guess: Estimate) -> float:
    """Of where the camera places the worst of these points that it has in view."""
    optical_m, lens = guess.camera.inverse().apply(points_m), guess.lens
    pixels = lens.pixels(optical_m)
    seen = ((pixels >= 0) & (pixels <= [lens.width_px - 1, lens.height_px - 1])).all(axis=1)
    optical_m, samples = optical_m[seen], Samples(pixels[seen], 1 / optical_m[seen, 2])
    sights_m, scale = points_m[seen] - guess.camera.position_m, 1 + guess.values[DEPTH_SCALE]
    rows = np.zeros((len(sights_m), 3, len(guess.values)))
    rows[..., :3], rows[..., 3:6] = np.eye(3), np.cross(sights_m[:, None], np.eye(3))
    rows[..., DEPTH_SCALE] = -sights_m / scale
    rows[..., FOCAL_SCALE] = -(optical_m * [1, 1, 0]) @ guess.camera.rotation.T
    rows[..., WARP] = (
        -(sights_m * optical_m[:, 2:])[..., None] * _warp_rows(samples, guess)[:, None]
    )
    return float(np.linalg.norm(guess.sigmas(rows), axis=1).max(initial=0))


def _equations(
    samples: Samples, depth_m: Array, normals: Array, moves: Array, guess: Estimate
) -> tuple[Array, Array, Array]:
    """The rows and the gaps of the samples' nearness, and its change with a metre of surface.

    `moves` is how far the surface moves along its normal with each unknown. It is written over.
    """
    rays, scale = _rays(samples, guess), 1 + guess.values[DEPTH_SCALE]
    sights_m, ahead = rays * depth_m[:, None], guess.camera.rotation[:, 2]
    moves[:, CAMERA] = -np.c_[normals, np.cross(sights_m, normals)]
    moves[:, FOCAL_SCALE] = np.vecdot(sights_m - np.outer(depth_m, ahead), normals)
    per_m = -1 / (scale * depth_m**2 * np.vecdot(normals, rays))
    rows, warps = moves * per_m[:, None], _warp_rows(samples, guess)
    rows[:, DEPTH_SCALE], rows[:, WARP] = -1 / (scale**2 * depth_m), -warps
    return rows, samples.nearness - 1 / (scale * depth_m) + warps @ guess.values[WARP], per_m


def _link_weights(gaps_m: Array, normals: Array, noise_m: Array) -> tuple[Array, float]:
    """And by how much the link is unlike its model, wherever that is moved."""
    left_m, unlike_m = gaps_m, 0.0
    for round_ in range(4):
        times = MAD_TO_SIGMA * np.median(np.abs(left_m) / noise_m)
        unlike_m = float(np.median(noise_m) * np.sqrt(max(times**2 - _NOISE_DOUBT**2, 0)))
        sigmas_m = np.hypot(noise_m, unlike_m)
        weights = _weights(left_m / sigmas_m) / sigmas_m
        if round_ < 3:
            shift_m = np.linalg.lstsq(normals * weights[:, None], gaps_m * weights, 1e-2)[0]
            left_m = gaps_m - normals @ shift_m
    return weights, unlike_m


def _weights(sigmas_off: Array) -> Array:
    """The square root of Tukey's."""
    return np.maximum(1 - (sigmas_off / _OUTLIER_SIGMAS) ** 2, 0)


def _rays(samples: Samples, guess: Estimate) -> Array:
    return guess.lens.rays(*samples.pixels.T.astype(float)) @ guess.camera.rotation.T


def _warp_rows(samples: Samples, guess: Estimate) -> Array:
    columns, rows = np.rint(samples.pixels).astype(int).T
    across = node_weights(WARP_NODES, guess.lens.width_px)[columns]
    down = node_weights(WARP_NODES, guess.lens.height_px)[rows]
    return (down[:, :, None] * across[:, None]).reshape(-1, WARP_NODES**2)


def _tiles(nearer: Array, read: np.ndarray, flat: Array) -> tuple[Samples, float]:
    """And a pixel's noise: raised, if neighbours share it, to what gives a mean its true error."""
    side = max(read.shape[1] // _TILES_ACROSS // 4, 1) * 4 + 1
    whole = np.s_[: len(read) // side * side, : read.shape[1] // side * side]

    def means(image: np.ndarray) -> Array:
        size = image[whole].shape[1] // side, len(image[whole]) // side
        values = image[whole].astype(np.float32)
        return np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_AREA), np.float32)

    shares = means(read)
    rows, columns = np.array(np.nonzero(full := shares > 0.8)) * side + side // 2
    nearness = flat[rows, columns] + means(nearer)[full] / shares[full]
    blocks = cv2.blur(nearer.astype(np.float32), (3, 3))[::3, ::3]
    steps = np.abs(np.diff(blocks, 2))[read[::3, ::3][:, 1:-1]]
    noise = MAD_TO_SIGMA * float(np.median(steps)) * 3 / np.sqrt(6) if steps.size else 0.0
    return Samples(np.c_[columns, rows], nearness), noise
