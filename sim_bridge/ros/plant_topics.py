"""What the robot's and the sensors' drivers publish, as the plant's."""

from dataclasses import replace
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Bool, Float64
from twinloop.msg import Taxels

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from sim_bridge.plant.plant import Readings
from sim_bridge.ros.plant_camera import CameraTopics
from twinloop_io.ros import images, qos, signals, taxels
from twinloop_io.ros.node import CellNode
from twinloop_types.signals import GelFrame, JointSample

_STREAMS = {
    "arm.state_topic": (JointState, qos.reliable(10)),
    "arm.speed_scaling_topic": (Float64, qos.reliable(10)),
    "arm.program_running_topic": (Bool, qos.LATCHED),
    "gripper.state_topic": (JointState, qos.reliable(10)),
    "wrist.topic": (WrenchStamped, qos.reliable(10)),
    "touch.topic": (Taxels, qos.reliable(10)),
    "gel.left_topic": (Image, qos.reliable(2)),
    "gel.right_topic": (Image, qos.reliable(2)),
}


class PlantTopics:
    def __init__(self, node: CellNode, profile: Profile) -> None:
        self._profile = profile
        self._cameras = {name: CameraTopics(node, profile, name) for name in profile.cameras}
        self._was_running: bool | None = None
        self._publishers = {
            key: node.create_publisher(
                _STREAMS[key][0], topic, qos_for(profile, topic, _STREAMS[key][1])
            )
            for key, topic in profile.topics().items()
            if key in _STREAMS
        }
        self._publishers.setdefault("gripper.state_topic", self._publishers["arm.state_topic"])
        self._finger: JointSample | None = None
        self._joined = (
            profile.arm.driver == "joint_state"
            and profile.maybe_gripper is not None
            and profile.gripper.state_topic in (None, profile.arm.state_topic)
        )

    def publish(self, readings: Readings, running: bool, now_s: float) -> None:
        profile = self._profile
        samples = [self._as_reported(sample) for sample in readings.joints]
        for sample in self._join(samples) if self._joined else samples:
            part = "arm" if profile.arm.names[0] in sample.names else "gripper"
            self._send(f"{part}.state_topic", signals.joints_to_msg(sample, now_s))
        if running != self._was_running:
            self._was_running = running
            self._send("arm.program_running_topic", Bool(data=running))
        if readings.speed_scaling_percent is not None:
            self._send("arm.speed_scaling_topic", Float64(data=readings.speed_scaling_percent))
        if wrench := readings.wrench:
            message = signals.wrench_to_msg(wrench, wrench.stamp_s, profile.wrist.frame)
            self._send("wrist.topic", message)
        if isinstance(touch := readings.touch, GelFrame):
            message = images.image_to_msg(touch.rgb, touch.stamp_s, profile.gel.frame)
            self._send(profile.gel.fingers[touch.finger], message)
        elif touch:
            message = taxels.touch_to_msg(touch, touch.stamp_s, profile.touch.frame)
            self._send("touch.topic", message)
        for frame in readings.frames:
            self._cameras[frame.camera].publish(frame)

    def _as_reported(self, sample: JointSample) -> JointSample:
        if sample.names == self._profile.arm.names:
            return sample
        reported = self._profile.gripper.to_driver(float(sample.positions_rad[0]))
        return replace(sample, positions_rad=np.array([reported]))

    def _join(self, samples: list[JointSample]) -> list[JointSample]:
        """Every joint in every message, for ros2_control's topic-based hardware.

        It keeps only the last message, without a lock, and fails if one changes size mid-read.
        """
        arm_names = self._profile.arm.names
        self._finger = next((each for each in samples if each.names != arm_names), self._finger)
        if (finger := self._finger) is None:
            return []
        return [
            JointSample(
                arm.names + finger.names,
                np.append(arm.positions_rad, finger.positions_rad),
                np.append(arm.velocities_rad_s, finger.velocities_rad_s),
            )
            for arm in samples
            if arm.names == arm_names
        ]

    def _send(self, key: str, message: Any) -> None:
        if publisher := self._publishers.get(key):
            publisher.publish(message)
