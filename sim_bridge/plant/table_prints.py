"""Table tops, and the flat clutter on them, as images."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema.cell import TablePattern
from twinloop_types.geometry import Array

TEXEL_M = 0.0015
Image = NDArray[np.uint8]
_Random = np.random.Generator
_Shape = tuple[int, int]

INKS = np.array(
    [
        *[(20, 20, 22), (128, 128, 130), (242, 242, 238)] * 2,
        *[(40, 70, 170), (190, 40, 35), (225, 200, 60), (50, 130, 70)],
    ]
)
"""Most are the colours of the ropes that are hardest to tell."""
_TAPE_M, _PAPER_M = ((0.04, 0.006), (0.15, 0.025)), ((0.03, 0.03), (0.11, 0.11))
"""The least and the greatest half sides."""
_MATS = np.array([(35, 105, 75), (40, 75, 140), (45, 47, 50), (120, 124, 128)])


def table_print(pattern: TablePattern, size_m: Array, random: _Random) -> Image:
    columns, rows = np.ceil(size_m / TEXEL_M).astype(int).tolist()
    return np.ascontiguousarray(_PATTERNS[pattern]((rows, columns), random), np.uint8)


def add_flat_clutter(image: Image, within_px: Array, count: int, random: _Random) -> None:
    """Around places between two corners, which are each a column and a row."""
    for index in range(count):
        middle_px, way = (
            complex(*(within_px[0] + np.ptp(within_px, axis=0) * random.random(2))),
            np.exp(2j * np.pi * random.random()),
        )
        ink = INKS[random.integers(len(INKS))].tolist()

        placed = partial(_placed, middle_px, way)
        if index % 3 == 0:  # A stroke of a marker pen, as wide, as long and as curved as a rope.
            headings_rad = random.normal(0, 0.025, 60).cumsum().cumsum() / 3
            line_m = np.exp(1j * headings_rad).cumsum() * random.uniform(0.15, 0.5) / 60
            width_px = round(random.uniform(0.003, 0.007) / TEXEL_M)
            cv2.polylines(
                image, [placed(line_m - line_m.mean())], False, ink, width_px, cv2.LINE_AA
            )
            continue
        tape = index % 3 == 1
        x_m, y_m = random.uniform(*(_TAPE_M if tape else _PAPER_M), size=2)
        corners_m = np.array([x_m + 1j * y_m, 1j * y_m - x_m, -x_m - 1j * y_m, x_m - 1j * y_m])
        cv2.fillConvexPoly(image, placed(corners_m), ink if tape else (240, 238, 228), cv2.LINE_AA)
        for row_m in () if tape else np.arange(0.01 - y_m, y_m - 0.005, 0.012):
            text_m = np.array([0.01 - x_m, random.uniform(0, x_m - 0.01)]) + 1j * row_m
            cv2.polylines(image, [placed(text_m)], False, (50, 50, 60), 1, cv2.LINE_AA)


def _placed(middle_px: complex, way: complex, points_m: np.ndarray) -> np.ndarray:
    points_px = middle_px + way * points_m / TEXEL_M
    return np.rint(np.column_stack([points_px.real, points_px.imag])).astype(np.int32)


def _noise(shape: _Shape, grain_m: tuple[float, float], random: _Random) -> Array:
    """Smooth over about these lengths down and across, with a spread of about 1."""
    coarse = np.ceil(np.multiply(shape, TEXEL_M) / grain_m).astype(int) + 1
    values = random.standard_normal(coarse, np.float32)
    return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _mixed(first: Array, second: Array, shares: Array) -> Image:
    """From the first colour at a share of 0 to the second at 1."""
    colors = np.linspace(first, second, 256).clip(0, 255).astype(np.uint8)
    return colors.take((255 * shares.clip(0, 1)).astype(np.uint8), axis=0)


def _turned(shape: _Shape, random: _Random) -> tuple[Array, Array]:
    """Each texel's place in metres, on axes that are turned at random."""
    down_m, across_m = (TEXEL_M * np.arange(side, dtype=np.float32) for side in shape)
    turn_rad = random.uniform(0, np.pi)
    cosine, sine = float(np.cos(turn_rad)), float(np.sin(turn_rad))
    return cosine * across_m + sine * down_m[:, None], cosine * down_m[:, None] - sine * across_m


def _wood(shape: _Shape, random: _Random) -> Image:
    if random.random() < 0.5:
        return _wood_down(shape, random)
    return _wood_down(shape[::-1], random).transpose(1, 0, 2)


def _wood_down(shape: _Shape, random: _Random) -> Image:
    across_m = TEXEL_M * np.arange(shape[1], dtype=np.float32)
    rings = (across_m + 0.02 * _noise(shape, (0.35, 0.07), random)) / random.uniform(0.012, 0.03)
    grain = (rings % 1) ** 3 * 0.7 + 0.15 + 0.12 * _noise(shape, (0.06, 0.003), random)
    grain[:, across_m % random.uniform(0.1, 0.2) < 0.003] = 1  # Between planks.
    pale = np.array([222, 184, 135]) * random.uniform(0.55, 1.05)
    return _mixed(pale, pale * [0.5, 0.42, 0.35], grain)


def _checks(shape: _Shape, random: _Random) -> Image:
    side_m = random.uniform(0.015, 0.06)
    across, down = (np.floor(each_m / side_m) % 2 for each_m in _turned(shape, random))
    gingham = random.random() < 0.5
    dark = INKS[random.choice([0, 1, 6, 7, 9])]
    return _mixed(INKS[2] * 0.95, dark, (across + down) / 2 if gingham else abs(across - down))


def _cutting_mat(shape: _Shape, random: _Random) -> Image:
    lines = 0.04 * _noise(shape, (0.05, 0.05), random) + 0.05
    for each_m in _turned(shape, random):
        lines = np.maximum(lines, 0.45 * (each_m % 0.01 < 0.0012), dtype=np.float32)
        lines = np.maximum(lines, each_m % 0.05 < 0.0025)
    return _mixed(_MATS[random.integers(len(_MATS))], INKS[random.choice([2, 8])], lines)


def _stains(shape: _Shape, random: _Random) -> Image:
    blots = _noise(shape, (0.12, 0.12), random) + 0.35 * _noise(shape, (0.02, 0.02), random)
    rims = np.exp(-np.square((blots - 0.6) / 0.12))
    bare = random.uniform(110, 220) * random.uniform(0.96, 1.04, 3)
    return _mixed(
        bare, np.array([45, 38, 30]), 0.15 + 0.1 * blots + 0.3 * (blots > 0.6) + 0.3 * rims
    )


def _speckle(shape: _Shape, random: _Random) -> Image:
    grain_m = random.uniform(0.004, 0.012)
    chips = random.uniform(0.35, 0.65) + 0.25 * _noise(shape, (grain_m, grain_m), random)
    return _mixed(INKS[0], INKS[2], chips)


def _plain(shape: _Shape, _: _Random) -> Image:
    return np.full((*shape, 3), (204, 204, 196), np.uint8)


_PATTERNS: dict[TablePattern, Callable[[_Shape, _Random], Image]] = {
    "wood": _wood,
    "checks": _checks,
    "cutting_mat": _cutting_mat,
    "stains": _stains,
    "speckle": _speckle,
    "plain": _plain,
}
