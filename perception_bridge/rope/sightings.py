"""Looks for the rope across a guess at its centreline.

Only a stripe of the rope's own width counts, so blobs and ropes that cross it are passed over.
"""

from dataclasses import dataclass

import numpy as np

from perception_bridge.rope.view import View, row_medians
from twinloop_types.geometry import Array, Mask, units

PER_LINK = 4
FRACTIONS = (np.arange(PER_LINK) + 0.5) / PER_LINK
"""Where along each link the rope is looked for."""
_STEPS_PER_DIAMETER = 3
_WIDTHS = (0.5, 1.6)
"""Of the expected one."""
_LEAST_SINE = 0.35
"""A stretch that points at the camera shows no stripe."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """One row for each place along the guess."""

    nodes_m: Array
    """The guess itself."""
    seen: Mask
    axis_m: Array
    """Where the rope's axis is seen. In a depth hole, its range is the guess's."""
    ranged: Mask
    across: Array
    """Unit, square to both the rope and the line of sight."""
    away: Array
    """Unit, square to the rope and to `across`."""
    width_m: Array
    miss_m: Array
    """From the guess."""


def between(nodes: Array) -> Array:
    """Values at the nodes, carried to the places that are looked at."""
    steps = (nodes[1:] - nodes[:-1])[:, None] * FRACTIONS[:, None]
    return (nodes[:-1, None] + steps).reshape(-1, nodes.shape[1])


def look_across(view: View, nodes_m: Array, diameter_m: float, reach_m: float) -> Sightings:
    """`reach_m` is how far off the guess may be."""
    guess_m = between(nodes_m)
    along, sight = units(nodes_m[1:] - nodes_m[:-1]).repeat(PER_LINK, axis=0), units(guess_m)
    facing = np.einsum("ij,ij->i", along, sight)[:, None]
    away = units(sight - facing * along)
    across = along[:, [1, 2, 0]] * away[:, [2, 0, 1]] - along[:, [2, 0, 1]] * away[:, [1, 2, 0]]
    sines = np.sqrt(np.maximum(1 - facing[:, 0] ** 2, 0.0))

    step_m = diameter_m / _STEPS_PER_DIAMETER
    half = int(reach_m / step_m) + _STEPS_PER_DIAMETER
    centres_px, beside_px = view.pixels(np.stack([guess_m, guess_m + step_m * across]))
    steps_px = beside_px - centres_px
    steps = np.arange(-half, half + 1, dtype=np.float32)
    origins_px, strides_px = centres_px.T.astype(np.float32), steps_px.T.astype(np.float32)
    strip = view.coverage(*(origins_px[..., None] + strides_px[..., None] * steps))
    rows, offsets, widths = _stripes(strip)
    offsets, widths_m = offsets - half, widths * step_m
    # The edges of a thin rope mix its depth with what is behind, so only its middle is read.
    inner = offsets[:, None] + np.array([-0.45, 0.0, 0.45])
    inner_px = centres_px[rows, None] + inner[..., None] * steps_px[rows, None]
    depths_m, rays = row_medians(view.depth_m(inner_px)), view.rays(inner_px[:, 1])
    ranged = np.isfinite(depths_m)
    to_axis_m = diameter_m / 2 / np.maximum(sines[rows], _LEAST_SINE) * sight[rows, 2]
    axes_m = rays * np.where(ranged, depths_m + to_axis_m, guess_m[rows, 2])[:, None]
    misses_m = np.linalg.norm(axes_m - guess_m[rows], axis=1)
    slack_m = 0.7 * guess_m[rows, 2] / view.intrinsics.fx_px
    fits = (
        (widths_m > _WIDTHS[0] * diameter_m - slack_m)
        & (widths_m < _WIDTHS[1] * diameter_m + slack_m)
        & (np.abs(offsets) * step_m < reach_m)
        & (sines[rows] > _LEAST_SINE)
        & ~(depths_m < guess_m[rows, 2] - reach_m - diameter_m)  # Something in front.
    )
    fits[fits] = ~view.is_arm(axes_m[fits])
    # Depth that is far behind has slid off a thin rope onto the background, or is another rope's.
    behind = ranged & (misses_m > reach_m + diameter_m)
    fits &= ~behind | (np.abs(offsets) < _STEPS_PER_DIAMETER)
    ranged &= ~behind
    axes_m[~ranged] = rays[~ranged] * guess_m[rows[~ranged], 2:]
    misses_m = np.linalg.norm(axes_m - guess_m[rows], axis=1)

    order = np.flatnonzero(fits)[np.argsort(-misses_m[fits])]
    nearest = np.full(len(guess_m), -1)
    nearest[rows[order]] = order  # The last one written stays.

    def chosen(values: np.ndarray, otherwise: float) -> np.ndarray:
        return np.concatenate([values, np.full((1, *values.shape[1:]), otherwise, values.dtype)])[
            nearest
        ]

    return Sightings(
        nodes_m,
        nearest >= 0,
        chosen(axes_m, 0.0),
        chosen(ranged, False),
        across,
        away,
        chosen(widths_m, np.nan),
        chosen(misses_m, np.inf),
    )


def _stripes(strip: Array) -> tuple[np.ndarray, Array, Array]:
    """Each whole run of mask in the strip: its row, and its middle and width in columns."""
    inside = strip >= 0.5
    inside[:, [0, -1]] = False
    rows, columns = np.nonzero(inside[:, 1:] != inside[:, :-1])
    before, after = strip[rows, columns], strip[rows, columns + 1]
    cut_off = (before >= 0.5) == (after >= 0.5)
    borders = columns + (0.5 - before) / np.where(cut_off, 1.0, after - before)
    whole = ~(cut_off[::2] | cut_off[1::2])
    starts, ends = borders[::2][whole], borders[1::2][whole]
    return rows[::2][whole], (starts + ends) / 2, ends - starts
