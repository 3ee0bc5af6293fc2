"""The stock drivers, and the look-up of a profile's choice."""

import math
from importlib.metadata import entry_points
from importlib.util import find_spec
from posixpath import dirname, join
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from sim_bridge.ros.driver_api import (
    Driver,
    GripperDriver,
    SetpointDriver,
    TrajectoryDriver,
    optional_module,
)
from sim_bridge.ros.goal_sender import GoalSender
from sim_bridge.twin.franka_hand import HandGoals, HandOrder
from twinloop_io.ros import qos, signals
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory

ACTIONS, FRANKA_ACTIONS = "control_msgs.action", "franka_msgs.action"
_ANY_WIDTH_M = 0.085
"""A Franka Hand lets go of whatever is not within its epsilon of the width that was asked for."""


class _Topic:
    message_type: type

    def __init__(self, node: Node, profile: Profile) -> None:
        topic = (profile.gripper if isinstance(self, GripperDriver) else profile.arm).command_topic
        self._topic, quality = topic, qos_for(profile, topic, qos.reliable(4))
        self._publisher = node.create_publisher(self.message_type, topic, quality)

    def trouble(self) -> str | None:
        heard = self._publisher.get_subscription_count()
        return None if heard else f"nothing with a matching QoS subscribes to {self._topic}"


class _Action:
    """Each goal preempts the last, whose result therefore means nothing."""

    needs: tuple[str, ...] = (ACTIONS,)
    action: str
    """Its type's name in control_msgs."""

    def __init__(self, node: Node, profile: Profile) -> None:
        name = (profile.gripper if isinstance(self, GripperDriver) else profile.arm).command_topic
        self._type = getattr(optional_module(ACTIONS, name), self.action)
        self._goals = GoalSender(node, self._type, name, profile.control)

    def trouble(self) -> str | None:
        return self._goals.trouble()


class TrajectoryTopic(_Topic, TrajectoryDriver):
    message_type = JointTrajectory

    def send(self, trajectory: Trajectory) -> None:
        self._publisher.publish(signals.trajectory_to_msg(trajectory))


class TrajectoryAction(_Action, TrajectoryDriver):
    action = "FollowJointTrajectory"

    def send(self, trajectory: Trajectory) -> None:
        self._goals.send(self._type.Goal(trajectory=signals.trajectory_to_msg(trajectory)))


class ForwardPosition(_Topic, SetpointDriver):
    """Its messages are nameless, so the profile's joints must be in the controller's order."""

    message_type = Float64MultiArray

    def send(self, positions_rad: Array) -> None:
        self._publisher.publish(Float64MultiArray(data=signals.doubles(positions_rad)))


class JointStateCommands(_Topic, SetpointDriver):
    message_type = JointState

    def __init__(self, node: Node, profile: Profile) -> None:
        super().__init__(node, profile)
        self._names = list(profile.arm.names)

    def send(self, positions_rad: Array) -> None:
        self._publisher.publish(
            JointState(name=self._names, position=signals.doubles(positions_rad))
        )


class ForwardGripper(_Topic, GripperDriver):
    message_type = Float64MultiArray

    def send(self, position: float) -> None:
        self._publisher.publish(Float64MultiArray(data=[position]))


class JointStateGripper(_Topic, GripperDriver):
    message_type = JointState

    def __init__(self, node: Node, profile: Profile) -> None:
        super().__init__(node, profile)
        self._names = [profile.gripper.joint]

    def send(self, position: float) -> None:
        self._publisher.publish(JointState(name=self._names, position=[position]))


class GripperCommand(_Action, GripperDriver):
    action, fallback = "GripperCommand", "forward_position"

    def __init__(self, node: Node, profile: Profile) -> None:
        super().__init__(node, profile)
        self._gripper = profile.gripper

    @property
    def busy(self) -> bool:
        return self._goals.busy

    def send(self, position: float) -> None:
        goal = self._type.Goal()
        self._fill(goal.command, position)
        self._goals.send(goal)

    def repeat(self, position: float) -> None:
        """Each new goal would restart the hand's motion."""

    def hold(self, position: float) -> None:
        """By a new goal. A Robotiq reports no velocity, so its controller has ended the last as
        stalled while the fingers still close, and would ignore a cancel."""
        self.send(position)

    def _fill(self, command: Any, position: float) -> None:
        command.position, command.max_effort = position, self._gripper.effort


class ParallelGripperCommand(GripperCommand):
    action = "ParallelGripperCommand"

    def _fill(self, command: Any, position: float) -> None:
        command.name, command.position = [self._gripper.joint], [position]
        command.effort = [self._gripper.effort]


