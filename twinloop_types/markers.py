"""OpenCV's dictionaries of square markers: ArUco and AprilTag."""

import re
from functools import cache

import cv2
import numpy as np

from twinloop_types.geometry import Array, Mask


def _key(name: str) -> str:
    """One spelling for DICT_APRILTAG_36h11, apriltag_36h11 and tag36h11."""
    return re.sub(r"^(DICT)?(APRIL)?(TAG)?", "", re.sub(r"[\W_]", "", name.upper()))


_NAMES = {
    _key(name): name.upper() for name in sorted(dir(cv2.aruco)) if re.match(r"DICT_\w+_", name)
}


def dictionary_name(spelling: str) -> str:
    """OpenCV's name for it. Raises ValueError, with the choices, if it has none."""
    if _key(spelling) not in _NAMES:
        raise ValueError(f"no dictionary {spelling!r:.40}; use one of {', '.join(_NAMES.values())}")
    return _NAMES[_key(spelling)]


@cache
def dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, dictionary_name(name)))


def check_id(name: str, marker_id: int) -> None:
    count = len(dictionary(name).bytesList)
    if not 0 <= marker_id < count:
        raise ValueError(f"{name} has no id {marker_id}; use 0 to {count - 1}")


def black_cells(name: str, marker_id: int) -> Mask:
    """The pattern with its black border, top row first."""
    codes = dictionary(name)
    return cv2.aruco.generateImageMarker(codes, marker_id, codes.markerSize + 2) == 0


def ink_rectangles(name: str, marker_id: int) -> Array:
    """Each run of black cells: its lower left corner and its upper right, for a side of 1."""
    cells = black_cells(name, marker_id)
    runs = [
        [(start, len(cells) - row - 1), (stop, len(cells) - row)]
        for row, black in enumerate(cells)
        for start, stop in np.flatnonzero(np.diff(black, prepend=False, append=False)).reshape(
            -1, 2
        )
    ]
    return np.array(runs) / len(cells) - 0.5
