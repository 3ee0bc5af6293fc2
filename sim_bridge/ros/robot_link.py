"""The twin's connection to a robot: its state streams, and the profile's drivers."""

from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from sim_bridge.ros.admittance_link import AdmittanceLink
from sim_bridge.ros.company import real_drivers
from sim_bridge.ros.driver_api import (
    GripperDriver,
    MissingPackageError,
    SetpointDriver,
    TrajectoryDriver,
)
from sim_bridge.ros.drivers import driver_class
from sim_bridge.ros.other_drivers import UNIDENTIFIED, other_drivers, plant_count, twin_count
from sim_bridge.ros.setpoint_stream import SetpointStream
from sim_bridge.ros.settings_reader import SettingsReader
from sim_bridge.twin.commands import Commands
from sim_bridge.twin.driver_settings import gripper_findings
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.fingers import FingerOrder
from sim_bridge.twin.robot_admittance import RobotAdmittance
from twinloop_io.ros import names, qos, signals
from twinloop_io.ros.node import CellNode, Inbox
from twinloop_types.errors import InputError
from twinloop_types.signals import JointSample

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
        self._setpoints: SetpointStream | None = None
        self._muted = self._grip_unsent = False
        self._finger: float | None = None
        self._objection: str | None = None
        if self._arm_class and profile.arm.admittance_controller and not node.simulated:
            feedback.admittance = RobotAdmittance(profile)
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
        self._arm = self._open(self._arm_class, "arm")
        self._gripper = self._open(self._gripper_class, "gripper")
        if self._gripper:
            self._gripper_settings = SettingsReader(node, profile.gripper.command_topic)
        controller = self._feedback.admittance
        self._admittance = controller and AdmittanceLink(node, profile, controller)
        if isinstance(self._arm, SetpointDriver):
            self._setpoints = SetpointStream(node, profile, self._feedback, self._arm)

    def disconnect(self) -> None:
        if self._setpoints:
            self._setpoints.close()

    def read(self, now_s: float) -> None:
        node, profile, feedback = self._node, self._profile, self._feedback
        for joints in self._joints:
            for sample in joints.read(signals.joints_from_msg):
                feedback.observe_joints(self._as_modelled(sample), now_s)
        self._finger = feedback.finger_position(now_s)
        for message in self._scaling.drain() if self._scaling else ():
            feedback.observe_speed_scaling(message.data, now_s)
        for message in self._running.drain() if self._running else ():
            feedback.program_running = message.data
        if self._arm is None:
            return
        if self._admittance:
            self._admittance.read(now_s)
        if self._gripper:
            feedback.gripper_trouble = self._gripper.trouble() or self._grip_objection()
        feedback.driver_trouble, feedback.other_driver = self._arm.trouble(), None
        node.on_plant |= node.count_publishers(names.PLANT_TRUTH) > 0
        if twin_count(node, profile) > 1:
            feedback.other_driver = "another twin"
        elif node.on_plant:
            others = real_drivers(node, profile)
            feedback.other_driver = min(others - {UNIDENTIFIED}, default=None)
            self._muted = bool(others)
            if not (plant_count(node, profile) or other_drivers(node, profile)):
                feedback.driver_trouble = "the plant is not taking commands"

    def write(self, commands: Commands) -> None:
        trajectory = None if self._muted else commands.trajectory
        if self._setpoints:
            self._setpoints.muted = self._muted
            self._setpoints.tick(trajectory)
        elif isinstance(self._arm, TrajectoryDriver) and trajectory:
            self._arm.send(trajectory)
        if self._admittance and not (self._muted or self._feedback.other_driver):
            self._admittance.write(self._node.now_s)
        order, position = commands.finger_order, commands.finger_position
        self._grip_unsent |= order is FingerOrder.START
        if self._gripper is None or self._muted:
            return
        driver, to_driver = self._gripper, self._profile.gripper.to_driver
        if position is not None:
            begin = driver.send if self._grip_unsent else driver.repeat
            (driver.hold if order is FingerOrder.HOLD else begin)(to_driver(position))
            self._grip_unsent = False
        driver.tick(None if self._finger is None else to_driver(self._finger))
        self._feedback.gripper_busy = driver.busy

    def _grip_objection(self) -> str | None:
        """A driver's stock grip can be ten times the profile's."""
        if self._gripper_settings.poll():
            findings = gripper_findings(self._profile.gripper, self._gripper_settings.settings)
            self._objection = next((str(each) for each in findings if each.wrong), None)
        return self._objection

    def _as_modelled(self, sample: JointSample) -> JointSample:
        gripper = self._profile.maybe_gripper
        if gripper and gripper.reported_closed is not None and gripper.joint in sample.names:
            index = sample.names.index(gripper.joint)
            if index < len(sample.positions_rad):
                sample.positions_rad[index] = gripper.from_driver(sample.positions_rad[index])
        return sample

    def _open(self, driver: Any, part: str) -> Any:
        try:
            return driver and driver(self._node, self._profile)
        except Exception as error:
            raise InputError(
                f"The {part}'s driver did not start: {error!r}. Check {part}.driver, "
                f"{part}.command_topic and {part}.driver_options in the profile."
            ) from error
