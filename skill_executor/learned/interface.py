"""What a policy observes, how its action moves the tool, and when it has finished.

An action is a shift of the tool in the aim's frame, in metres, and a turn about the vertical.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.learned.observation import SIGNALS, Observation, signal_values
from skill_executor.policies.acting import rows_of
from skill_executor.policies.channels import denormalized
from skill_executor.policies.observing import Inputs, keyed
from skill_executor.policies.schema import Policy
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


def misfit(policy: Policy, interface: type[PolicyInterface]) -> str | None:
    """A policy that was trained on other units or axes would run, and act wrongly."""
    signals = {name: (signal.size, signal.unit) for name, signal in SIGNALS.items()}
    for channels, known in ((policy.observation, signals), (policy.action, ACTIONS)):
        names = [channel.name for channel in channels]
        for channel in channels:
            if channel.name not in known or names.count(channel.name) > 1:
                return f"has the channel {channel.name!r:.60}; use once each of {', '.join(known)}"
            size, unit = known[channel.name]
            if (channel.size, channel.unit, channel.frame) != (size, unit, interface.FRAME):
                frame = interface.FRAME
                return f"must give {channel.name} size {size}, unit {unit!r} and frame {frame}"
    return None


def action_columns(policy: Policy) -> list[int]:
    """Where the policy's outputs go in an interface's action."""
    columns = {"tool_shift": [0, 1, 2], "tool_turn": [3]}
    return [column for channel in policy.action for column in columns[channel.name]]


def inputs_from(policy: Policy, observed: Observation) -> Inputs:
    return keyed(policy, [SIGNALS[each.name].read(observed) for each in policy.observation])


def action_from(policy: Policy, reply: object) -> Array:
    """Its first row. Raises FaultError."""
    columns, action = action_columns(policy), np.zeros(4)
    ends = np.cumsum([ACTIONS[each.name][0] for each in policy.action])
    parts = np.split(rows_of(reply, len(columns))[0], ends[:-1])
    action[columns] = np.concatenate([*map(denormalized, policy.action, parts)])
    return action
