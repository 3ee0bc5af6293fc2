"""How one gel image differs from another. Lengths are in marker pitches unless named."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from perception_bridge.touch.gel.image import GelImage
from twinloop_types.geometry import Array

_OUTLIERS = 0.06
"""The share of markers that may be misread, as under the edge of an imprint."""
_SLID_PITCHES = 0.1
_MATCH = 0.6
"""The least correlation between two imprints of an object that has not moved."""


@dataclass(frozen=True, eq=False)
class Deformation:
    moved_px: Array
    """Of each marker of the earlier image, shape (n, 2); the mean where it was not found."""
    shear: Array
    """The markers' mean displacement (x, y)."""
    strain: float
    """The RMS of their displacement about the common part."""
    spread: float
    """The fraction by which they moved apart. Pressure spreads them."""
    imprint: float
    """The RMS of the change in relief that stands out of its noise."""

    @property
    def load(self) -> float:
        """One size for it all. Shear counts for less: a pad can settle in its mount, too."""
        return math.hypot(self.strain, self.imprint, math.hypot(*self.shear) / 4)


def deformation(before: GelImage, after: GelImage, guess_px: Array | None = None) -> Deformation:
    """`guess_px`, a recent `moved_px`, lets markers be followed beyond half a pitch."""
    tree, start_px, pitch_px = KDTree(after.markers_px), before.markers_px, before.pitch_px
    guesses = [start_px] if guess_px is None else [start_px, start_px + guess_px]
    gap_px, nearest = min(map(tree.query, guesses), key=lambda match: match[0].mean())
    found = gap_px < max(pitch_px / 2, 1.01 * gap_px.min())
    moved_px = after.markers_px[nearest] - start_px
    moved, places = moved_px[found] / pitch_px, start_px[found] / pitch_px
    squares = np.square(moved - np.median(moved, axis=0)).sum(axis=1)
    sound = np.argsort(squares)[: len(squares) - int(_OUTLIERS * len(squares) + 0.5)]
    arms = places[sound] - places[sound].mean(axis=0)
    shear = moved.mean(axis=0)
    moved_px[~found] = shear * pitch_px
    return Deformation(
        moved_px=moved_px,
        shear=shear,
        strain=math.sqrt(squares[sound].mean()),
        spread=float((arms * moved[sound]).sum() / max(np.square(arms).sum(), 1.0)),
        imprint=_imprint(before, after),
    )


def _imprint(before: GelImage, after: GelImage) -> float:
    sizes = np.sqrt(_squares(after.relief - before.relief)[before.clear & after.clear] / 3)
    if not len(sizes):
        return 0.0
    # An imprint is local and noise is everywhere, so the quietest pixels measure the noise.
    noise = np.partition(sizes, len(sizes) // 4)[len(sizes) // 4]
    return math.sqrt(np.square(np.maximum(sizes - 3 * noise, 0)).mean())


def contrast(rest: GelImage, image: GelImage) -> float:
    """The standard deviation of the change in log brightness, as a mean over the colours."""
    where = (rest.clear & image.clear).astype(np.uint8)
    return float(cv2.meanStdDev(image.shading - rest.shading, mask=where)[1].mean())


def _squares(colours: Array) -> Array:
    return np.einsum("ijk,ijk->ij", colours, colours)


def imprint_motion(rest: GelImage, before: GelImage, after: GelImage) -> tuple[bool, bool]:
    """Whether the imprint shifted over the markers beneath it, and whether it became another.

    An object that sticks carries the markers with it. One Lucas-Kanade step finds what is left
    of the imprint's motion, beside a gain for changing pressure. A jump or a turn is too much
    for that step, and shows as an imprint that no longer matches.
    """
    step = deformation(before, after)
    height, width = rest.clear.shape
    cells_per_px = width / rest.size_px[0]
    old, new = (_filled(rest, image) for image in (before, after))
    x, y = (before.markers_px * cells_per_px).astype(int).T
    weight = cv2.blur(_squares(old), (5, 5))[y.clip(0, height - 1), x.clip(0, width - 1)] + 1e-12
    carried = weight @ step.moved_px / weight.sum() * cells_per_px
    carry = np.column_stack([np.eye(2), carried])
    old = np.asarray(cv2.warpAffine(old, carry, (width, height), borderMode=cv2.BORDER_REPLICATE))
    unlike = np.vdot(old, new) < _MATCH * np.linalg.norm(old) * np.linalg.norm(new)
    both, change = (old + new) / 2, (new - old).ravel()
    slopes = [cv2.Sobel(both, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]
    terms = np.stack([term.ravel() for term in (*slopes, both)])
    normal = (terms @ terms.T).astype(float)
    damping = 0.05 * (normal[0, 0] + normal[1, 1]) * np.diag([1, 1, 0]) + 1e-9 * np.eye(3)
    motion = np.linalg.solve(normal + damping, terms @ change)[:2]
    explained = motion @ normal[:2, :2] @ motion > 0.15 * (change @ change)
    far = math.hypot(*motion) > _SLID_PITCHES * cells_per_px * rest.pitch_px
    return bool(explained and far), bool(unlike)


def _filled(rest: GelImage, image: GelImage) -> Array:
    """The imprint, smoothed across the markers' holes, which would hold it still."""
    clear = (rest.clear & image.clear).astype(np.float32)
    sigma = max(0.2 * rest.pitch_px * clear.shape[1] / rest.size_px[0], 2.0)
    layers = np.dstack([(image.relief - rest.relief) * clear[..., None], clear])
    smooth = cv2.GaussianBlur(layers, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
    return smooth[..., :3] / (smooth[..., 3:] + np.float32(0.01))
