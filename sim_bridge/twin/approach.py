"""Finds where a path closes on a surface that may be nearer than the twin believes."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np

from sim_bridge.planning.paths import Path
from sim_bridge.twin.clearances import REACH_M, Clearance
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.table import held_doubt_m
from twinloop_types.entities import OBSTACLE, TABLE
from twinloop_types.geometry import Array

_ASIDE_M = 0.002
"""How far the joints' errors put the tool to one side, and how well an untold thing is seen."""
_LEAST_STEP_M, _STEPS_NEAR = 0.0005, 40
_GLANCING = 0.1
"""Of the path's speed. A stretch that closes more slowly is timed apart from a steeper one."""
_TRIFLE_M = 0.00005
_SHORT_M = 0.0003
_GENEROUS_M = 0.01
_QUERIES_A_TICK = 1000


@dataclass
class Stretch:
    start: float
    end: float
    """Shares of the path."""
    closing_m: float
    """At its steepest, for a whole share."""
    normals: list[Array]
    held: bool = True
    """Only what the fingers hold would touch."""
    closed_m: float = 0.0


@dataclass
class Approach:
    stretches: list[Stretch] = field(default_factory=list)
    clear: float = 1.0
    """The share of the path that the twin could go without touching anything fixed."""
    doubted: Clearance | None = None
    """The first surface that the robot itself comes within the doubt of."""


def approach_of(
    model: TwinModel, path: Path, but: tuple[str, ...] = ()
) -> Generator[None, None, Approach]:
    """It strides as far as the nearest surface allows, and yields when a tick's time is used."""
    gaps, legs = model.clearances(but), max(len(path.knots_rad) - 1, 8)
    length_m = max(legs * gaps.furthest_m([*map(path.near_rad, np.linspace(0, 1, legs + 1))]), 1e-6)
    found = Approach()
    share, last_share, ticks, steep = 0.0, 0.0, 1, False
    before_m: dict[tuple[int, int, bool], float] = {}
    while True:
        near = gaps.at(path.near_rad(share))
        if (
            not share
        ):  # The robot cannot truly be deep in a thing, so that is only a generous bound.
            bounds = {each.surface for each in near.values() if each.gap_m < -_GENEROUS_M} - {TABLE}
        near = {key: each for key, each in near.items() if each.surface not in bounds}
        within_m = {
            key: _doubt_m(model, each, gaps.tool_m) - each.gap_m for key, each in near.items()
        }
        doubted = (each for key, each in near.items() if within_m[key] > 0 and not each.held)
        found.doubted = found.doubted or next(doubted, None)
        closing = {
            key: now_m - before_m[key]
            for key, now_m in within_m.items()
            if now_m > max(before_m.get(key, math.inf), 0) + 1e-7
        }
        if closing:
            closed_m, last = max(closing.values()), next(reversed(found.stretches), None)
            closing_m = closed_m / (share - last_share)
            was_steep, steep = steep, closing_m > _GLANCING * length_m
            if not (last and last.end == last_share and steep == was_steep):
                found.stretches.append(last := Stretch(last_share, share, 0.0, []))
            last.end, last.closing_m = share, max(last.closing_m, closing_m)
            last.held &= all(near[key].held for key in closing)
            last.closed_m += closed_m
            last.normals += [near[key].normal for key in closing]
            if found.clear == 1 and (gap_m := min(near[key].gap_m for key in closing)) < _SHORT_M:
                found.clear = max(share - (_SHORT_M - gap_m) / closing_m, 0.0)
        if share == 1:
            break
        stride_m = min((-each for each in within_m.values() if each <= 0), default=REACH_M / 2)
        if max(within_m.values(), default=0) > 0:
            stride_m = min(stride_m, length_m / _STEPS_NEAR)
        stride_m = float(np.clip(stride_m, _LEAST_STEP_M, REACH_M / 2))
        before_m, last_share, share = within_m, share, min(share + stride_m / length_m, 1.0)
        if gaps.queries > ticks * _QUERIES_A_TICK:
            ticks += 1
            yield
    found.stretches = [each for each in found.stretches if each.closed_m > _TRIFLE_M]
    return found


def _doubt_m(model: TwinModel, near: Clearance, tool_m: Array) -> float:
    table = model.table
    up_m = held_doubt_m(table.gripped_at_m, tool_m) if near.held else table.doubt_m(tool_m)
    up_m, aside_m = doubts_m(model, near.surface, up_m)
    return math.hypot(aside_m * math.hypot(*near.normal[:2]), up_m * near.normal[2])


def doubts_m(model: TwinModel, surface: str, table_m: float) -> tuple[float, float]:
    """In height, and to the side. A fixture stands on the table, and so shares its doubt."""
    if surface == TABLE:
        return table_m, 0.0
    entity = model.world.bodies[surface].entity
    if entity.kind == OBSTACLE:  # It need not go with the table.
        table_m += abs(model.table.higher_m)
    aside_m = _ASIDE_M + (entity.told_within[0] if entity.told_within else _ASIDE_M)
    return max(aside_m, table_m), aside_m
