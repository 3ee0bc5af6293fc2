"""What the camera's driver publishes, as the plant's."""

from sensor_msgs.msg import CameraInfo, Image

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from twinloop_types.images import RgbdFrame
from twinloop_types.ros import images, qos
from twinloop_types.ros.node import CellNode


class CameraTopics:
    def __init__(self, node: CellNode, profile: Profile) -> None:
        camera = self._camera = profile.camera
        kinds = {
            camera.color_topic: Image,
            camera.depth_topic: Image,
            camera.info_topic: CameraInfo,
        }
        self._publishers = [
            node.create_publisher(kind, topic, qos_for(profile, topic, qos.reliable(2)))
            for topic, kind in kinds.items()
        ]

    def publish(self, frame: RgbdFrame) -> None:
        messages = images.frame_to_msgs(frame, self._camera.frame)
        for publisher, message in zip(self._publishers, messages, strict=True):
            publisher.publish(message)
