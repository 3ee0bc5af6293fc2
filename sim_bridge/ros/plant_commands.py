"""The controllers that the plant plays, by the names of the drivers that talk to them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from hardware_profiles.schema import Profile
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.trajectory_controller import rejection
from sim_bridge.ros.driver_api import optional_module
from sim_bridge.ros.drivers import ACTIONS, FrankaHand, driver_class, stock_driver
from sim_bridge.ros.plant_grippers import FrankaGripper, GripperController
from twinloop_io.ros import qos, signals
from twinloop_io.ros.actions import Goal, serve
from twinloop_io.ros.node import CellNode, Inbox
from twinloop_types.errors import InputError


def check_playable(profile: Profile) -> None:
    for name, part in (("arm", profile.arm), ("gripper", profile.maybe_gripper)):
        if part:
            driver_class(name, part.driver)
            if stock_driver(name, part.driver) is None:
                raise InputError(f"The plant cannot play {part.driver!r}. Use robot external.")


class PlantCommands:
    def __init__(self, node: CellNode, profile: Profile, plant: Callable[[], Plant]) -> None:
        self._node, self._profile, self._plant = node, profile, plant
        self._inboxes: dict[str, tuple[Inbox, bool]] = {}
        self._now_s = 0.0
        self._arm_goal: Goal | None = None
        self._gripper: GripperController | FrankaGripper | None = None
        self._deactivated = False
        self.has_actions = False
        for name, part in (("arm", profile.arm), ("gripper", profile.maybe_gripper)):
            driver: Any = part and stock_driver(name, part.driver)
            if part and hasattr(driver, "action"):
                self._serve(driver, part.command_topic, is_arm=part is profile.arm)
            elif part and part.command_topic not in self._inboxes:
                inbox = node.inbox(driver.message_type, part.command_topic, qos.sensor(8))
                self._inboxes[part.command_topic] = inbox, part is profile.arm

    def take(self, now_s: float) -> None:
        self._now_s = now_s
        for inbox, is_arm in self._inboxes.values():
            for message in inbox.drain():
                if isinstance(message, JointTrajectory):
                    self._follow(message)
                elif isinstance(message, JointState):
                    self._by_name(message)
                else:
                    self._forward(list(message.data), is_arm)
        if self._arm_goal and (self._arm_goal.cancel_requested or not self._plant().following):
            self._end_arm_goal(preempted=False)
        if self._gripper:
            self._gripper.watch(now_s)

    def _serve(self, driver: Any, name: str, *, is_arm: bool) -> None:
        self.has_actions = True
        if driver is FrankaHand:
            self._gripper = FrankaGripper(self._node, self._profile.gripper, self._plant)
            return
        action = getattr(optional_module(ACTIONS, name), driver.action)
        if is_arm:
            self._arm_result = action.Result
            serve(self._node, action, name, self._begin_arm_goal, self._is_valid_trajectory)
        else:
            gripper = self._profile.gripper
            self._gripper = GripperController(self._node, action, gripper, self._plant)

    def _grip(self, reported: float) -> None:
        self._plant().command_gripper(self._profile.gripper.from_driver(reported))

    def _follow(self, message: JointTrajectory) -> None:
        if reason := self._plant().command_arm(signals.trajectory_from_msg(message), self._now_s):
            self._node.get_logger().error(f"Trajectory rejected: {reason}.")

    def _forward(self, values: list[float], is_arm: bool) -> None:
        expected = len(self._profile.arm.joints) if is_arm else 1
        if len(values) != expected:
            self._deactivated |= is_arm  # As the real forward controller does.
            self._node.get_logger().error(
                f"Command rejected: {len(values)} values, not {expected}."
            )
        elif not is_arm:
            self._grip(values[0])
        elif not self._deactivated:
            self._plant().command_positions(np.array(values))

    def _by_name(self, message: JointState) -> None:
        """ros2_control sends NaN for a joint that no controller has claimed yet."""
        sent = dict(zip(message.name, message.position, strict=False))
        positions_rad = np.array([sent.get(name, np.nan) for name in self._profile.arm.names])
        if np.isfinite(positions_rad).all() and self._profile.arm.driver == "joint_state":
            self._plant().command_positions(positions_rad)
        if self._profile.maybe_gripper and self._profile.gripper.joint in sent:
            self._grip(sent[self._profile.gripper.joint])

    def _is_valid_trajectory(self, request: Any) -> bool:
        trajectory = signals.trajectory_from_msg(request.trajectory)
        return rejection(trajectory, self._profile.arm.names, self._now_s) is None

    def _begin_arm_goal(self, goal: Goal) -> None:
        self._end_arm_goal(preempted=True)
        self._arm_goal = goal
        self._follow(goal.request.trajectory)

    def _end_arm_goal(self, *, preempted: bool) -> None:
        goal, self._arm_goal = self._arm_goal, None
        if goal is None:
            return
        if goal.cancel_requested:
            self._plant().command_positions(self._plant().world.robot.positions_rad)
        result = self._arm_result(error_code=-1 if preempted else 0)
        done = not (preempted or goal.cancel_requested)
        goal.end(result, succeeded=done, cancelled=goal.cancel_requested)
