"""Looking for items, with the hand out of the way."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.steps.travel import BLEND_M, travel
from twinloop_tasks.common.items.item import CUBES, ITEMS, ItemsEstimate
from twinloop_types.estimates import Look
from twinloop_types.geometry import Array, Pose, unit

ABOVE_M = 0.03
"""From an item's top to the fingertips, when the hand is clear of it."""
_STAND_BACK_M, _NEARLY_M = 0.09, 0.02


def see_items(context: Context, *, cubes: bool = False) -> Wait[ItemsEstimate]:
    """The boxes and cups, if any, in an image taken from now on."""
    return ItemsEstimate.of((yield from context.see(Look(CUBES if cubes else ITEMS))))


def item_seer(context: Context) -> Callable[..., Wait[ItemsEstimate]]:
    return partial(see_items, context)


def on_table_m(context: Context, x_m: float, y_m: float) -> Array:
    return np.array([x_m, y_m, context.profile.cell.table_height_m])


def xy(place_m: Array) -> str:
    return f"({place_m[0]:.3f}, {place_m[1]:.3f}) m"


def stand_back(context: Context, above: Pose, gap_m: float = -1.0) -> Wait[None]:
    """To where the hand hides nothing below `above`: behind it, or failing that well over it.

    It returns while the hand is still coming to rest, since an image may be taken by then.
    """
    camera_m = context.profile.camera.optical_pose.pose.position_m
    away = unit((above.position_m - camera_m) * [1, 1, 0])
    goals = (above.shifted(_STAND_BACK_M * way) for way in (away, np.eye(3)[2]))
    yield from travel(context, *goals, gap_m=gap_m, blend_m=BLEND_M)
    while context.under_way and (
        math.dist(context.twin.cell_from_tool.position_m, context.bound_for.position_m) > _NEARLY_M
    ):
        yield
