"""Frames from a video file."""

import itertools
import stat
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from twinloop_types.errors import InputError

MAX_SIDE_PX = 4096
MAX_FRAMES = 100_000
_COUNT_SLACK = 2
"""Some containers only estimate their count of frames, from a duration."""


class Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.missing_frames = 0
        """How many fewer than the header promised, once `frames` has run to its end."""

    def frames(self) -> Iterator[np.ndarray]:
        """RGB, uint8 (h, w, 3), one in memory at a time. Yields some, or raises InputError."""
        try:
            status = self._path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise self._refusal("it is not a plain file. Name each video file")
            if not status.st_size:
                raise self._refusal("the file is empty. Record or copy it again")
            file = self._path.open("rb")
        except OSError as error:
            raise self._refusal(f"{error.strerror}. Give a readable video file") from error
        with file:
            # By descriptor, since FFmpeg takes some names for addresses or numbered images.
            capture = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
            try:
                yield from self._decoded(capture)
            finally:
                capture.release()

    def _decoded(self, capture: cv2.VideoCapture) -> Iterator[np.ndarray]:
        width, height, promised = (
            int(capture.get(key))
            for key in (
                cv2.CAP_PROP_FRAME_WIDTH,
                cv2.CAP_PROP_FRAME_HEIGHT,
                cv2.CAP_PROP_FRAME_COUNT,
            )
        )
        if max(width, height) > MAX_SIDE_PX:
            raise self._refusal(
                f"its frames are {width} x {height}. Scale them to at most {MAX_SIDE_PX} a side"
            )
        too_long = f"it has over {MAX_FRAMES} frames. Cut it into shorter videos"
        if promised > MAX_FRAMES:
            raise self._refusal(too_long)
        for count in itertools.count():
            decoded, bgr = capture.read()
            if not decoded:
                break
            if count == MAX_FRAMES:
                raise self._refusal(too_long)
            yield cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        if not count:
            raise self._refusal(
                "no frame can be decoded, so it is damaged or not a video. Give an AVI, MP4 or MKV "
                "in MPEG-4, H.264, MJPEG or FFV1"
            )
        self.missing_frames = promised - count if promised > count + _COUNT_SLACK else 0

    def _refusal(self, text: str) -> InputError:
        return InputError(f"{self._path}: {text}.")
