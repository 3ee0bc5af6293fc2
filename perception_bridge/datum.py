"""Finds the cell's datum: the fixture near which the rope is reported in its declared frame."""

from dataclasses import dataclass

import numpy as np

from hardware_profiles.shapes.visible import surface_of
from perception_bridge.cell_errors import CellErrors
from perception_bridge.landmarks import REACH_SIGMA_M, Landmark
from perception_bridge.parts.view import MAX_ERROR_M, View, smoothed
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Mask, Pose, unit

_ABOVE_TABLE_M = 0.007
_FIT_SIGMA_M, _FIT_OF_NOISE = 0.0003, 0.3
_IN_FRONT_M, _MOST_HIDDEN = 0.03, 0.25
_STILL_M, _MOST_FRAMES = 0.002, 10
"""A sight this near to the last differs from it by noise, so the two are averaged."""


@dataclass(frozen=True, eq=False)
class Datum:
    entity: Entity
    usable: Mask
    """False on pixels that may be the rope's."""
    in_plain_sight: bool
    """The arm does not hide it. If nothing else does, and it is not seen, it has moved."""


def by_datum(
    view: View, frames: int, datum: Datum, guess: CellErrors, last: Landmark | None
) -> Landmark | None:
    """It says nothing of height, which the table gives more exactly than it is declared."""
    entity, cell = datum.entity, guess.cell
    told, reach_m = entity.placed, entity.top_m + MAX_ERROR_M
    expected = guess.seen_pose(told)
    around_m = guess.level_m(_raised_around(view, datum.usable, expected.position_m, reach_m))
    around_m = told.inverse().apply(around_m[around_m[:, 2] > cell.table_height_m + _ABOVE_TABLE_M])
    sight = -unit(told.inverse().apply(guess.level_from_camera.position_m))
    noise_m = float(view.sigma_m(view.range_m(expected.position_m)))
    offset_m = shipped("landmarks")[entity.name].load()(around_m, sight, cell, reach_m, noise_m)
    if offset_m is None:
        return None
    seen_m = guess.seen_from_level(told.apply(offset_m))
    if last and np.linalg.norm(seen_m - last.seen.position_m) < _STILL_M + noise_m:
        seen_m = np.average([seen_m, last.seen.position_m], 0, [frames, last.frames])
        frames = min(frames + last.frames, _MOST_FRAMES)
    told_m2 = (entity.told_within[0] / 2) ** 2 if entity.told_within else 0.0
    fit_m2 = _FIT_SIGMA_M**2 + (_FIT_OF_NOISE * noise_m) ** 2
    clue = guess.clue(
        lambda errors: (errors.level_m(seen_m) - told.position_m)[:2],
        (told_m2 + REACH_SIGMA_M**2 + fit_m2) * np.eye(2),
    )
    return Landmark(clue, told, Pose(seen_m, expected.rotation), frames)


def is_hidden(view: View, datum: Datum, guess: CellErrors) -> bool:
    """Whether something stands between the camera and much of its place."""
    level_m = datum.entity.placed.apply(surface_of(datum.entity.shape).vertices_m)
    return bool(
        (view.beyond_m(guess.seen_from_level(level_m)) < -_IN_FRONT_M).mean() > _MOST_HIDDEN
    )


def _raised_around(view: View, usable: Mask, centre_m: Array, reach_m: float) -> Array:
    camera, optical_m = view.intrinsics, view.cell_from_camera.inverse().apply(centre_m)
    if optical_m[2] <= reach_m:
        return np.empty((0, 3))
    column, row = camera.pixels(optical_m)
    half_px = 1.5 * camera.fx_px * reach_m / optical_m[2]
    top, bottom, left, right = (
        max(int(edge), 0)
        for edge in (row - half_px, row + half_px, column - half_px, column + half_px)
    )
    window, stride = np.s_[top:bottom, left:right], round(len(usable) / len(view.depth_m))
    if not (depth_m := view.depth_m[window]).size:
        return np.empty((0, 3))
    lifts_m = view.background_m[window] - depth_m
    # A wire may be too thin to outlast a median, but then it stands far out of the noise.
    raised = (smoothed(lifts_m) > view.tolerance_m(depth_m)) | (lifts_m > 5 * view.sigma_m(depth_m))
    raised &= usable[::stride, ::stride][window] & np.isfinite(depth_m)
    return view.points_m(window, raised, depth_m)
