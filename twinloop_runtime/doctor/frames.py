"""Makes camera frames as perception does, a few a second, and notes how it went."""

from typing import Any

from hardware_profiles.schema import Camera
from perception_bridge.streams.frames import Expected, FrameAssembler
from twinloop_runtime.doctor.snapshot import Frames


class FrameSampler:
    def __init__(self, camera: Camera, frames: Frames) -> None:
        expected = Expected.of(camera, masked=bool(camera.mask_topic))
        self._assembler, self._frames = FrameAssembler(camera.topics, expected), frames
        self._unheard = set(camera.topics)

    def add(self, part: str, message: Any, now_s: float) -> None:
        self._unheard.discard(part)
        self._assembler.add(part, message, now_s)

    def sample(self, now_s: float) -> None:
        if self._unheard:  # Discovery takes its time, and a silent topic has its own check.
            return
        try:
            if frame := self._assembler.frame(now_s):
                self._frames.depth_mm = frame.depth_mm.astype("uint16", copy=False)
                self._frames.good += 1
        except ValueError as error:
            self._frames.problems.append(str(error))

    def finish(self, now_s: float) -> None:
        self.sample(now_s)
        if not (self._unheard or self._frames.good or self._frames.problems):
            self._frames.problems.append(self._assembler.obstacle)
