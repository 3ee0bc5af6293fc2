"""One camera's images, as the console shows them."""

import math

from rclpy.node import Node

from perception_bridge.streams.clouds import decode_cloud
from twinloop_console.drawing import Drawing
from twinloop_io.image_messages import decode_color
from twinloop_io.ros import qos
from twinloop_io.ros.images import message_class
from twinloop_io.ros.node import Inbox
from twinloop_types.estimates import RopeEstimate
from twinloop_types.motion import TwinState

_PICTURE_S, _KEPT_S, _WATCHED_S = 0.45, 2.0, 3.0


class PictureFeed:
    """A subscriber costs a camera's driver a copy of each image, so it listens only while asked."""

    def __init__(self, node: Node, drawing: Drawing, name: str) -> None:
        self._node, self._drawing, self._camera = node, drawing, drawing.profile.cameras[name]
        self._inbox: Inbox | None = None
        self._asked_s = self._pictured_s = -math.inf
        self._jpeg, self.problem = b"", ""

    def picture(self, now_s: float) -> bytes:
        """For any thread."""
        self._asked_s = now_s
        return self._jpeg if now_s - self._pictured_s < _KEPT_S else b""

    def poll(self, now_s: float, rope: RopeEstimate | None, twin: TwinState | None) -> None:
        camera = self._camera
        if now_s - self._asked_s >= _WATCHED_S:
            self.stop()
            return
        if not (part := next((each for each in ("color", "cloud") if each in camera.topics), None)):
            self.problem = "The camera has no colour topic"
            return
        kind = message_class(camera.message_types[part])
        self._inbox = self._inbox or Inbox(self._node, kind, camera.topics[part], qos.sensor(1))
        for image in self._inbox.drain() if now_s - self._pictured_s > _PICTURE_S else ():
            try:
                lens = camera.intrinsics
                rgb = decode_color(image) if part == "color" else decode_cloud(image, lens)[0]
            except ValueError as error:
                self.problem = f"Bad frame: {error}"
            else:
                self._jpeg = self._drawing.picture(camera, rgb, rope, twin)
                self._pictured_s, self.problem = now_s, ""

    def stop(self) -> None:
        if self._inbox:
            self._inbox.close()
        self._inbox = None
