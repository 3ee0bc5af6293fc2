"""Lays a scene's rope on the table, in a curve that it keeps."""

from collections.abc import Callable
from dataclasses import replace

import mujoco
import numpy as np

from hardware_profiles.schema import Cell
from hardware_profiles.schema.cell import SEGMENTS
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.cell import TIMESTEP_S, add_table, set_physics
from sim_bridge.world.health import trouble
from sim_bridge.world.rope import Rope, RopeMaterial, add_rope
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, heading_rad, yaw_rotation

_SETTLE_S = 1.6
_CURVES, _PLACES = 40, 25
_STRAIGHT, _STRAIGHT_REDRAWS = 0.88, 3
"""A rope that relaxes straighter than this is laid again; the stiffest stay straight anyway."""


def lay_rope(
    cell: Cell,
    scene: Scene,
    tip: Callable[[np.random.Generator], tuple[Array, float]],
    fits: Callable[[Array], bool],
) -> Scene | None:
    """None if there is no room. `tip` draws a place for the tip, and its heading.

    A curve relaxes first and is placed afterwards, so the drawn heading is the real one.
    """
    rope, friction = scene.rope, scene.table_friction
    random = random_stream(scene.seed, Stream.CURVE)
    for attempt in range(_CURVES):
        curve_m, twists_rad = _settle(cell, rope, friction, _random_curve(cell, rope, random))
        straight = np.linalg.norm(curve_m[0] - curve_m[-1]) > _STRAIGHT * rope.length_m
        if _doubles_back(curve_m) or (straight and attempt < _STRAIGHT_REDRAWS):
            continue
        from_tip_m = curve_m - [*curve_m[0, :2], 0]
        for _ in range(_PLACES):
            tip_m, heading = tip(random)
            turn = yaw_rotation(heading - heading_rad(curve_m[0] - curve_m[1]))
            points_m = Pose(tip_m * [1, 1, 0], turn).apply(from_tip_m)
            if cell.in_work_area(points_m).all() and fits(points_m):
                return replace(scene, rope_points_m=points_m, rope_twists_rad=twists_rad)
    return None


def _random_curve(cell: Cell, rope: RopeMaterial, random: np.random.Generator) -> Array:
    """The heading is a sum of half-waves, which leaves the free ends unbent."""
    along = (np.arange(SEGMENTS) + 0.5) / SEGMENTS
    bend_rad = random.choice([-1, 1]) * random.uniform(0.8, 1.8)
    amplitudes_rad = np.array([bend_rad, *(random.normal(size=2) * [0.6, 0.4])])
    headings_rad = amplitudes_rad @ np.cos(np.pi * np.outer([1, 2, 3], along))
    steps = np.stack([np.cos(headings_rad), np.sin(headings_rad), 0 * along], axis=1)
    points_m = np.vstack([np.zeros(3), np.cumsum(steps, axis=0)]) * rope.length_m / SEGMENTS
    points_m[:, 2] = cell.table_height_m + rope.diameter_m / 2
    return points_m


def _settle(
    cell: Cell, material: RopeMaterial, friction: float, points_m: Array
) -> tuple[Array, Array | None]:
    spec = mujoco.MjSpec()
    add_table(spec, cell, friction)
    add_rope(spec, material, cell.rope.rgb)
    set_physics(spec)
    model = spec.compile()
    data = mujoco.MjData(model)
    rope = Rope(model, data)
    rope.lay(points_m)
    # Let go gently, as a hand would; a stiff rope that snaps free overshoots to straight.
    steps = round(_SETTLE_S / TIMESTEP_S)
    for step in range(steps):
        mujoco.mj_step(model, data)
        data.qvel *= min(1.0, 0.92 + 0.16 * step / steps)
    if cause := trouble(data):
        raise InputError(f"The rope cannot be laid: {cause}. Check cell.rope with `backend check`.")
    has_set = material.set_curve_rad_m or material.set_twist_rad_m
    return rope.points_m(), rope.twists_rad() if has_set else None


def _doubles_back(points_m: Array) -> bool:
    """Whether stretches far apart along the rope lie within 40 mm of each other."""
    first, second = np.triu_indices(len(points_m), k=(len(points_m) - 1) // 5)
    return bool(np.linalg.norm(points_m[first] - points_m[second], axis=1).min() < 0.04)
