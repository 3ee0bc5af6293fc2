"""What a camera's driver publishes, as the plant's."""

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from twinloop_io.ros import images, qos
from twinloop_io.ros.node import CellNode
from twinloop_types.images import RgbdFrame


class CameraTopics:
    def __init__(self, node: CellNode, profile: Profile, name: str) -> None:
        camera = profile.cameras[name]
        self._frame_id = camera.frame
        # A mask is the user's own network's to publish, from these images.
        self._types = {part: kind for part, kind in camera.message_types.items() if part != "mask"}
        self._publishers = {
            part: node.create_publisher(
                images.message_class(self._types[part]),
                topic,
                qos_for(profile, topic, qos.reliable(2)),
            )
            for part, topic in camera.topics.items()
            if part in self._types
        }

    def publish(self, frame: RgbdFrame) -> None:
        for part, message in images.frame_to_msgs(frame, self._frame_id, self._types).items():
            self._publishers[part].publish(message)
