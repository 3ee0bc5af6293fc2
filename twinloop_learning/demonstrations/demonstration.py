"""One episode, as a cell senses it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skill_executor.learned.observation import Observation
from twinloop_types import polyline
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask, Pose

_REST_M_S, _REST_RAD_S = 0.004, 0.04
_REST_SPAN_S = 0.03
"""Each way. A tool that pauses for less than this has not come to rest."""


@dataclass(frozen=True, eq=False)
class Track:
    """The tool's poses and the fingers' gap."""

    times_s: Array
    positions_m: Array
    rotations: Array
    gaps_m: Array

    def __len__(self) -> int:
        return len(self.times_s)

    def rows(self, which: slice | Mask | list[int]) -> "Track":
        return Track(
            self.times_s[which], self.positions_m[which], self.rotations[which], self.gaps_m[which]
        )

    def pose(self, row: int) -> Pose:
        return Pose(self.positions_m[row], self.rotations[row])

    def row_at(self, time_s: float) -> int:
        """The nearest."""
        first = max(int(np.searchsorted(self.times_s, time_s)) - 1, 0)
        return first + int(np.abs(self.times_s[first : first + 2] - time_s).argmin())

    @cached_property
    def headings_rad(self) -> Array:
        """Of the line along which the pads lie, with no jump at a half turn."""
        return np.unwrap(np.arctan2(self.rotations[:, 1, 1], self.rotations[:, 0, 1]))

    @cached_property
    def resting(self) -> Mask:
        times_s = self.times_s
        before = np.maximum(np.searchsorted(times_s, times_s - _REST_SPAN_S, "right") - 1, 0)
        after = np.minimum(np.searchsorted(times_s, times_s + _REST_SPAN_S), len(self) - 1)
        spans_s = times_s[after] - times_s[before]
        gone_m = np.linalg.norm(self.positions_m[after] - self.positions_m[before], axis=1)
        turned_rad = abs(self.headings_rad[after] - self.headings_rad[before])
        return np.asarray((gone_m <= _REST_M_S * spans_s) & (turned_rad <= _REST_RAD_S * spans_s))


@dataclass(frozen=True, eq=False)
class Glimpse:
    """The rope in one image."""

    row: int
    """Of the track, when the image was taken."""
    points_m: Array
    seen_share: float = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Demonstration:
    name: str
    sha256: str
    seed: int | None
    """The plant's, if the recording says."""
    track: Track
    holding: Mask
    glimpses: list[Glimpse]
    fixtures: Mapping[str, Pose]
    """By entity, as they were declared."""
    goal: Mapping[str, object] = field(default_factory=dict)
    failure: str | None = None
    """Why it is no example to follow."""

    def fixture(self, name: str) -> Pose:
        if name not in self.fixtures:
            raise InputError(f"{self.name}: it does not say where the {name} was. Record it again.")
        return self.fixtures[name]

    def glimpses_in(self, rows: range) -> list[Glimpse]:
        return [each for each in self.glimpses if each.row in rows]

    def from_held_tip_m(self, glimpse: Glimpse) -> Array:
        return from_end_near(glimpse.points_m, self.track.positions_m[glimpse.row])

    def observation(self, glimpse: Glimpse, aim: Pose) -> Observation:
        return Observation(self.from_held_tip_m(glimpse), self.track.pose(glimpse.row), aim)


def arc_at_m(rope_m: Array, point_m: Array) -> float:
    return float(polyline.project(rope_m, point_m[None])[0][0])


def from_end_near(rope_m: Array, grip_m: Array) -> Array:
    """Nearer along the rope, since the other end may lie close by."""
    return rope_m if arc_at_m(rope_m, grip_m) <= polyline.length_m(rope_m) / 2 else rope_m[::-1]
