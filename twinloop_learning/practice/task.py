"""The part of a task that a policy practises: how it starts, and what counts, by the truth."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene
from skill_executor.learned.interface import PolicyInterface
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MoveTool


class PracticeTask(ABC):
    """A rope's points are given from the end that starts nearer to the aim."""

    TASK: ClassVar[str]
    """Whose scenes it is practised in."""
    INTERFACE: ClassVar[type[PolicyInterface]]

    def __init__(self, profile: Profile, scene: Scene) -> None:
        self.profile, self.scene = profile, scene

    @abstractmethod
    def aim(self, *, true: bool = False) -> Pose:
        """The frame of observations and actions: as the skill is told it, or as it is."""

    @abstractmethod
    def grasp(self, home: Pose, rope_m: Array, random: np.random.Generator) -> Pose:
        """Where the tool closes on the rope."""

    @abstractmethod
    def lead_in(self, tool: Pose, tip_m: Array, random: np.random.Generator) -> list[MoveTool]:
        """From the grasp to where the policy takes over, as its pack's earlier steps would."""

    @abstractmethod
    def to_go_m(self, rope_m: Array) -> float:
        """The cost of a state."""

    @abstractmethod
    def met(self, rope_m: Array) -> bool: ...
