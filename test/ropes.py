"""Draws ropes on a table as spheres in a depth buffer, apart from the plant's ray caster."""

import cv2
import numpy as np

from twinloop_types import polyline
from twinloop_types.images import Intrinsics, RgbdFrame

CAMERA = Intrinsics(640, 480, 615.0, 615.0, 319.5, 239.5)
ORANGE, TABLE_M, DIAMETER_M = (232, 88, 28), 0.7, 0.007


def lying(x_m, y_m, lift_m=0.0):
    """A curve on the table, which faces the camera."""
    z_m = TABLE_M - DIAMETER_M / 2 - lift_m + 0 * x_m
    return polyline.resample(np.stack([x_m, y_m, z_m], axis=1), 500)


def wave(random, length_m=0.45):
    along = np.linspace(0, 1, 200)
    heading = random.uniform(-0.5, 0.5) + random.normal(0, [0.5, 0.5, 0.3]) @ np.cos(
        np.pi * np.outer([1, 2, 3], along)
    )
    x_m, y_m = np.cumsum([np.cos(heading), np.sin(heading)], axis=1) * length_m / 199
    return lying(x_m - x_m.mean(), y_m - y_m.mean())


def loop(size_m=0.06):
    """It crosses over itself once."""
    t = np.linspace(-1, 1, 400)
    x_m, y_m = size_m * (2.2 * t - 1.3 * np.sin(np.pi * t)), size_m * np.cos(np.pi * t * 0.85)
    return lying(x_m, y_m, DIAMETER_M * np.exp(-(((t - 0.55) / 0.15) ** 2)))


def photograph(ropes, boxes=(), *, seed=0, holes=0.01, stamp_s=0.0, camera=CAMERA):
    """`boxes` are each left, top, right and bottom in pixels, a height, and a colour."""
    shape = (camera.height_px, camera.width_px)
    depth_m, rgb = np.full(shape, TABLE_M), np.full((*shape, 3), 170, np.float32)
    matrix = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
    distortion = np.array([*camera.distortion, 0, 0, 0, 0, 0][:5], float)
    around = np.mgrid[-6:7, -6:7].reshape(2, -1).T
    for centres_m in ropes:
        middles = cv2.projectPoints(centres_m, np.zeros(3), np.zeros(3), matrix, distortion)[0]
        pixels = (np.rint(middles).reshape(-1, 1, 2) + around).reshape(-1, 2)
        rays = np.ones((len(pixels), 3))
        rays[:, :2] = cv2.undistortPoints(pixels[:, None], matrix, distortion).reshape(-1, 2)
        each_m = centres_m.repeat(len(around), axis=0)
        a, b = np.square(rays).sum(axis=1), (rays * each_m).sum(axis=1)
        room = b**2 - a * (np.square(each_m).sum(axis=1) - DIAMETER_M**2 / 4)
        hit = (room > 0) & ((pixels >= 0) & (pixels < shape[::-1])).all(axis=1)
        columns, rows = pixels[hit].astype(int).T
        np.minimum.at(depth_m, (rows, columns), (b[hit] - np.sqrt(room[hit])) / a[hit])
        rgb[rows, columns] = ORANGE
    for left, top, right, bottom, height_m, color in boxes:
        nearer = depth_m[top:bottom, left:right] > TABLE_M - height_m
        rgb[top:bottom, left:right][nearer] = color
        depth_m[top:bottom, left:right][nearer] = TABLE_M - height_m
    random = np.random.default_rng(seed)
    noise = random.standard_normal(shape, np.float32)
    depth_mm = np.rint(depth_m * 1e3 + noise) * (random.random(shape, np.float32) > holes)
    rgb = (rgb + 3 * noise[::-1, :, None]).clip(0, 255).astype(np.uint8)
    return RgbdFrame(stamp_s, rgb, depth_mm.astype(np.uint16), camera)


def errors_m(points_m, true_m):
    """Between points at the same share of the length: the worst, and the mean across the rope."""
    matched_m = polyline.resample(true_m, len(points_m))
    worst_m = np.linalg.norm(points_m - matched_m, axis=1).max()
    return worst_m, polyline.project(true_m, np.asarray(points_m))[1].mean()


def facing(points_m, true_m):
    """The truth, from the end that the estimate starts at."""
    return min(true_m, true_m[::-1], key=lambda m: np.linalg.norm(m[0] - points_m[0]))
