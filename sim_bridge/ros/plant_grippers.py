"""The grippers' action servers that the plant plays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hardware_profiles.schema import Gripper
from sim_bridge.plant.franka_hand import PlantHand
from sim_bridge.plant.plant import Plant
from sim_bridge.ros.driver_api import optional_module
from sim_bridge.ros.drivers import FRANKA_ACTIONS, move_action
from twinloop_io.ros.actions import Goal, serve
from twinloop_io.ros.node import CellNode

_STALL_S, _TOLERANCE = 0.05, 0.02
"""As in robotiq_description's controllers."""


class GripperController:
    """ros2_control's, over hardware that reports no velocity. So a goal soon ends as stalled,
    while the fingers go on, and can no longer be cancelled."""

    def __init__(
        self, node: CellNode, action: Any, gripper: Gripper, plant: Callable[[], Plant]
    ) -> None:
        self._gripper, self._plant = gripper, plant
        self._goal: Goal | None = None
        self._target = self._now_s = self._begun_s = 0.0
        serve(node, action, gripper.command_topic, self._begin, lambda g: len(_targets(g)) == 1)

    def watch(self, now_s: float) -> None:
        self._now_s, goal = now_s, self._goal
        if goal is None:
            return
        position, cancelled = self._plant().world.robot.finger_position, goal.cancel_requested
        reached = abs(position - self._target) < _TOLERANCE * self._gripper.stroke
        if cancelled:
            self._plant().command_gripper(position)
        if reached or cancelled or now_s - self._begun_s > _STALL_S:
            self._goal, result = None, goal.action.Result(reached_goal=reached, stalled=not reached)
            goal.end(result, succeeded=not cancelled, cancelled=cancelled)

    def _begin(self, goal: Goal) -> None:
        if self._goal:
            self._goal.end(goal.action.Result(), succeeded=False)
        self._goal, self._begun_s = goal, self._now_s
        self._target = self._gripper.from_driver(_targets(goal.request)[0])
        scale = self._gripper.effort_scale
        if scale and (efforts := list(getattr(goal.request.command, "effort", ()))):
            self._plant().grip_with(scale.force_at_n(efforts[0]))
        self._plant().command_gripper(self._target)


def _targets(request: Any) -> list[float]:
    return np.atleast_1d(request.command.position).tolist()


class FrankaGripper:
    """franka_gripper's `move` and `grasp`."""

    def __init__(self, node: CellNode, gripper: Gripper, plant: Callable[[], Plant]) -> None:
        self._hand, name = PlantHand(gripper, plant), gripper.command_topic
        self._types = optional_module(FRANKA_ACTIONS, name)
        self._goal: Goal | None = None
        serve(node, self._types.Move, move_action(name), self._begin)
        serve(node, self._types.Grasp, name, self._begin)

    def watch(self, now_s: float) -> None:
        goal = self._goal
        if cancelled := bool(goal and goal.cancel_requested):
            self._hand.stop()
        succeeded = bool(self._hand.watch())
        if goal and not self._hand.running:
            self._goal = None
            result = goal.action.Result(success=succeeded)
            goal.end(result, succeeded=succeeded, cancelled=cancelled)

    def _begin(self, goal: Goal) -> None:
        asked = goal.request
        if self._goal:
            goal.end(goal.action.Result(error="another command is running"), succeeded=False)
            return
        self._goal = goal
        if goal.action is self._types.Move:
            self._hand.move(asked.width)
        else:
            self._hand.grasp(asked.width, asked.force, asked.epsilon.inner, asked.epsilon.outer)
