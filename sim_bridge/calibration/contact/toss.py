"""One tracked toss, and how far a prediction is from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.calibration.contact import Rig
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

POSE_COLUMNS = ("x", "y", "z", "qw", "qx", "qy", "qz")
RATE_COLUMNS = ("vx", "vy", "vz", "wx_body", "wy_body", "wz_body")
STATE_COLUMNS = (*POSE_COLUMNS, *RATE_COLUMNS)
POSITION, QUAT, VELOCITY, SPIN = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)


@dataclass(frozen=True, eq=False)
class Toss:
    path: Path
    places: Sequence[str]
    """Where each row is, for a message."""
    times_s: Array
    """From 0."""
    states: Array
    """A row of `STATE_COLUMNS` for each time."""

    @cached_property
    def rotations(self) -> Rotation:
        return Rotation.from_quat(self.states[:, QUAT], scalar_first=True)

    def reach_m(self, rig: Rig) -> Array:
        """How far the lowest corner is below the centre."""
        return np.abs(self.rotations.as_matrix()[:, 2]) @ rig.edges_m / 2

    def clearance_m(self, rig: Rig) -> Array:
        return self.states[:, 2] - rig.table_height_m - self.reach_m(rig)

    def cut(self, rows: slice) -> Self:
        times_s = self.times_s[rows]
        return replace(
            self, places=self.places[rows], times_s=times_s - times_s[0], states=self.states[rows]
        )

    def refusal(self, row: int | np.integer, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.places[int(row)]}: {cause}. {remedy}.")


def angles_rad(states: Array, others: Array) -> Array:
    """The geodesic angle between orientations, which need not be of quite unit length."""
    a, b = states[..., QUAT], others[..., QUAT]
    cosines = np.abs((a * b).sum(-1)) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    return 2 * np.arccos(np.minimum(cosines, 1))


def errors(tosses: Sequence[Toss], predicted: Sequence[Array], rig: Rig) -> dict[str, float]:
    """Means over each toss's rows, and then over the tosses."""
    pairs = [(toss.states, states) for toss, states in zip(tosses, predicted, strict=True)]
    apart_m = np.mean([np.linalg.norm((a - b)[:, POSITION], axis=1).mean() for a, b in pairs])
    return {
        "position_m": float(apart_m),
        "position_of_edge": float(apart_m / rig.size_m),
        "rotation_rad": float(np.mean([angles_rad(a, b).mean() for a, b in pairs])),
    }
