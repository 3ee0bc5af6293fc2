"""A mask's connected pieces, without specks and pinholes."""

import cv2
import numpy as np

from perception_bridge.tracing.curves import Bitmap
from twinloop_types.errors import InputError

MAX_SIDE_PX = 8192
MAX_RUNS = 50_000
"""Of rope pixels along the rows. Ropes make a few thousand, and noise far more."""
MAX_PIECES = 300
MAX_PIECE_PX = 2_000_000
_MIN_OUTLINE_PX = 12


def find_pieces(mask: Bitmap) -> list[list[np.ndarray]]:
    """The outline of each connected piece but specks, then those of its holes but pinholes."""
    if max(mask.shape) > MAX_SIDE_PX:
        raise InputError(
            f"the mask is {mask.shape[1]}x{mask.shape[0]}; the limit is {MAX_SIDE_PX} a side. "
            "Scale it down."
        )
    on = np.ascontiguousarray(mask != 0)
    if not on.any():
        return []
    runs = np.count_nonzero(on[:, 1:] > on[:, :-1])
    if runs > MAX_RUNS:
        raise InputError(
            f"the mask's rows break into {runs} runs, as noise does; the limit is {MAX_RUNS}. "
            "Clean the mask or scale it down."
        )
    outlines, tree = cv2.findContours(on.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = tree[0, :, 3].tolist()
    large = [i for i, outline in enumerate(outlines) if len(outline) >= _MIN_OUTLINE_PX]
    holes: dict[int, list[np.ndarray]] = {i: [] for i in large if parents[i] < 0}
    if len(holes) > MAX_PIECES:
        raise InputError(
            f"the mask has {len(holes)} pieces; the limit is {MAX_PIECES}. Clean the mask."
        )
    for i in large:
        if parents[i] in holes:
            holes[parents[i]].append(outlines[i])
    return [[outlines[i], *_eyes(outlines[i], inside)] for i, inside in holes.items()]


def _eyes(outline: np.ndarray, holes: list[np.ndarray]) -> list[np.ndarray]:
    """The holes that are large enough, for a rope of this width, to be the inside of a loop."""
    areas = [cv2.contourArea(hole) for hole in holes]
    width_px = 2 * (cv2.contourArea(outline) - sum(areas)) / sum(map(len, [outline, *holes]))
    return [hole for hole, area in zip(holes, areas, strict=True) if area > 0.5 * width_px**2]


def draw_piece(outlines: list[np.ndarray]) -> tuple[Bitmap, complex]:
    """One piece alone, cropped with an empty border, and where its corner is in the mask."""
    area_px = cv2.contourArea(outlines[0]) - sum(map(cv2.contourArea, outlines[1:]))
    if area_px > MAX_PIECE_PX:
        raise InputError(
            f"one piece of the mask has {area_px:.0f} pixels; the limit is {MAX_PIECE_PX}. "
            "Clean the mask or scale it down."
        )
    left, top, columns, rows = cv2.boundingRect(outlines[0])
    silhouette = np.zeros((rows + 2, columns + 2), np.uint8)
    cv2.drawContours(silhouette, outlines, -1, (255,), cv2.FILLED, offset=(1 - left, 1 - top))
    return silhouette, complex(left - 1, top - 1)
