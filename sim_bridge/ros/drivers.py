"""The stock drivers, and the look-up of a profile's choice."""

from importlib.metadata import entry_points
from importlib.util import find_spec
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
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_types.ros import qos, signals
from twinloop_types.signals import Trajectory

ACTIONS = "control_msgs.action"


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
        self._goals = GoalSender(node, self._type, name)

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

    def send(self, position: float) -> None:
        goal = self._type.Goal()
        self._fill(goal.command, position)
        self._goals.send(goal)

    def repeat(self, position: float) -> None:
        """Each new goal would restart the hand's motion."""

    def hold(self, position: float) -> None:
        """By a cancel, since the Franka Hand lets no goal preempt another."""
        self._goals.cancel()

    def _fill(self, command: Any, position: float) -> None:
        command.position, command.max_effort = position, self._gripper.force_n


class ParallelGripperCommand(GripperCommand):
    action = "ParallelGripperCommand"

    def _fill(self, command: Any, position: float) -> None:
        command.name, command.position = [self._gripper.joint], [position]
        command.effort = [self._gripper.force_n]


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
    },
}
_KINDS = {"arm": (TrajectoryDriver, SetpointDriver), "gripper": (GripperDriver,)}


def stock_driver(part: str, name: str) -> Any:
    """None for a plug-in. The class has either an `action` or a `message_type`."""
    return _STOCK[part].get(name)


def playable(profile: Profile) -> Profile:
    """So that every shipped robot can be simulated on a machine without control_msgs."""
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
