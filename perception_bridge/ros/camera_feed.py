"""One camera's topics, into whole frames."""

from dataclasses import replace

from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from perception_bridge.ros.feed import Feed
from perception_bridge.streams.frames import Expected, FrameAssembler
from twinloop_io.ros.images import message_class
from twinloop_io.ros.node import CellNode
from twinloop_types.images import MAIN_CAMERA, RgbdFrame

_QUEUE, _QUEUE_WITH_MASK = 2, 4
"""More than one, since a slow tick must still find the parts of one frame in every queue."""


class CameraFeed(Feed):
    def __init__(self, node: CellNode, profile: Profile, name: str = MAIN_CAMERA) -> None:
        self.name, types = name, profile.cameras[name].message_types
        self._keys = {part: f"{camera_key(name)}.{part}_topic" for part in types}
        masked = "mask" in types
        queue = _QUEUE_WITH_MASK if masked else _QUEUE
        streams = {key: (message_class(types[part]), queue) for part, key in self._keys.items()}
        super().__init__(node, profile, streams)
        self._assembler = FrameAssembler(types, Expected.of(profile.cameras[name], masked=masked))

    @property
    def counts(self) -> dict[str, int]:
        """For diagnostics."""
        return {f"{camera_key(self.name)}_{what}": n for what, n in self._assembler.counts.items()}

    def frame(self, now_s: float) -> RgbdFrame | None:
        """The newest whole frame, once. Raises ValueError, with the cause, for a bad one."""
        for part, key in self._keys.items():
            for message in self.take(key, now_s):
                self._assembler.add(part, message, now_s)
        frame = self._assembler.frame(now_s)
        return frame and replace(frame, camera=self.name)
