"""A rope's start for an operator, moved onto the cell's own fixtures."""

import math
from collections.abc import Sequence

import numpy as np

from qualification.judge import MET_AT_START
from qualification.tasks.starts import Start, Tolerance, place, tip_heading_rad
from sim_bridge.plant.scene import Scene
from twinloop_types import polyline
from twinloop_types.entities import Told
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array, Pose, heading_rad, yaw_rotation

_CLEAR_M = 0.025
"""A rope nearer than this to a fixture may be in it. No drawn start is within 40 mm."""


class RopeStart(Start):
    """`drawn` and `real` are what it is placed by, in the scene and in the cell."""

    def __init__(self, scene: Scene, told: Told, drawn: Pose, real: Pose) -> None:
        super().__init__(scene, told)
        self.entities, self.frame, self._moved = [], real, real @ drawn.inverse()

    @property
    def rope_m(self) -> Array:
        return self._moved.apply(self.scene.rope_points_m)


class StartBefore(RopeStart):
    """The rope is to go into these fixtures, in turn."""

    def __init__(
        self, scene: Scene, told: Told, drawn: Sequence[Pose], real: Sequence[Pose], words: str
    ) -> None:
        super().__init__(scene, told, _along(drawn), _along(real))
        self._fixtures, self._words = real, words

    def instructions(self, specimen: str | None) -> str:
        local_m, fixture = self.frame.inverse().apply(self.rope_m), self._words
        return (
            f"Lay all of {specimen or 'the rope'} before {fixture}. Looking the way that it is to "
            f"go, put its tip {-local_m[0, 0] * 1e3:.0f} mm short of {fixture} and "
            f"{_sideways(local_m[0, 1] * 1e3, ' mm')}, pointing "
            f"{_sideways(math.degrees(tip_heading_rad(local_m)), '°')}. "
            f"That is {place(self.rope_m[0])}."
        )

    def rope_objection(self, seen: RopeEstimate, tolerance: Tolerance) -> str | None:
        places_m = np.array([each.position_m for each in self._fixtures]) * [1, 1, 0]
        if polyline.project(seen.points_m * [1, 1, 0], places_m)[1].min() < _CLEAR_M:
            return f"the rope is at the fixture, so it may be that {MET_AT_START}"
        return super().rope_objection(seen, tolerance)


def _along(fixtures: Sequence[Pose]) -> Pose:
    """Level, and with x the way that the rope is to go."""
    first, last = fixtures[0], fixtures[-1]
    ahead = first.rotation[:, 0] if first is last else last.position_m - first.position_m
    return Pose(first.position_m * [1, 1, 0], yaw_rotation(heading_rad(ahead)))


def _sideways(leftwards: float, unit: str) -> str:
    return f"{abs(leftwards):.0f}{unit} to the {'left' if leftwards > 0 else 'right'}"
