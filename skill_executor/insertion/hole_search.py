"""Finds a hole from the heights at which a tilted part meets its mouth.

The low edge of a tilted part dips into the hole, and the deeper the better it is centred. Each
touch therefore says something of where the hole is. A grid of places is weighed by all of them.
Lengths are in the hole's frame as it is believed, from the middle of its mouth. The part comes
down on a slant, so the work is done in a sheared frame in which that is straight down.
"""

import math

import numpy as np
from scipy import ndimage

from hardware_profiles.shapes.hulls import few_corners, hull_planes
from twinloop_types.geometry import Array, Mask

_CELL_M, _MOST_CELLS, _PLACE_M = 0.00005, 120, 0.00015
_NOISE_M, _PLAY_M = 0.00003, 0.00012
"""Of a touch: in height, and to a side, where the joints' play moves the part unseen."""
_LEAN_RAD = 0.003
"""By which the part leans against the plate, beyond what is known."""
_STRAY = 0.002
"""The chance of a touch that fits nothing, against the best fit."""
_SIGMAS, _FURTHEST, _RARE, _SPARE_M = 3.0, 4.0, 0.002, 0.0002
_SAMPLES, _PAIRED, _CHOICES = 160, 32, 160
_FIRST, _WIDEST = 0.3, 1.1
"""Shares of the way to the rim, for the low point. Beyond the rim the plate may soon end."""
_TOUCH_COSTS_M = 0.004
"""Going to a touch takes as long as this much of the slow way down."""


class Dips:
    """How high the middle of the part's end is when the part touches, by where that middle is."""

    def __init__(self, points_m: Array, hole_m: Array, reach_m: float) -> None:
        """`points_m` are on the tilted part, about that middle."""
        self.hole_m, self.low_m = hole_m, points_m[points_m[:, 2].argmin()]
        size_m = float(np.abs(hole_m).max())
        self._cell_m = cell_m = max(_CELL_M, size_m / _MOST_CELLS)
        self._half = half = math.ceil((reach_m + math.hypot(*self.low_m[:2])) / cell_m)
        own = math.ceil(np.abs(points_m[:, :2]).max() / cell_m)
        under_m = _underside_m(points_m, cell_m * np.arange(-own, own + 1))
        rim = np.linspace(hole_m, np.roll(hole_m, -1, axis=0), 4)[:-1].reshape(-1, 2) / cell_m
        pad = own + math.ceil(size_m / cell_m) + 1
        heights_m = np.full((2 * (half + pad) + 1,) * 2, -size_m / 2)
        for x, y in np.unique(rim.round().astype(int), axis=0) + half + pad - own:
            window = heights_m[x : x + 2 * own + 1, y : y + 2 * own + 1]
            np.maximum(window, -under_m[::-1, ::-1], out=window)
        self._heights_m = heights_m[pad:-pad, pad:-pad]
        places_m = cell_m * np.moveaxis(np.mgrid[-half : half + 1, -half : half + 1], 0, -1)
        self._heights_m[~_inside(places_m + self.low_m[:2], hole_m)] = -self.low_m[2]
        play = 2 * max(round(_PLAY_M / cell_m), 1) + 1
        self._noises_m = (
            _NOISE_M
            + _LEAN_RAD * size_m
            + ndimage.morphological_gradient(self._heights_m, play) / 2
        )
        self.safe_m = ndimage.maximum_filter(self._heights_m, play)

    def at(self, places_m: Array) -> tuple[Array, Array, Array]:
        """The height, its noise, and the most that it may be."""
        cells = (np.rint(places_m / self._cell_m).astype(int) + self._half).clip(0, 2 * self._half)
        x, y = cells[..., 0], cells[..., 1]
        return self._heights_m[x, y], self._noises_m[x, y], self.safe_m[x, y]


