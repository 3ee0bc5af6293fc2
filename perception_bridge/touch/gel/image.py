"""One gel image, split into its markers and the relief between them."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from twinloop_types.geometry import Array

MIN_MARKERS = 9
_MIN_SIDE_PX = 24
_MIN_CONTRAST = 0.1
_WORKING_PIXELS = 320 * 240
_RELIEF_PIXELS = 80 * 60
_HALO_PITCHES = 0.13
"""A marker bends light, and a codec rings, this far beyond its edge."""
_LIGHTING_DEGREE = 6


@dataclass(frozen=True, eq=False)
class GelImage:
    size_px: tuple[int, int]
    """Width and height."""
    markers_px: Array
    """Centres (x, y), shape (n, 2)."""
    pitch_px: float
    """The usual distance from a marker to the nearest one."""
    shading: Array
    """Log brightness of each colour on a coarse grid, shape (h, w, 3)."""
    relief: Array
    """`shading` less the smooth lighting, so free of gain and tint."""
    clear: np.ndarray
    """Where no marker hides `relief`, shape (h, w)."""
    roughness: float
    """The RMS of `relief`. An imprint adds to it."""


def split(rgb: np.ndarray) -> GelImage:
    """Raises ValueError, with the cause, unless this shows a marker gel."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise ValueError(f"the image is {rgb.dtype} of shape {rgb.shape}, not uint8 (h, w, 3)")
    height, width = rgb.shape[:2]
    if min(height, width) < _MIN_SIDE_PX:
        raise ValueError(f"the image is {width} x {height}, too small to show markers")
    small = _shrunk(np.ascontiguousarray(rgb), _WORKING_PIXELS)
    centres, dark = _markers(small)
    pitch = _pitch(centres)
    halo = 2 * round(_HALO_PITCHES * pitch) + 1
    covered = _shrunk(cv2.dilate(dark, np.ones((halo, halo), np.uint8)), _RELIEF_PIXELS)
    clear = covered < 32
    if clear.mean() < 0.05:
        raise ValueError("the markers leave too little of the gel to be seen")
    coarse = _shrunk(small, _RELIEF_PIXELS).astype(np.float32)
    # The offset keeps the noise of a dim colour from being magnified.
    shading = np.log(coarse / coarse.mean() + np.float32(0.12))
    relief = _relief(shading, clear)
    scale = np.divide((width, height), small.shape[1::-1])
    return GelImage(
        size_px=(width, height),
        markers_px=(centres + 0.5) * scale - 0.5,
        pitch_px=pitch * float(scale.mean()),
        shading=shading,
        relief=relief,
        clear=clear,
        roughness=float(np.sqrt(np.square(relief).sum() / (3 * clear.sum()))),
    )


def disorder(markers_px: Array) -> float:
    """The RMS distance of the markers from a lattice seen through a lens, in its cells.

    Markers are printed in rows, and a load bends those. So this needs no image of the gel at rest.
    """
    places = markers_px - markers_px.mean(axis=0)
    places -= places[np.square(places).sum(axis=1).argmin()]
    places = places[np.square(places).sum(axis=1).argsort()]
    across = np.abs(places @ [-places[1, 1], places[1, 0]]) > places[1] @ places[1] / 2
    x, y = (places / np.abs(places).max()).T
    cubic = np.column_stack([x ** (n - k) * y**k for n in range(4) for k in range(n + 1)])
    cells = places @ np.linalg.pinv(places[[1, across.argmax()]])
    # Number the markers from the middle outwards, so that no error grows to half a pitch.
    for count, terms in ((6, 3), (12, 3), (30, 3), (len(places), 3), (len(places), 10)):
        fit = np.linalg.lstsq(cubic[:count, :terms], cells[:count].round(), rcond=None)[0]
        cells = cubic[:, :terms] @ fit
    return float(np.sqrt(np.square(cells - cells.round()).sum(axis=1).mean()))


def _shrunk(image: np.ndarray, pixels: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = (pixels / (height * width)) ** 0.5
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _markers(rgb: np.ndarray) -> tuple[Array, np.ndarray]:
    """The centres of the whole markers, and a mask of everything dark."""
    grey = cv2.blur(cv2.transform(rgb, np.full((1, 3), 1 / 3)), (3, 3))
    side = min(grey.shape) // 6 | 1
    lit = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    darkness = cv2.divide(cv2.subtract(lit, grey), lit, scale=255)
    level, dark = cv2.threshold(darkness, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    if cv2.mean(darkness, dark)[0] < 255 * _MIN_CONTRAST:
        raise ValueError("the image shows no dark markers on a lit gel")
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(dark)
    rows, columns = np.divmod(np.flatnonzero(dark > 0), dark.shape[1])
    owner, weight = labels[rows, columns], darkness[rows, columns] - level
    mass, x, y = (np.bincount(owner, weight * v, count)[1:] for v in (1, columns, rows))
    left, top, width, height, area = boxes[1:].T
    # A marker that the border cuts, or that merges with a shadow, has a false centre.
    keep = (left > 0) & (top > 0) & (left + width < dark.shape[1]) & (top + height < dark.shape[0])
    keep &= np.maximum(width, height) ** 2 < 3 * area
    if keep.any():
        # The median by area, which specks cannot outvote.
        sizes = np.sort(area[keep])
        usual = sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]
        keep &= (area > usual / 3) & (area < usual * 2)
    if keep.sum() < MIN_MARKERS:
        raise ValueError(f"the image shows {keep.sum()} markers; a gel has {MIN_MARKERS} or more")
    if area[keep].sum() < 0.2 * area.sum():
        raise ValueError("most of what is dark in the image is not round markers of one size")
    return np.column_stack([x, y])[keep] / mass[keep, None], dark


def _pitch(centres: Array) -> float:
    gaps = np.sort(KDTree(centres).query(centres, 2)[0][:, 1])
    low, middle, high = gaps[np.arange(1, 4) * len(gaps) // 4]
    if high - low > 0.45 * middle:
        raise ValueError("the dark spots in the image are not evenly spaced, as markers are")
    return float(middle)


@functools.lru_cache(maxsize=4)
def _lighting_basis(height: int, width: int) -> Array:
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    terms = np.polynomial.legendre.legvander2d(x.ravel(), y.ravel(), [_LIGHTING_DEGREE] * 2)
    degrees = np.indices([_LIGHTING_DEGREE + 1] * 2).sum(axis=0).ravel()
    return np.ascontiguousarray(terms[:, degrees <= _LIGHTING_DEGREE], np.float32)


def _relief(shading: Array, clear: np.ndarray) -> Array:
    basis, where = _lighting_basis(*clear.shape), np.flatnonzero(clear)
    seen, values = basis[where], shading.reshape(-1, 3)[where]
    fit = np.linalg.solve(seen.T @ seen + 1e-3 * np.eye(basis.shape[1]), seen.T @ values)
    layers = np.zeros((clear.size, 4), np.float32)
    layers[where, :3], layers[where, 3] = values - seen @ fit.astype(np.float32), 1
    smooth = cv2.GaussianBlur(layers.reshape(*clear.shape, 4), (5, 5), 1.0)
    return smooth[..., :3] * (clear / (smooth[..., 3] + np.float32(1e-6)))[..., None]
