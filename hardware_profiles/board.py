"""The printed board of markers that a camera is calibrated on."""

from dataclasses import dataclass

import numpy as np

from twinloop_types.geometry import Array, Pose

MARKER_M = 0.04
"""At this size the board fits on A4 and on Letter."""
DICTIONARY, FIRST_ID = "DICT_4X4_100", 80
"""Beyond DICT_4X4_50, so that no fixture's marker is likely to be taken for one of these."""
_COLUMNS, _ROWS, _PITCH = 4, 3, 1.25


@dataclass(frozen=True)
class Board:
    """Its frame is at its middle: x to its right, y to its top, z out of its face."""

    marker_m: float = MARKER_M
    """The side of each black square."""

    @property
    def centres_m(self) -> Array:
        """Of the markers, in the order of their ids."""
        rows, columns = np.divmod(np.arange(_COLUMNS * _ROWS), _COLUMNS)
        places = np.c_[columns - (_COLUMNS - 1) / 2, (_ROWS - 1) / 2 - rows, 0 * rows]
        return np.asarray(places * _PITCH * self.marker_m)

    @property
    def halves_m(self) -> Array:
        """Of its width and its height, with the white margin."""
        return np.asarray(self.centres_m.max(axis=0)[:2] + (_PITCH - 0.5) * self.marker_m)

    @property
    def ink_m(self) -> Array:
        """The four corners of each black rectangle, anticlockwise, in x and y."""
        from twinloop_types.markers import ink_rectangles  # Only markers need OpenCV.

        ends_m = np.vstack(
            [
                centre_m[:2] + self.marker_m * ink_rectangles(DICTIONARY, marker_id)
                for marker_id, centre_m in enumerate(self.centres_m, FIRST_ID)
            ]
        )
        return np.dstack([ends_m[:, [0, 1, 1, 0], 0], ends_m[:, [0, 0, 1, 1], 1]])


@dataclass(frozen=True, eq=False)
class PlacedBoard:
    board: Board
    pose: Pose
    """In the frame of the tool's site, or else of the cell."""
    on_tool: bool
