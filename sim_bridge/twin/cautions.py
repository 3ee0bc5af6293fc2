"""Places where the shield is careful by memory, since the twin's geometry cannot be trusted there.

Each bound here is on the tool's own velocity.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from sim_bridge.twin.bounds import Bound, stoppable
from sim_bridge.twin.hazards import FACING, Hazards
from twinloop_types.geometry import UP, Array

_REMEMBERED_M, _BACK_M = 0.03, 0.0005
_EDGE_M = 0.005
_CLOSING_M, _LIFTED_M = 0.005, 0.002


class Cautions:
    def __init__(self, braking_m_s2: float, push_m_s: float) -> None:
        self._braking_m_s2, self._push_m_s = braking_m_s2, push_m_s
        self._jams: deque[tuple[Array, Array]] = deque(maxlen=8)
        self._laden = False
        self._edge_m: Array | None = None
        self._grip_m: Array | None = None

    def jammed(self, tool_m: Array, normal: Array) -> None:
        """Something that the twin cannot account for has pushed the tool that way."""
        self._jams.append((tool_m, normal))

    def bounds(
        self, tool_m: Array, here: Hazards, creep_m_s: float, *, laden: bool, gripping: bool
    ) -> list[Bound]:
        """Once a tick. If `gripping`, the fingers are moving; if `laden`, they hold something."""
        if laden != self._laden:  # What resisted may be what it has gripped.
            self._laden = laden
            self._jams.clear()
        if (here.near.normals[here.loose & (here.rooms_m < 0), 2] > FACING).any():
            self._edge_m = tool_m
        if gripping and (here.pushed & (here.rooms_m < _CLOSING_M)).any():
            self._grip_m = tool_m
        return [
            *(self._jam(tool_m - at_m, normal) for at_m, normal in self._jams),
            *self._edge(tool_m, here, creep_m_s),
            *self._grip(tool_m, creep_m_s),
        ]

    def _jam(self, away_m: Array, normal: Array) -> Bound:
        """No further that way, near there."""
        room_m = away_m @ normal
        aside_m = max(math.dist(away_m, room_m * normal) - _REMEMBERED_M, 0.0)
        most = stoppable(np.array([max(room_m - _BACK_M, aside_m)]), self._braking_m_s2)
        return Bound(-normal[None], most, lambda _: "press again on what has resisted it", False)

    def _edge(self, tool_m: Array, here: Hazards, creep_m_s: float) -> Iterator[Bound]:
        """The twin's hand may slip off a part's edge, while the real one is still on it."""
        if self._edge_m is None:
            return
        way_m, in_doubt = tool_m - self._edge_m, (here.loose & (here.rooms_m < 0)).any()
        if (abs(way_m[2]) if in_doubt else math.hypot(*way_m)) > _EDGE_M:
            self._edge_m = None
        else:
            yield Bound(-UP[None], np.array([creep_m_s]), lambda _: "land on the edge of a part")

    def _grip(self, tool_m: Array, creep_m_s: float) -> Iterator[Bound]:
        """A part that stands is rigid with the hand once gripped, sooner than that is known."""
        if self._grip_m is None or math.dist(tool_m, self._grip_m) > _LIFTED_M:
            self._grip_m = None
        else:
            rows = np.vstack([np.eye(3)[:2], -np.eye(3)])
            most = np.append([self._push_m_s] * 4, creep_m_s)
            yield Bound(rows, most, lambda _: "drag or press a part as it grips it", False)
