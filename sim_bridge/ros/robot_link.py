"""The twin's connection to a robot: its state streams, and the profile's drivers."""

from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from sim_bridge.ros.driver_api import (
    GripperDriver,
    MissingPackageError,
    SetpointDriver,
    TrajectoryDriver,
)
from sim_bridge.ros.drivers import driver_class
from sim_bridge.ros.other_drivers import UNIDENTIFIED, other_drivers, plant_count, twin_count
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.setpoints import SetpointPlayer
from sim_bridge.twin.twin import Commands
from twinloop_types.ros import qos, signals
from twinloop_types.ros.node import CellNode, Inbox

_JOINT_QUEUE = 128
"""Deep enough that a slow gripper's message is not pushed out by a fast arm's."""


class RobotLink:
    def __init__(self, node: CellNode, profile: Profile, feedback: RobotFeedback) -> None:
        self._node, self._profile, self._feedback = node, profile, feedback
        self._arm_class = self._gripper_class = None
        if profile.control.mode != "shadow":  # A shadow has not even a publisher.
            self._arm_class = driver_class("arm", profile.arm.driver)
        self._arm: TrajectoryDriver | SetpointDriver | None = None
        self._gripper: GripperDriver | None = None
        self._player = SetpointPlayer(profile, feedback)
        self._muted = False
        if self._arm_class and profile.maybe_gripper:
            try:
                self._gripper_class = driver_class("gripper", profile.gripper.driver)
            except MissingPackageError as error:  # The arm can still be commissioned.
                feedback.gripper_trouble = str(error)
                node.get_logger().warning(str(error))

    def connect(self) -> None:
        node, profile, arm = self._node, self._profile, self._profile.arm

        def inbox(message_type: type, topic: str, default: object) -> Inbox:
            return node.inbox(message_type, topic, qos_for(profile, topic, default))

        topics = {arm.state_topic, profile.topics().get("gripper.state_topic", arm.state_topic)}
        self._joints = [inbox(JointState, topic, qos.sensor(_JOINT_QUEUE)) for topic in topics]
        scaling, running = arm.speed_scaling_topic, arm.program_running_topic
        self._scaling = inbox(Float64, scaling, qos.sensor(1)) if scaling else None
        self._running = inbox(Bool, running, qos.LATCHED) if running else None
        self._arm = self._arm_class and self._arm_class(node, profile)
        self._gripper = self._gripper_class and self._gripper_class(node, profile)
        if isinstance(self._arm, SetpointDriver) and not node.lockstep:
            node.every(1 / arm.setpoint_rate_hz, lambda: self._stream_setpoint(node.now_s))

    def read(self, now_s: float) -> None:
        node, profile, feedback = self._node, self._profile, self._feedback
        for joints in self._joints:
            for sample in joints.read(signals.joints_from_msg):
                feedback.observe_joints(sample, now_s)
        for message in self._scaling.drain() if self._scaling else ():
            feedback.observe_speed_scaling(message.data, now_s)
        for message in self._running.drain() if self._running else ():
            feedback.program_running = message.data
        if self._arm is None:
            return
        if self._gripper:
            feedback.gripper_trouble = self._gripper.trouble()
        feedback.driver_trouble, feedback.other_driver = self._arm.trouble(), None
        if twin_count(node, profile) > 1:
            feedback.other_driver = "another twin"
        elif node.simulated:
            others = other_drivers(node, profile)
            feedback.other_driver = min(others - {UNIDENTIFIED}, default=None)
            self._muted = bool(others)
            if not plant_count(node, profile):
                feedback.driver_trouble = "the plant is not taking commands"

    def write(self, commands: Commands, now_s: float) -> None:
        if self._muted:
            return
        if isinstance(self._arm, SetpointDriver):
            if commands.trajectory:
                self._player.start(commands.trajectory, now_s)
            if self._node.lockstep:  # There the only moments are the ticks.
                self._stream_setpoint(now_s + self._profile.control.period_s)
        elif self._arm and commands.trajectory:
            self._arm.send(commands.trajectory)
        if self._gripper and commands.finger_position is not None:
            self._gripper.send(commands.finger_position)

    def _stream_setpoint(self, now_s: float) -> None:
        setpoint_rad = self._player.setpoint_rad(now_s)
        if isinstance(self._arm, SetpointDriver) and setpoint_rad is not None and not self._muted:
            self._arm.send(setpoint_rad)
