"""The tasks that can be practised: how each starts, and what counts, by the plant's truth."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from qualification.tasks.measures import in_bore_m
from sim_bridge.plant.scene import Scene
from skill_executor.learned.interface import PolicyInterface
from skill_executor.steps.travel import at_height
from twinloop_tasks.cable_reach.policy import Reaching
from twinloop_tasks.cable_reach.steps import LIFT_M, LIFT_SPEED
from twinloop_tasks.cable_reach.task import REACHED_M, target_of
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.thread_rope.policy import Inserting
from twinloop_tasks.thread_rope.steps import pointing
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.motion import MoveTool


class Exercise(ABC):
    TASK: ClassVar[str]
    INTERFACE: ClassVar[type[PolicyInterface]]
    FROM_TIP_M: ClassVar[tuple[float, float]]
    """Where the rope is gripped."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    @abstractmethod
    def aim(self, *, true: bool = False) -> Pose: ...

    @abstractmethod
    def lead_in(self, tool: Pose, tip_m: Array, random: np.random.Generator) -> list[MoveTool]:
        """From the grip to where the policy takes over, as its pack's earlier steps would."""

    @abstractmethod
    def to_go_m(self, rope_m: Array) -> float:
        """The cost of a state."""

    @abstractmethod
    def met(self, rope_m: Array) -> bool: ...


class CableReach(Exercise):
    TASK, INTERFACE, FROM_TIP_M = "cable_reach", Reaching, (0.1, 0.14)

    def aim(self, *, true: bool = False) -> Pose:
        return Pose(target_of(self._scene.goal), np.eye(3))

    def lead_in(self, tool: Pose, tip_m: Array, random: np.random.Generator) -> list[MoveTool]:
        return [MoveTool(tool.shifted(np.array([0, 0, LIFT_M])), LIFT_SPEED)]

    def to_go_m(self, rope_m: Array) -> float:
        return math.dist(rope_m[0], self.aim().position_m)

    def met(self, rope_m: Array) -> bool:
        return self.to_go_m(rope_m) <= REACHED_M


class Insertion(Exercise):
    """Its starts are farther off than `align_tip` leaves them."""

    TASK, INTERFACE, FROM_TIP_M = "thread_rope", Inserting, (0.055, 0.1)
    _BEFORE_M, _ASIDE_M, _ASKEW_RAD = (0.015, 0.035), 0.012, 0.3
    _THROUGH_M = 0.024
    """The least that the pack goes on to regrasp."""

    def aim(self, *, true: bool = False) -> Pose:
        return self._scene.pose(EYELET) if true else self._scene.told_pose(EYELET)

    def lead_in(self, tool: Pose, tip_m: Array, random: np.random.Generator) -> list[MoveTool]:
        off_m = [-random.uniform(*self._BEFORE_M), *random.uniform(-1, 1, 2) * self._ASIDE_M]
        axis = yaw_rotation(random.uniform(-1, 1) * self._ASKEW_RAD) @ self.aim().rotation[:, 0]
        goal = pointing(tool, tip_m, self.aim().apply(np.array(off_m)), axis)
        return [MoveTool(at_height(tool, goal.position_m[2]), 0.6), MoveTool(goal, 0.6)]

    def to_go_m(self, rope_m: Array) -> float:
        lead_m = polyline.point_at(rope_m, self._THROUGH_M)
        return 0.0 if self.met(rope_m) else math.dist(lead_m, self.aim(true=True).position_m)

    def met(self, rope_m: Array) -> bool:
        eyelet, radius_m = self.aim(true=True), self._scene.entities[EYELET].size_m[1] / 2
        arcs_m, _ = in_bore_m(rope_m, eyelet.position_m, eyelet.rotation[:, 0], radius_m)
        return len(arcs_m) == 1 and bool(arcs_m[0] >= self._THROUGH_M)


EXERCISES: dict[str, type[Exercise]] = {"cable_reach": CableReach, "thread_rope": Insertion}
