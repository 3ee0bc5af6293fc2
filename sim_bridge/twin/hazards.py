"""How near the robot may come to each thing, and how fast, while a policy moves it.

A surface may be nearer than the twin believes, by its doubt. Within that, the robot only creeps,
and feels. It stops at a floor: just short of the surface, or past it if it may be touched.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.free_space import SEEN_M
from sim_bridge.twin.approach import doubts_m
from sim_bridge.twin.clearances import geoms_of
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.nearness import Near, Nearness
from sim_bridge.twin.table import DOUBT_SLOPE, FELT_M, held_doubt_m
from twinloop_types.entities import TABLE
from twinloop_types.geometry import Array, Mask

_FLOOR_M, _PAST_M = 0.0005, 0.001
_SELF_M, _NEIGHBOURS_M = 0.008, 0.0015
"""Between links. Those that few joints part pass close by design, and are placed more surely."""
_GENEROUS_M, _TOUCHES_M = 0.01, 0.002
_UNDER = 0.7
FACING = 0.3
"""The least cosine at which a surface counts as facing some way."""


@dataclass(frozen=True, eq=False)
class Hazards:
    near: Near
    rooms_m: Array
    """Before the doubt begins."""
    depths_m: Array
    """Before the floor."""
    touchable: Mask
    fixed: Mask
    loose: Mask
    pushed: Mask
    """A loose part's side. It should give way, but may jam."""


class HazardMap:
    def __init__(self, profile: Profile, model: TwinModel, touching: Collection[str]) -> None:
        self._profile, self._model, world = profile, model, model.world
        self.nearness = Nearness(world, profile)
        self._declared = geoms_of(world, touching)
        self._is_table = geoms_of(world, [TABLE])
        self._felt_m: Array = np.full(world.model.ngeom, -math.inf)
        """The gap that the twin had when the surface was felt."""
        self._felt_at_m: Array = np.zeros((world.model.ngeom, 3))
        self._ignored: Mask = np.zeros(world.model.ngeom, bool)
        self._ignored[world.rope.geoms] = True
        self._is_held = geoms_of(world, self.nearness.held)
        self._up_m = self._aside_m = self._since_m = np.zeros(world.model.ngeom)
        self._held_m = 0.0
        self._stood_m: Array = world.data.geom_xpos.copy()
        self._shoved_m = np.zeros(world.model.ngeom)
        """How far the twin has moved each loose part. The real one may not have moved at all."""

    def begin(self, positions_rad: Array) -> None:
        """The robot cannot truly be deep in a thing, so that is only a generous bound."""
        near = self.nearness.at(positions_rad)
        self._ignored[near.geoms[near.gaps_m < -_GENEROUS_M, 1]] = True
        self._ignored &= ~(self._is_table | self._model.robot.owns_geom)

    def refresh(self, tool_m: Array) -> None:
        """Once a tick."""
        model, world = self._model, self._model.world
        if (held := [body.entity.name for body in world.held()]) != self.nearness.held:
            self.nearness, self._is_held = Nearness(world, self._profile), geoms_of(world, held)
        self.nearness.follow_world()
        self._held_m = held_doubt_m(model.table.gripped_at_m, tool_m)
        self._stood_m[self._is_held] = world.data.geom_xpos[self._is_held]
        shoved_m = np.linalg.norm(world.data.geom_xpos - self._stood_m, axis=1)
        self._shoved_m = np.minimum(shoved_m, SEEN_M) * world.is_loose
        self._since_m = np.linalg.norm(self._felt_at_m - tool_m, axis=1)
        self._up_m, self._aside_m = np.zeros((2, world.model.ngeom))
        for name, owns in (
            (TABLE, self._is_table),
            *((n, e.owns_geom) for n, e in world.bodies.items()),
        ):
            self._up_m[owns], self._aside_m[owns] = doubts_m(
                model, name, model.table.doubt_m(tool_m)
            )

    def at(self, positions_rad: Array) -> Hazards:
        near, world = self.nearness.at(positions_rad), self._model.world
        pushed = world.is_loose[near.geoms[:, 1]] & (near.normals[:, 2] <= _UNDER)
        counts = ~self._ignored[near.geoms[:, 1]] & ~self._gripped(near, pushed)
        near, pushed = Near(*(each[counts] for each in vars(near).values())), pushed[counts]
        (own, other), upright = near.geoms.T, np.abs(near.normals[:, 2])
        is_held, is_self = self._is_held[own], world.robot.owns_geom[other]
        loose = world.is_loose[other] & ~self._is_held[other]
        up_m = np.where(is_held, np.maximum(self._held_m, self._aside_m[other]), self._up_m[other])
        up_m = np.where(loose, self._aside_m[other], up_m)
        aside_m = self._aside_m[other] + self._shoved_m[other]
        doubts = np.hypot(aside_m * np.sqrt(1 - upright.clip(0, 1) ** 2), up_m * upright)
        touchable = ~is_self & (
            is_held | loose | (self._declared[other] & world.robot.in_hand[own])
        )
        self_m = np.where(near.levers_m.any(axis=1).sum(axis=1) > 3, _SELF_M, _NEIGHBOURS_M)
        felt_m = np.where(upright > _UNDER, self._felt_m[other], -math.inf)
        floors_m = np.where(touchable, -doubts - _PAST_M, np.maximum(felt_m, 0) + _FLOOR_M)
        if not self._profile.maybe_wrist:  # It goes nowhere that it could not feel its way.
            floors_m = np.where(touchable, 0.0, doubts)
        floors_m = np.where(loose, -math.inf, np.where(is_self, self_m, floors_m))
        surely_m = felt_m + FELT_M + DOUBT_SLOPE * self._since_m[other]
        doubts = np.where(np.isfinite(felt_m) & ~is_held, np.minimum(doubts, surely_m), doubts)
        rooms_m = near.gaps_m - np.where(is_self, self_m, doubts)
        fixed = ~(loose | is_self)
        return Hazards(near, rooms_m, near.gaps_m - floors_m, touchable, fixed, loose, pushed)

    def _gripped(self, near: Near, pushed: Mask) -> Mask:
        """The sides of a part that is touched on two opposite ones, and so goes with the hand."""
        bodies = self._model.world.model.geom_bodyid[near.geoms[:, 1]]
        touches = np.flatnonzero(pushed & (near.gaps_m < _TOUCHES_M))
        opposed = near.normals[touches] @ near.normals[touches].T < -_UNDER
        opposed &= bodies[touches] == bodies[touches, None]
        return np.asarray(pushed & np.isin(bodies, bodies[touches][opposed.any(axis=1)]))

    def felt(self, hazards: Hazards, row: int, tool_m: Array) -> None:
        """That surface is there already. Only the height of a fixed one is learned."""
        (own, other), bodies = hazards.near.geoms[row], self._model.world.model.geom_bodyid
        if hazards.fixed[row] and hazards.near.normals[row, 2] > _UNDER and not self._is_held[own]:
            same = (bodies == bodies[other]) & (self._is_table == self._is_table[other])
            self._felt_m[same], self._felt_at_m[same] = hazards.near.gaps_m[row], tool_m
