"""What passes between twinloop and a robot's drivers, whether real or simulated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array


@dataclass(frozen=True, eq=False)
class JointSample:
    """Any subset of the joints, in any order. Velocities may be empty."""

    names: tuple[str, ...]
    positions_rad: Array
    velocities_rad_s: Array
    stamp_s: float = 0.0
    """By the driver's clock, so good only for telling samples apart. Zero if it gives none."""


@dataclass(frozen=True, eq=False)
class TrajectoryPoint:
    """All but the positions may be empty."""

    time_s: float
    positions_rad: Array
    velocities_rad_s: Array
    accelerations_rad_s2: Array
    has_effort: bool = False


@dataclass(frozen=True, eq=False)
class Trajectory:
    names: tuple[str, ...]
    points: tuple[TrajectoryPoint, ...]
    start_s: float = 0.0
    """Zero means on arrival."""


@dataclass(frozen=True, eq=False)
class Wrench:
    """What the surroundings and gravity apply to the tool, in the sensor's frame."""

    force_n: Array
    torque_nm: Array
    stamp_s: float = 0.0
    """By the driver's clock. Zero if it gives none."""


@dataclass(frozen=True, eq=False)
class Touch:
    force_n: Array
    """Shape (2 pads, rows, columns, 3): normal, shear across the pad, shear towards its tip."""
    stamp_s: float = 0.0


@dataclass(frozen=True, eq=False)
class GelFrame:
    """One finger's image. The two cameras are not synchronized."""

    finger: int
    """The index of its pad."""
    rgb: NDArray[np.uint8]
    stamp_s: float = 0.0
