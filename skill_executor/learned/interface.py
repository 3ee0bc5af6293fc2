"""What a policy observes, how its action moves the tool, and when it has finished.

An action is a shift of the tool in the aim's frame, in metres, and a turn about the vertical.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.learned.observation import Observation, signal_values
from twinloop_types.geometry import Array, Pose, yaw_rotation

ACTIONS = {"tool_shift": (3, "m"), "tool_turn": (1, "rad")}
"""Each one's size and unit."""


class PolicyInterface(ABC):
    FRAME: ClassVar[str]
    OBSERVED: ClassVar[tuple[str, ...]]
    """What training shows a policy. A pack may choose others."""
    PERIOD_S: ClassVar[float]
    SPEED: ClassVar[float]
    MOST_SHIFT_M: ClassVar[float]
    MOST_TURN_RAD: ClassVar[float]
    MOST_ACTIONS: ClassVar[int]
    LOWEST_M: ClassVar[float]
    """Of the tool, above the table."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @classmethod
    def most_action(cls) -> Array:
        return np.array([*[cls.MOST_SHIFT_M] * 3, cls.MOST_TURN_RAD])

    def vector(self, observed: Observation) -> Array:
        return signal_values(observed, self.OBSERVED)

    def bounded(self, action: Array) -> Array:
        shrink = max(float(np.linalg.norm(action[:3])) / self.MOST_SHIFT_M, 1.0)
        most_rad = self.MOST_TURN_RAD
        return np.append(action[:3] / shrink, np.clip(action[3], -most_rad, most_rad))

    def goal(self, observed: Observation, action: Array) -> Pose:
        """No action can ask for more than this allows."""
        action, tool = self.bounded(action), observed.tool
        position_m = self._fenced(observed, tool.position_m + observed.aim.rotation @ action[:3])
        position_m[2] = max(position_m[2], self._profile.cell.table_height_m + self.LOWEST_M)
        return Pose(position_m, yaw_rotation(action[3]) @ tool.rotation)

    @abstractmethod
    def finished(self, observed: Observation) -> bool: ...

    def _fenced(self, observed: Observation, position_m: Array) -> Array:
        return position_m
