"""The twin's side of a driver: the arm's trajectory topic and the hand's forward controller."""

from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from hardware_profiles.schema import Profile
from sim_bridge.ros.other_drivers import UNIDENTIFIED, other_drivers, plant_count, twin_count
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.twin import Commands
from twinloop_types.ros import qos, signals
from twinloop_types.ros.node import CellNode

_JOINT_QUEUE = 64
"""Deep enough that a slow gripper's message is not pushed out by a fast arm's."""


class Driver:
    def __init__(self, node: CellNode, profile: Profile) -> None:
        self._node, self._profile = node, profile
        arm = profile.arm
        self._joints = node.inbox(JointState, arm.state_topic, qos.sensor(_JOINT_QUEUE))
        self._scaling = arm.speed_scaling_topic and node.inbox(
            Float64, arm.speed_scaling_topic, qos.sensor(1)
        )
        self._running = arm.program_running_topic and node.inbox(
            Bool, arm.program_running_topic, qos.LATCHED
        )
        self._arm = node.create_publisher(JointTrajectory, arm.command_topic, qos.reliable(1))
        self._gripper = node.create_publisher(
            Float64MultiArray, profile.gripper.command_topic, qos.reliable(1)
        )
        self._muted = False

    def read(self, feedback: RobotFeedback, now_s: float) -> None:
        for message in self._joints.drain():
            feedback.observe_joints(signals.joints_from_msg(message), now_s)
        for message in self._scaling.drain() if self._scaling else ():
            feedback.observe_speed_scaling(message.data)
        for message in self._running.drain() if self._running else ():
            feedback.program_running = message.data
        feedback.listening = self._arm.get_subscription_count() > 0
        feedback.other_driver = None
        if twin_count(self._node, self._profile) > 1:
            feedback.other_driver = "another twin"
        elif self._node.simulated:
            others = other_drivers(self._node, self._profile)
            feedback.other_driver = min(others - {UNIDENTIFIED}, default=None)
            feedback.listening &= plant_count(self._node, self._profile) > 0
            self._muted = bool(others)

    def write(self, output: Commands) -> None:
        if self._muted:
            return
        if output.trajectory:
            self._arm.publish(signals.trajectory_to_msg(output.trajectory))
        if output.finger_position is not None:
            self._gripper.publish(Float64MultiArray(data=[output.finger_position]))
