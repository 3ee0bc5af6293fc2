"""Finds the calibration board in a frame."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.stats import trim_mean

from hardware_profiles.board import DICTIONARY, FIRST_ID, Board
from perception_bridge.objects.marker_corners import SQUARE, sight_markers
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame

LEAST_MARKERS = 4
_OFF_PX, _OFF_TIMES = 0.3, 3.0


@dataclass(frozen=True, eq=False)
class BoardSighting:
    """NaN stands for what was not seen."""

    stamp_s: float
    pixels: Array
    """Of each corner."""
    depths_m: Array
    """At the middle of each marker."""


def corners_m(board: Board) -> Array:
    return (board.centres_m[:, None] + SQUARE * board.marker_m).reshape(-1, 3)


def sight_board(frame: RgbdFrame, board: Board) -> BoardSighting | None:
    """A marker that is seen twice is left out, and so is one that does not lie with the others."""
    lens, count = frame.intrinsics, len(board.centres_m)
    sightings = sight_markers(frame.rgb, lens, DICTIONARY)
    places = [each.id - FIRST_ID for each in sightings]
    rays = {
        place: each.rays
        for place, each in zip(places, sightings, strict=True)
        if 0 <= place < count and places.count(place) == 1
    }
    squares_m = corners_m(board).reshape(count, 4, 3)[..., :2]
    while len(rays) >= LEAST_MARKERS:
        flat_m, seen = squares_m[[*rays]].reshape(-1, 1, 2), np.vstack([*rays.values()])[:, :2]
        if (homography := cv2.findHomography(flat_m, seen * lens.fx_px)[0]) is None:
            break
        errors_px = cv2.perspectiveTransform(flat_m, homography)[:, 0] - seen * lens.fx_px
        off_px = np.linalg.norm(errors_px.reshape(-1, 8), axis=1) / 2
        if off_px.max() < max(_OFF_PX, _OFF_TIMES * np.median(off_px)):
            pixels, depths_m = np.full((count, 4, 2), np.nan), np.full(count, np.nan)
            for place, each in rays.items():
                pixels[place], depths_m[place] = lens.pixels(each), _depth_m(frame, each)
            return BoardSighting(frame.stamp_s, pixels.reshape(-1, 2), depths_m)
        del rays[[*rays][off_px.argmax()]]
    return None


def _depth_m(frame: RgbdFrame, rays: Array) -> float:
    """Where its diagonals cross. Over a plane, it is the inverse of depth that is linear."""
    middle = np.cross(np.cross(rays[0], rays[2]), np.cross(rays[1], rays[3]))
    column, row = np.rint(frame.intrinsics.pixels(middle / middle[2])).astype(int)
    half = int(np.abs(frame.intrinsics.pixels(rays) - [column, row]).max(axis=1).min() / 2)
    patch = frame.depth_mm[row - half : row + half + 1, column - half : column + half + 1]
    read = patch[(patch > 0) & (patch[::-1, ::-1] > 0)]
    return 1e-3 / float(trim_mean(1 / read, 0.1)) if 2 * read.size > patch.size else np.nan