class HoleBelief:
    def __init__(
        self, points_m: Array, hole_m: Array, slant: Array, aside_m: float, up_m: float
    ) -> None:
        """The hole is within `aside_m` to a side, and `up_m` in height, at three sigmas.

        `slant` is how far the part goes in x and y for each metre that it comes down.
        """
        self._slant, self._random = slant, np.random.default_rng(0)
        aside_m2, up_m2 = (aside_m / 3) ** 2, (up_m / 3) ** 2
        spread_m2 = aside_m2 * np.eye(2) + up_m2 * np.outer(slant, slant)
        reach_m = _FURTHEST * math.sqrt(spread_m2.trace() - aside_m2)
        self._dips = Dips(self._sheared(points_m), hole_m, 2 * reach_m)
        steps_m = np.arange(-reach_m, reach_m, max(_PLACE_M, reach_m / 50))
        self._places_m = np.reshape(np.meshgrid(steps_m, steps_m), (2, -1)).T
        pulls = np.linalg.solve(spread_m2, self._places_m.T).T
        self._weights = np.exp(-np.vecdot(pulls, self._places_m) / 2)
        self._weights /= self._weights.sum()
        self._heights_m = up_m2 * pulls @ slant
        left_m2 = up_m2 - up_m2**2 * slant @ np.linalg.solve(spread_m2, slant)
        self._variances_m2 = np.full(len(self._weights), left_m2)
        self.touches = 0

    @property
    def middle_m(self) -> Array:
        return self._weights @ self._upright(self._places_m, self._heights_m)

    @property
    def spread_m(self) -> float:
        """Of the middle, in all three directions together."""
        apart_m = self._upright(self._places_m, self._heights_m) - self.middle_m
        return math.sqrt(self._weights @ (np.vecdot(apart_m, apart_m) + self._variances_m2))

    def touched(self, at_m: Array) -> None:
        dips_m, noises_m, _ = self._dips.at(self._sheared(at_m)[:2] - self._places_m)
        misses_m = at_m[2] - dips_m - self._heights_m
        variances_m2 = self._variances_m2 + noises_m**2
        fits = np.exp(-(misses_m**2) / variances_m2 / 2) / np.sqrt(variances_m2)
        stray = _STRAY / math.sqrt(variances_m2.min())
        gains = fits / (fits + stray) * self._variances_m2 / variances_m2
        self._heights_m += gains * misses_m
        self._variances_m2 *= 1 - gains
        self._weights *= fits + stray
        self._weights /= self._weights.sum()
        self.touches += 1

    def next_line_m(self) -> tuple[Array, Array]:
        """Of the touch that would tell the most."""
        return self._line_m(self._best_place_m())

    def line_through_m(self, point_m: Array) -> tuple[Array, Array]:
        start_m, _ = self._line_m(place_m := self._sheared(point_m)[:2])
        return start_m, self._upright(place_m, min(point_m[2], start_m[2]) - 2 * _SPARE_M)

    def _line_m(self, place_m: Array) -> tuple[Array, Array]:
        """From where the part is surely free, to where it surely is not."""
        likely = self._weights > _RARE / len(self._weights)
        weights, doubts_m = self._weights[likely], _SIGMAS * np.sqrt(self._variances_m2[likely])
        dips_m, _, safe_m = self._dips.at(place_m - self._places_m[likely])
        high_m = _quantile(self._heights_m[likely] + safe_m + doubts_m, weights, 1 - _RARE)
        low_m = _quantile(self._heights_m[likely] + dips_m - doubts_m, weights, _RARE)
        return self._upright(place_m, high_m + _SPARE_M), self._upright(
            place_m, low_m - 4 * _SPARE_M
        )

    @property
    def clear_m(self) -> float:
        """The height at which the part may go anywhere."""
        tops_m = self._heights_m + _SIGMAS * np.sqrt(self._variances_m2)
        return _quantile(tops_m, self._weights, 1 - _RARE) - float(self._dips.low_m[2]) + _SPARE_M

    def _best_place_m(self) -> Array:
        """By the mutual information of the height and the hole's place, from samples in pairs."""
        dips, random = self._dips, self._random
        drawn = random.choice(len(self._weights), _SAMPLES, p=self._weights)
        shares = np.sqrt(random.random((_CHOICES, 1))) * (_WIDEST if self.touches else _FIRST)
        choices_m = np.tile(self._weights @ self._places_m - dips.low_m[:2], (_CHOICES, 1))
        choices_m += shares * random.choice(dips.hole_m, _CHOICES)
        dips_m, noises_m, _ = dips.at(choices_m[:, None] - self._places_m[drawn])
        heights_m = dips_m + self._heights_m[drawn]
        variances_m2 = noises_m**2 + self._variances_m2[drawn]
        apart_m = heights_m[:, :_PAIRED, None] - heights_m[:, None]
        both_m2 = variances_m2[:, :_PAIRED, None] + variances_m2[:, None]
        alike = np.exp(-(apart_m**2) / both_m2 / 2) / np.sqrt(both_m2)
        told = -np.log(alike.mean(axis=2) * np.sqrt(2 * noises_m[:, :_PAIRED] ** 2)).mean(axis=1)
        slow_m = np.quantile(heights_m, 0.99, axis=1) - heights_m.mean(axis=1)
        return np.asarray(choices_m[(told / (_TOUCH_COSTS_M + slow_m)).argmax()])

    def _sheared(self, points_m: Array) -> Array:
        return points_m + points_m[..., 2:] * np.append(self._slant, 0)

    def _upright(self, places_m: Array, heights_m: Array | float) -> Array:
        heights = np.asarray(heights_m)[..., None]
        return np.concatenate([places_m - heights * self._slant, heights], axis=-1)


def _underside_m(points_m: Array, grid_m: Array) -> Array:
    """Of their hull, over a square grid; infinite beside it."""
    low_m = np.full((len(grid_m),) * 2, -math.inf)
    high_m = -low_m
    for x, y, z, offset in hull_planes(few_corners(points_m, _NOISE_M / 2)):
        level_m = -(x * grid_m[:, None] + y * grid_m + offset) / (z or 1e-12)
        low_m, high_m = (
            (np.maximum(low_m, level_m), high_m) if z < 0 else (low_m, np.minimum(high_m, level_m))
        )
    return np.where(low_m <= high_m, low_m, math.inf)


def _inside(places_m: Array, outline_m: Array) -> Mask:
    """Of an outline whose points are evenly spread in angle, from 0."""
    angles_rad = np.arange(len(outline_m)) * math.tau / len(outline_m)
    at_rad = np.arctan2(places_m[..., 1], places_m[..., 0])
    radii_m = np.interp(at_rad, angles_rad, np.hypot(*outline_m.T), period=math.tau)
    return np.asarray(np.hypot(places_m[..., 0], places_m[..., 1]) < radii_m)


def _quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
