"""The topics of the UR driver, the gripper, the RealSense and the touch sensor, as the plant's."""

from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory
from twinloop.msg import Taxels

from hardware_profiles.schema import Profile
from sim_bridge.plant.plant import Plant, Readings
from twinloop_types.ros import qos, signals
from twinloop_types.ros.node import CellNode


class PlantTopics:
    def __init__(self, node: CellNode, profile: Profile) -> None:
        self._profile, self._logger = profile, node.get_logger()
        arm, camera, publisher = profile.arm, profile.camera, node.create_publisher
        self._joints = publisher(JointState, arm.state_topic, qos.reliable(10))
        self._wrench = publisher(WrenchStamped, profile.wrist.topic, qos.reliable(10))
        self._touch = publisher(Taxels, profile.touch.topic, qos.reliable(10))
        self._camera = (
            publisher(Image, camera.color_topic, qos.reliable(2)),
            publisher(Image, camera.depth_topic, qos.reliable(2)),
            publisher(CameraInfo, camera.info_topic, qos.reliable(2)),
        )
        self._scaling = arm.speed_scaling_topic and publisher(
            Float64, arm.speed_scaling_topic, qos.reliable(10)
        )
        if arm.program_running_topic:
            publisher(Bool, arm.program_running_topic, qos.LATCHED).publish(Bool(data=True))
        self._arm = node.inbox(JointTrajectory, arm.command_topic, qos.sensor(4))
        self._gripper = node.inbox(Float64MultiArray, profile.gripper.command_topic, qos.sensor(4))

    def take_commands(self, plant: Plant, now_s: float) -> None:
        for message in self._arm.drain():
            if reason := plant.command_arm(signals.trajectory_from_msg(message), now_s):
                self._logger.error(f"Trajectory rejected: {reason}.")
        for message in self._gripper.drain():
            if len(message.data) == 1:
                plant.command_gripper(message.data[0])
            else:
                self._logger.error(f"Gripper command rejected: {len(message.data)} values, not 1.")

    def publish(self, readings: Readings, now_s: float) -> None:
        profile = self._profile
        for sample in readings.joints:
            self._joints.publish(signals.joints_to_msg(sample, now_s))
        if self._scaling and readings.speed_scaling_percent is not None:
            self._scaling.publish(Float64(data=readings.speed_scaling_percent))
        if readings.wrench:
            self._wrench.publish(signals.wrench_to_msg(readings.wrench, now_s, profile.wrist.frame))
        if readings.touch:
            self._touch.publish(signals.touch_to_msg(readings.touch, now_s))
        if readings.frame:
            messages = signals.frame_to_msgs(readings.frame, profile.camera.frame)
            for publisher, message in zip(self._camera, messages, strict=True):
                publisher.publish(message)
