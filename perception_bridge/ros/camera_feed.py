"""The camera's topics, into whole frames."""

from collections import deque

from sensor_msgs.msg import CameraInfo, Image

from hardware_profiles.schema import Profile
from perception_bridge.ros.feed import Feed
from twinloop_types.images import RgbdFrame
from twinloop_types.ros import images
from twinloop_types.ros.basic import to_seconds
from twinloop_types.ros.node import CellNode

_UNPAIRED_IMAGES = 3
_STREAMS = {
    "camera.color_topic": (Image, 1),
    "camera.depth_topic": (Image, 1),
    "camera.info_topic": (CameraInfo, 1),
}


class CameraFeed(Feed):
    def __init__(self, node: CellNode, profile: Profile) -> None:
        super().__init__(node, profile, _STREAMS)
        self._profile = profile
        self._colors: deque[Image] = deque(maxlen=_UNPAIRED_IMAGES)
        self._depths: deque[Image] = deque(maxlen=_UNPAIRED_IMAGES)
        self._info: CameraInfo | None = None
        self.counts: dict[str, int] = {}
        """For diagnostics."""

    def frame(self, now_s: float) -> RgbdFrame | None:
        """The newest whole frame, once. Raises ValueError, with the cause, for a bad one."""
        self._colors.extend(self.take("camera.color_topic", now_s))
        self._depths.extend(self.take("camera.depth_topic", now_s))
        self._info = next(iter(self.take("camera.info_topic", now_s)), self._info)
        pair = self._newest_pair() if self._info else None
        return images.frame_from_msgs(*pair, self._info) if pair else None

    def _newest_pair(self) -> tuple[Image, Image] | None:
        tolerance_s = 0.5 / self._profile.camera.rate_hz
        for color in reversed(self._colors):
            for depth in reversed(self._depths):
                color_s, depth_s = to_seconds(color.header.stamp), to_seconds(depth.header.stamp)
                if abs(color_s - depth_s) < tolerance_s:
                    for queue, used in ((self._colors, color), (self._depths, depth)):
                        while queue.popleft() is not used:
                            pass
                    return color, depth
        return None