def move_action(grasp_action: str) -> str:
    return join(dirname(grasp_action), "move")


class FrankaHand(GripperDriver):
    """`command_topic` is franka_gripper's `grasp`, and its `move` is used too."""

    needs, action, fallback = (FRANKA_ACTIONS,), "Grasp", "forward_position"

    def __init__(self, node: Node, profile: Profile) -> None:
        self._gripper, name = profile.gripper, profile.gripper.command_topic
        self._types = types = optional_module(FRANKA_ACTIONS, name)
        self._moves = GoalSender(node, types.Move, move_action(name), profile.control, results=True)
        self._grasps = GoalSender(node, types.Grasp, name, profile.control, results=True)
        self._goals = HandGoals(profile.gripper, profile.control.period_s)

    def trouble(self) -> str | None:
        troubles = self._grasps.trouble(), self._moves.trouble()
        return troubles[0] or troubles[1]

    @property
    def busy(self) -> bool:
        return self._goals.busy

    def send(self, position: float) -> None:
        self._goals.aim(self._gap_m(position))

    def repeat(self, position: float) -> None:
        """`tick` sees the motion through."""

    def hold(self, position: float) -> None:
        self._goals.give_up()
        self._cancel()

    def tick(self, position: float | None) -> None:
        goals, speed_m_s = self._goals, self._gripper.speed_m_s
        if position is None:
            return self.hold(math.nan) if goals.busy else None
        # libfranka's word for a move that someone else has stopped.
        stopped = self._moves.result is not None and "aborted" in self._moves.result.error
        running = self._moves.busy or self._grasps.busy
        width_m = goals.gap_m - (self._gripper.pad_offset_m or 0.0)
        match goals.next(self._gap_m(position), running=running, stopped=stopped):
            case HandOrder.CANCEL:
                self._cancel()
            case HandOrder.MOVE:
                self._moves.send(self._types.Move.Goal(width=width_m, speed=speed_m_s))
            case HandOrder.GRASP:
                goal = self._types.Grasp.Goal(
                    width=width_m, speed=speed_m_s, force=self._gripper.effort
                )
                goal.epsilon.inner = goal.epsilon.outer = _ANY_WIDTH_M
                self._grasps.send(goal)

    def _cancel(self) -> None:
        self._moves.cancel()
        self._grasps.cancel()

    def _gap_m(self, position: float) -> float:
        return self._gripper.gap_m(self._gripper.from_driver(position))


_STOCK: dict[str, dict[str, type[Driver]]] = {
    "arm": {
        "trajectory_topic": TrajectoryTopic,
        "trajectory_action": TrajectoryAction,
        "forward_position": ForwardPosition,
        "joint_state": JointStateCommands,
    },
    "gripper": {
        "forward_position": ForwardGripper,
        "joint_state": JointStateGripper,
        "gripper_command": GripperCommand,
        "parallel_gripper_command": ParallelGripperCommand,
        "franka_hand": FrankaHand,
    },
}
_KINDS = {"arm": (TrajectoryDriver, SetpointDriver), "gripper": (GripperDriver,)}


def stock_driver(part: str, name: str) -> Any:
    """None for a plug-in. The class has either an `action` or a `message_type`."""
    return _STOCK[part].get(name)


def playable(profile: Profile) -> Profile:
    """So that every shipped robot can be simulated without its gripper's action types."""
    gripper = profile.maybe_gripper
    stock = gripper and stock_driver("gripper", gripper.driver)
    if not (gripper and stock and stock.fallback):
        return profile
    if all(find_spec(module.partition(".")[0]) for module in stock.needs):
        return profile
    gripper = gripper.model_copy(update={"driver": stock.fallback})
    return profile.model_copy(update={"maybe_gripper": gripper})


def driver_class(part: str, name: str) -> Any:
    """`part` is "arm" or "gripper". Raises InputError unless the driver can be used here."""
    found = stock_driver(part, name)
    if found is None:
        plugins = {point.name: point for point in entry_points(group=f"twinloop.{part}_drivers")}
        if name not in plugins:
            known = ", ".join([*_STOCK[part], *plugins])
            raise InputError(f"In the profile, {part}.driver is {name!r}. Use one of: {known}.")
        try:
            found = plugins[name].load()
        except Exception as error:
            raise InputError(f"Driver {name!r} did not load: {error!r}. Reinstall it.") from error
    if not (isinstance(found, type) and issubclass(found, _KINDS[part])):
        kinds = " or ".join(kind.__name__ for kind in _KINDS[part])
        raise InputError(f"Driver {name!r} is not a {kinds}. Make it a subclass of one.")
    for module in found.needs:
        optional_module(module, f"{part}.driver {name!r}")
    return found
