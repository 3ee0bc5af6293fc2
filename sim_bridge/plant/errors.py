"""The ways in which a plant may differ from its profile, and which plant is to be built."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.streams import Stream


class ErrorKind(NamedTuple):
    unit: str
    workshop: tuple[float, float]
    """The range that a workshop draws its amount from."""
    words: str
    none: float = 0.0
    """The amount in a cell that is as declared."""


def _either_way(most: float) -> tuple[float, float]:
    return -most, most


# An amount for "each" joint or link is a bound: every one draws its own within that.
# A kind's place here picks its random stream, so a new one goes last.
ERROR_KINDS = {
    "table_height": ErrorKind("m", _either_way(0.003), "the table is higher by"),
    "table_tilt": ErrorKind("rad", (0.0, math.radians(0.3)), "the table slopes by"),
    "joint_zeros": ErrorKind("rad", (math.radians(0.1),) * 2, "each joint's zero is off by up to"),
    "link_lengths": ErrorKind("m", (0.0003, 0.0003), "each link's length is off by up to"),
    "tool_length": ErrorKind("m", _either_way(0.002), "the tool is longer by"),
    "payload": ErrorKind("share", _either_way(0.15), "the tool is heavier by"),
    "backlash": ErrorKind("rad", (math.radians(0.02),) * 2, "each joint's unseen play is up to"),
    "joint_friction": ErrorKind("share", (0.03, 0.03), "each joint loses of its effort up to"),
    "focal_length": ErrorKind("share", _either_way(0.01), "the focal length is longer by"),
    "depth_scale": ErrorKind("share", _either_way(0.01), "depth reads further by"),
    "depth_warp": ErrorKind("m", (0.0005, 0.002), "depth at 1 m is smoothly warped by up to"),
    "depth_noise": ErrorKind("times", (1.0, 3.0), "depth noise is, of that declared,", 1.0),
    "wrench": ErrorKind("N", (2.0, 2.0), "the wrist's force errs with posture by up to"),
    "finger_gap": ErrorKind("m", _either_way(0.001), "the fingers are further apart by"),
    "table_friction": ErrorKind("1", (0.3, 1.3), "the table's friction is at most", math.inf),
    "rope_curve": ErrorKind("rad/m", (0.5, 3.0), "the unloaded rope curves by"),
    "rope_twist": ErrorKind("rad/m", _either_way(3.0), "the plane of its curve twists by"),
    "objects": ErrorKind("count", (1.5, 4.5), "undeclared objects stand about, as many as"),
    "camera_delay": ErrorKind("s", (0.005, 0.03), "an uncalibrated camera's stamps are late by"),
}


@dataclass(frozen=True)
class Errors:
    """One cell's. The seed also picks each error's direction, or its pattern over the joints."""

    seed: int = 0
    amounts: Mapping[str, float] = field(default_factory=dict)

    def __getitem__(self, kind: str) -> float:
        return self.amounts.get(kind, ERROR_KINDS[kind].none)

    def __bool__(self) -> bool:
        return bool(self.amounts)

    def pattern(self, kind: str) -> np.random.Generator:
        return _stream(self.seed, kind, 1)


@dataclass(frozen=True)
class PlantSpec:
    name: str
    """`ideal`, `workshop`, or the name of the profile that it is built from."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By kind of error."""
    profile: Profile | None = None
    """What it is built from, if not the profile that the rest of the cell believes."""

    def draw(self, seed: int) -> Errors:
        ranges = self.ranges.items()
        return Errors(seed, {kind: _stream(seed, kind, 0).uniform(*span) for kind, span in ranges})

    def with_error(self, kind: str, amount: float) -> "PlantSpec":
        ranges = {**self.ranges, kind: (amount, amount)}
        return replace(self, name=f"{self.name} with {kind}={amount:g}", ranges=ranges)

    def times(self, factor: float) -> "PlantSpec":
        """With errors that much larger. Those that are not offsets from nothing stay."""
        ranges = {
            kind: (low, high) if ERROR_KINDS[kind].none else (factor * low, factor * high)
            for kind, (low, high) in self.ranges.items()
        }
        if "objects" in ranges:
            ranges["objects"] = self.ranges["objects"]
        return replace(self, name=f"{self.name} times {factor:g}", ranges=ranges)


IDEAL = PlantSpec("ideal")
WORKSHOP = PlantSpec("workshop", {name: kind.workshop for name, kind in ERROR_KINDS.items()})


def _stream(seed: int, kind: str, purpose: int) -> np.random.Generator:
    return np.random.default_rng([seed, Stream.ERRORS, [*ERROR_KINDS].index(kind), purpose])
