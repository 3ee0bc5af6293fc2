"""Draws a seed's light, table top and rope colour from the profile's `cell.decor`."""

import math

import numpy as np

from hardware_profiles.schema import Cell
from hardware_profiles.schema.cell import rgb_of
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.table_prints import TEXEL_M, add_flat_clutter, table_print
from sim_bridge.world.appearance import Appearance
from sim_bridge.world.cell import World
from twinloop_types.geometry import yaw_rotation

_ELEVATION_RAD = np.radians([35, 80])


def decorate(world: World, cell: Cell, seed: int) -> None:
    if not (decor := cell.decor):
        return
    if decor.rope_colors and world.maybe_rope:
        color = decor.rope_colors[seed % len(decor.rope_colors)]
        world.model.geom_rgba[world.rope.geoms, :3] = np.divide(rgb_of(color), 255)
    random = random_stream(seed, Stream.TABLE_PRINT)
    size_m = 2 * world.model.geom("table").size[:2]
    image = table_print(decor.tables[random.integers(len(decor.tables))], size_m, random)
    work_m = np.ptp([cell.work_x_m, cell.work_y_m], axis=1)
    within_px = (size_m + np.outer([-1, 1], work_m)) / 2 / TEXEL_M
    add_flat_clutter(image, within_px, decor.flat_clutter, random)

    random = random_stream(seed, Stream.LIGHT)
    up_rad, turn = random.uniform(*_ELEVATION_RAD), yaw_rotation(random.uniform(0, math.tau))
    world.appearance = Appearance(
        to_light=turn @ [math.cos(up_rad), 0, math.sin(up_rad)],
        shadow=decor.shadow * random.uniform(0.5, 1),
        gloss=decor.gloss * random.uniform(0.5, 1),
        table_rgb=image,
    )
