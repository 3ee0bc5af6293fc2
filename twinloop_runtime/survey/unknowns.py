"""The places of a survey's unknowns in one vector, and what measurements say about them.

Each is 0 in a cell that is as declared, and whose camera's optics are perfect.
"""

from dataclasses import dataclass

import numpy as np

from twinloop_types.geometry import Array

WARP_NODES = 9
CAMERA, DEPTH_SCALE, FOCAL_SCALE = np.s_[:6], 6, 7
TABLE, TABLE_HEIGHT, TABLE_SLOPE = np.s_[8:11], 8, np.s_[9:11]
TOOL_LENGTH, GAP, GIRTH = 11, 12, 13
"""The girth is how much thicker than its model the robot looks."""
WARP = np.s_[14 : 14 + WARP_NODES**2]
_PER_JOINT = 7

_SIGMAS = np.r_[[0.02] * 3, [0.03] * 3, 0.02, 0.02, 0.008, 0.008, 0.008, 0.004, 0.002, 0.0002]
_WARPS = ((0.003, 0.28), (0.0002, 0.1))
"""Each is a size at 1 m, and the share of the image over which it changes."""


def count(joints: int) -> int:
    return int(WARP.stop + _PER_JOINT * joints)


def link(joint: int) -> slice:
    """How the joint stands off its place: a shift, then a turn, in its own body's frame."""
    return np.s_[count(joint) : count(joint) + 6]


def play(joint: int) -> int:
    """Half its backlash."""
    return count(joint) + 6


def prior_covariance(joints: int) -> Array:
    """But for the joints', which depends on the robot."""
    covariance = np.zeros((count(joints),) * 2)
    covariance[: WARP.start, : WARP.start] = np.diag(_SIGMAS**2)
    apart = np.subtract.outer(*[np.linspace(0, 1, WARP_NODES)] * 2)
    for size_m, span in _WARPS:
        alike = np.exp(-np.square(apart / span) / 2)
        covariance[WARP, WARP] += size_m**2 * np.kron(alike, alike)
    return covariance


@dataclass(frozen=True, eq=False)
class Information:
    """Normal equations: `matrix @ values` should be `vector`."""

    matrix: Array
    vector: Array

    @classmethod
    def of(cls, rows: Array, gaps: Array, values: Array, own: Array) -> "Information":
        """That `rows` times the step from `values` should be `gaps`, each to within 1.

        Each column of `own` is a further unknown of size 1, which is solved for and left out.
        """
        system = np.c_[rows, rows @ values + gaps]
        shared = own.T @ system
        whole = system.T @ system
        whole -= shared.T @ np.linalg.solve(own.T @ own + np.eye(own.shape[1]), shared)
        return cls(whole[:-1, :-1], whole[:-1, -1])

    def __add__(self, other: "Information") -> "Information":
        return Information(self.matrix + other.matrix, self.vector + other.vector)
