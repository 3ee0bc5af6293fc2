"""A ROS graph and its traffic as plain values. Topics have their full names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sim_bridge.twin.driver_settings import Settings
from twinloop_types.geometry import Array
from twinloop_types.images import Intrinsics
from twinloop_types.signals import JointSample

_STILL_RAD = 0.001


@dataclass(frozen=True)
class Endpoint:
    node: str
    type: str
    reliability: str = "reliable"
    durability: str = "volatile"


@dataclass(frozen=True)
class ImageFormat:
    encoding: str
    width_px: int
    height_px: int


@dataclass(frozen=True)
class Packed:
    """A compressed image or a cloud, which shows what it holds only as part of a frame."""


@dataclass(frozen=True)
class TaxelGrid:
    rows: int
    columns: int
    values: int
    finite: bool = True


@dataclass(frozen=True)
class Force:
    finite: bool
    force_n: tuple[float, ...] = (0.0, 0.0, 0.0)
    blank: bool = False
    """The force and the torque are all exactly 0."""


Content = JointSample | ImageFormat | Packed | Intrinsics | TaxelGrid | Force | float | bool


@dataclass(frozen=True, eq=False)
class Message:
    content: Content
    arrived_s: float
    """By this machine's clock."""
    sent_s: float = 0.0
    """By the sending machine's clock. Zero if the middleware does not tell."""
    stamp_s: float = 0.0
    """By whichever clock the driver chose. Zero if it gives none."""
    frame: str = ""
    sender: str = ""
    """Differs between publishers, where the middleware tells them apart."""
    sequence: int = 0
    """Its publisher's count, from 1. Zero if the middleware keeps none."""


@dataclass(eq=False)
class Frames:
    """Some of one camera's, made as perception makes them."""

    depth_mm: NDArray[np.uint16] | None = None
    """Of the last good one."""
    good: int = 0
    problems: list[str] = field(default_factory=list)
    """One for each that perception would have skipped."""


@dataclass(eq=False)
class Snapshot:
    namespace: str = "/"
    domain: int = 0
    ended_s: float = 0.0
    ours: dict[str, Endpoint] = field(default_factory=dict)
    """The end that twinloop would make, by the profile's key."""
    publishers: dict[str, list[Endpoint]] = field(default_factory=dict)
    subscribers: dict[str, list[Endpoint]] = field(default_factory=dict)
    messages: dict[str, list[Message]] = field(default_factory=dict)
    importable_actions: set[str] = field(default_factory=set)
    nodes: list[str] = field(default_factory=list)
    """Full names. Two nodes may have the same."""
    settings: dict[str, Settings] = field(default_factory=dict)
    """Of the arm's and the gripper's controllers, by part."""
    controller_states: dict[str, str] = field(default_factory=dict)
    """By full name, where a controller manager could be asked."""
    base_from_tcp: Array | None = None
    """The last rotation that a UR gave for its pendant's TCP."""
    frames: dict[str, Frames] = field(default_factory=dict)
    """By camera."""
    drift: dict[str, str | None] = field(default_factory=dict)
    """As a running cell finds it, by the profile's key."""

    @property
    def has_plant(self) -> bool:
        return any(node.endswith("/twinloop_plant") for node in self.nodes)

    def positions(self, joint: str) -> list[float]:
        """All that were heard of it."""
        samples = (each.content for messages in self.messages.values() for each in messages)
        return [
            position
            for sample in samples
            if isinstance(sample, JointSample)
            for name, position in zip(sample.names, sample.positions_rad, strict=False)
            if name == joint
        ]

    def resting_rad(self, joints: Sequence[str]) -> Array | None:
        """None unless all of them were heard, and stood still."""
        heard = [*map(self.positions, joints)]
        still = all(each and np.ptp(each) < _STILL_RAD for each in heard)
        return np.array([each[-1] for each in heard]) if still else None
