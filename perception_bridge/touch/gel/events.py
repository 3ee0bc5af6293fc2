"""The first slip and the first loss in a recording."""

from dataclasses import dataclass
from pathlib import Path

from perception_bridge.streams.video import Video
from perception_bridge.touch.gel.grasp import GelReading
from perception_bridge.touch.gel.tracker import GelTracker
from twinloop_types.errors import InputError

_PATIENCE_FRAMES = 100
"""A video that shows no gel for so long from its start is refused without reading on."""


@dataclass
class GelEvents:
    """Frames count from 0. An event is set by the frame that it names, and is never revised."""

    slip_frame: int | None = None
    lost_frame: int | None = None
    retouch_frame: int | None = None
    """The first contact after `lost_frame`: a new grasp, or a reason to doubt the loss."""
    frames: int = 0
    contact_frames: int = 0
    skipped_frames: int = 0

    def add(self, reading: GelReading | None) -> None:
        """None is for a frame that could not be used."""
        frame, self.frames = self.frames, self.frames + 1
        if reading is None:
            self.skipped_frames += 1
            return
        self.contact_frames += reading.contact
        if reading.slipping and self.slip_frame is None:
            self.slip_frame = frame
        if reading.lost and self.lost_frame is None:
            self.lost_frame = frame
        if reading.contact and self.lost_frame is not None and self.retouch_frame is None:
            self.retouch_frame = frame


def watch(path: Path) -> tuple[GelEvents, list[str]]:
    """A video's events, and warnings about the file."""
    video, tracker, events, cause = Video(path), GelTracker(), GelEvents(), ""
    for rgb in video.frames():
        try:
            events.add(tracker.update(rgb))
        except ValueError as error:
            cause = cause or f"in frame {events.frames}, {error}"
            events.add(None)
        if events.skipped_frames == events.frames >= _PATIENCE_FRAMES:
            break
    skipped = f"{events.skipped_frames} of {events.frames} frames show no marker gel ({cause})"
    if events.skipped_frames > events.frames / 2:
        raise InputError(
            f"{path}: {skipped}. Give the gel camera's own video, with no overlay, of dark markers "
            "on a lit gel."
        )
    warnings = [f"{skipped}, and were skipped."] if events.skipped_frames else []
    if video.missing_frames:
        warnings.append(
            f"It ends {video.missing_frames} frames before its header says, so it may be cut short."
        )
    return events, warnings
