"""Whether a cup still rolls on its rim, which moves it by far less than one look can tell."""

import math

import numpy as np

from skill_executor.context import Context, Wait
from twinloop_tasks.common.equipment import ItemKind
from twinloop_tasks.common.items.item import ItemsEstimate
from twinloop_tasks.place_object.steps import sight
from twinloop_types.geometry import Array

_LOOKS = 18
_LEAST_SCATTER_M, _OF_A_PIXEL, _OF_DEPTH_NOISE = 0.0002, 0.11, 0.13
"""Twice what the looks at a cup that stands still scatter by, across the line of sight."""


def _places_m(context: Context) -> Wait[Array]:
    """In every look, and not only in those that `sight` waits for. It raises if the cup is lost."""
    places_m: dict[float, Array] = {}
    while len(places_m) < _LOOKS:
        for _ in sight(context, "cup"):
            yield
            if (seen := context.latest_sightings) and seen.registered:
                for each in ItemsEstimate.of(seen).items:
                    if each.shape is ItemKind.CUP:
                        places_m[seen.stamp_s] = each.pose.position_m
    return np.array([*places_m.values()])


def rolling(context: Context) -> Wait[str | None]:
    """Its middle circles. That shows across the line of sight, where the fit is much the finer."""
    places_m = yield from _places_m(context)
    camera, middle_m = context.profile.camera, np.median(places_m, axis=0)
    sight_m = middle_m - camera.optical_pose.pose.position_m
    bearing_rad = math.atan2(sight_m[1], sight_m[0])
    across_m = (places_m - middle_m) @ [-math.sin(bearing_rad), math.cos(bearing_rad), 0]
    # Without the worst, which a hole in one image may have spoiled.
    scatter_m = float(np.delete(across_m, np.abs(across_m).argmax()).std(ddof=1))
    range_m = float(np.linalg.norm(sight_m))
    most_m = max(
        _LEAST_SCATTER_M,
        _OF_A_PIXEL * range_m / camera.intrinsics.fx_px,
        _OF_DEPTH_NOISE * context.depth_noise_at_1m_m * range_m**2,
    )
    if scatter_m <= most_m:
        return None
    return (
        f"the cup may be rolling on its rim: it is seen to sway by {scatter_m * 1e3:.2f} mm, and "
        f"one that stands by under {most_m * 1e3:.2f} mm"
    )
