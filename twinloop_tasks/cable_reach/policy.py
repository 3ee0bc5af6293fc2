"""Reaching, by a policy."""

import math
from typing import ClassVar

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.learned.interface import PolicyInterface
from skill_executor.learned.observation import Observation
from skill_executor.steps.learned import PolicyStep
from twinloop_tasks.cable_reach.steps import AtTarget, see_hanging_tip
from twinloop_types.geometry import Pose


class Reaching(PolicyInterface):
    """Bring the held rope's tip to a target."""

    FRAME = "target"
    OBSERVED = ("tip", "tip_from_tool")
    PERIOD_S, SPEED, MOST_ACTIONS = 1.0, 1.0, 8
    MOST_SHIFT_M, MOST_TURN_RAD = 0.08, 0.0
    NEAR_M, LOWEST_M = 0.012, 0.03

    def finished(self, observed: Observation) -> bool:
        return math.dist(observed.rope_m[0], observed.aim.position_m) < self.NEAR_M


class ReachByPolicy(PolicyStep, AtTarget):
    """Bring the held rope's tip to a target."""

    INTERFACE: ClassVar[type[PolicyInterface]] = Reaching

    def run(self, context: Context) -> Wait[None]:
        aim = Pose(self.target_m, np.eye(3))
        yield from self._follow(context, aim, lambda: see_hanging_tip(context))
