"""What is done to a rope, and what it then does. Each engine turns the one into the other."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sim_bridge.world.rope import RopeMaterial
from twinloop_types.geometry import Array

PAD_HALVES_M = np.array([0.008, 0.002, 0.01])
PAD_KG = 0.02
WRIST_N_M = 20_000.0
"""Of the spring that holds each pad along the rope, and so measures the pull on it."""


@dataclass(frozen=True, eq=False)
class Clamp:
    """Springs from a segment's centre to a pose, which is given for the end of each frame."""

    segment: int
    places_m: Array
    rotations: Array
    stiffness_n_m: float
    stiffness_nm_rad: float


@dataclass(frozen=True)
class Pinch:
    """Two pads that press along y on the first segment, which lies along x at the origin."""

    force_n: float
    friction: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    rope: RopeMaterial
    frame_s: float
    frames: int
    points_m: Array | None = None
    """The segments' ends at the start. Without them it lies along x, from a first centre at 0."""
    velocities_m_s: Array | None = None
    """Of those ends."""
    set_rad: Array | None = None
    """Each joint's yaw and pitch when unloaded, in place of the material's set."""
    gravity_m_s2: Array = field(default_factory=lambda: np.zeros(3))
    fixed: bool = False
    """The first segment cannot move."""
    clamps: Sequence[Clamp] = ()
    pinch: Pinch | None = None
    wrenches: Array = field(default_factory=lambda: np.zeros(6))
    """On the last segment's centre: one, or one for each frame."""
    tension_n: float = 0.0
    """The most that clamps may give it. That of the wrenches is known."""
    self_friction: float | None = None
    """Without it, the rope may pass through itself."""
    until_m: float = math.inf
    """It ends early, once the pinched segment, or else the last, has gone so far."""

    @cached_property
    def start_m(self) -> Array:
        along_m = (np.arange(self.rope.segments + 1) - 0.5) * self.rope.segment_m
        return np.outer(along_m, [1, 0, 0]) if self.points_m is None else self.points_m

    def has_ended(self, centres_m: Array) -> bool:
        segment = 0 if self.pinch else self.rope.segments - 1
        return math.dist(centres_m[segment], self.start_m[segment:][:2].mean(axis=0)) > self.until_m

    @property
    def loads(self) -> Array:
        return np.broadcast_to(self.wrenches, (self.frames, 6))


@dataclass(frozen=True, eq=False)
class Motion:
    """At the end of each frame."""

    centres_m: Array
    rotations: Array
    """Of each segment, with x along the rope."""
    pulls_n: Array
    """What the pads feel along x."""


Engine = Callable[[Experiment, float], Motion]
"""With a time step. Raises UnsoundError after a divergence, or if it has dropped a contact."""
