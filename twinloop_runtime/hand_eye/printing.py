"""The board as a page to print."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from hardware_profiles.board import Board
from twinloop_io.figures import drawn

_INCH_M, _A4_M, _BORDER_M = 0.0254, (0.297, 0.21), 0.025


def board_page(board: Board, suffix: str) -> bytes:
    """At its true size: on A4, or on a larger page if it needs one."""
    halves_m = board.halves_m
    width_m, height_m = np.maximum(2 * (halves_m + _BORDER_M), _A4_M)

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set(xlim=(-width_m / 2, width_m / 2), ylim=(-height_m / 2, height_m / 2))
        axes.set_axis_off()
        # As one path, or a viewer would draw seams between the rectangles.
        ink = Path.make_compound_path_from_polys(board.ink_m)
        axes.add_patch(PathPatch(ink, color="black", linewidth=0, snap=False))
        corner_m = -halves_m[0], -halves_m[1]
        axes.add_patch(Rectangle(corner_m, *(2 * halves_m), fill=False, color="0.7", linewidth=0.3))
        words = (
            f"twinloop hand-eye board. Print at 100%: each black square is "
            f"{board.marker_m * 1e3:g} mm wide. Cut on the grey line, and glue it to a flat plate."
        )
        axes.text(0, -halves_m[1] - 0.008, words, horizontalalignment="center")

    return drawn(draw, (width_m / _INCH_M, height_m / _INCH_M), suffix)
