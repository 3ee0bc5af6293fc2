"""Where bodies are and how they move, in arrays or in tensors."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from sim_bridge.batch.interface import Tensor
from sim_bridge.calibration.contact.toss import POSITION, QUAT, SPIN, VELOCITY
from twinloop_types.geometry import Array

STEP_S = 0.008


class Motion(NamedTuple):
    """A row for each body, all in the table's frame."""

    position_m: Any
    rotation: Any
    velocity_m_s: Any
    spin_rad_s: Any

    @classmethod
    def of(cls, states: Array) -> Self:
        """From free joints' qpos and qvel."""
        turn = Rotation.from_quat(states[..., QUAT].reshape(-1, 4), scalar_first=True)
        rotation = turn.as_matrix().reshape(*states.shape[:-1], 3, 3)
        spin_rad_s = np.einsum("...ij,...j->...i", rotation, states[..., SPIN])
        return cls(states[..., POSITION], rotation, states[..., VELOCITY], spin_rad_s)

    def states(self) -> Array:
        quat = Rotation.from_matrix(self.rotation.reshape(-1, 3, 3)).as_quat(scalar_first=True)
        spin_rad_s = np.einsum("...ji,...j->...i", self.rotation, self.spin_rad_s)
        quat = quat.reshape(*spin_rad_s.shape[:-1], 4)
        return np.concatenate([self.position_m, quat, self.velocity_m_s, spin_rad_s], axis=-1)

    def take(self, rows: Any) -> Self:
        return type(self)(*(each[rows] for each in self))

    def with_table(self) -> Self:
        """Arrays, with the table's row before them."""
        table = (np.zeros((1, 3)), np.eye(3)[None], np.zeros((1, 3)), np.zeros((1, 3)))
        return type(self)(*map(np.concatenate, zip(table, self, strict=True)))

    def tensors(self, like: Tensor) -> Self:
        return type(self)(*(as_tensor(each, like) for each in self))

    def arrays(self) -> Self:
        return type(self)(*(each.numpy(force=True).astype(float) for each in self))


def as_tensor(values: Any, like: Tensor) -> Tensor:
    return torch.as_tensor(values, dtype=like.dtype, device=like.device)
