"""Drops parts into a container, one after another, and lets them come to rest."""

from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.bodies import add_entity
from hardware_profiles.containers import over
from hardware_profiles.schema import Cell
from hardware_profiles.shapes.balance import corners_m
from sim_bridge.world.bodies import Body
from sim_bridge.world.cell import TIMESTEP_S, add_table, set_physics
from sim_bridge.world.health import overflow_as_warning, trouble
from twinloop_io.entities import unseen
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Pose

_SPREAD = 1 / 3
"""The share of each of the container's sides, about its middle, over which parts are let go."""
_OVER_M, _FALL_S, _SETTLE_S, _DROPS = 0.01, 0.3, 3.0, 6
_STILL = 0.01
"""In metres and in radians a second."""
_DRAG_S = 0.05
"""Nothing resists rolling, so once all have fallen they are slowed as if something did."""


def dropped(
    cell: Cell, container: Entity, parts: Sequence[Entity], random: np.random.Generator
) -> list[Entity] | None:
    """None if they do not stay in it."""
    spec = mujoco.MjSpec()
    add_table(spec, cell, 1.0)
    for entity in unseen([container, *parts]):
        add_entity(spec, replace(entity, markers=()))
    set_physics(spec)
    data = mujoco.MjData(model := spec.compile())
    bodies, walls_m = [Body(model, data, each) for each in parts], corners_m(container.shape)
    middle_m, sides_m = (walls_m.min(axis=0) + walls_m.max(axis=0)) / 2, np.ptp(walls_m, axis=0)

    def points_m(body: Body) -> np.ndarray:
        return body.pose.apply(corners_m(body.entity.shape))

    for _ in range(_DROPS):
        mujoco.mj_resetData(model, data)
        with overflow_as_warning(data):
            for count, body in enumerate(bodies):
                for bay, waiting in enumerate(bodies[count:]):
                    waiting.place(IDENTITY.shifted(np.array([10.0 + bay, 0, 10])))
                turn = Rotation.random(random_state=random).as_matrix()
                own_m = corners_m(body.entity.shape) @ turn.T
                at_m = container.placed.apply(
                    middle_m + _SPREAD * sides_m * random.uniform(-0.5, 0.5, 3)
                )
                under_m = np.vstack(
                    [container.placed.apply(walls_m), *map(points_m, bodies[:count])]
                )
                at_m[:2] -= own_m.mean(axis=0)[:2]
                at_m[2] = under_m[:, 2].max() + _OVER_M - own_m[:, 2].min()
                body.place(Pose(at_m, turn))
                mujoco.mj_step(model, data, round(_FALL_S / TIMESTEP_S))
            still_s = 0.0
            for _ in range(round(_SETTLE_S / TIMESTEP_S)):
                data.qvel *= 1 - TIMESTEP_S / _DRAG_S
                mujoco.mj_step(model, data)
                still_s = (still_s + TIMESTEP_S) * (np.abs(data.qvel).max() < _STILL)
                if still_s > _DRAG_S:
                    break
        if not trouble(data) and all(over(container, points_m(each)).all() for each in bodies):
            return [each.entity.at(each.pose) for each in bodies]
    return None
