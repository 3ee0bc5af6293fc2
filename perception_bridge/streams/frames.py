"""A camera's loose messages, into checked frames. The same for a live camera and a bag."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hardware_profiles.schema import Camera
from perception_bridge.streams.clouds import decode_cloud
from perception_bridge.streams.pairing import Pairer
from twinloop_io.camera_info import CameraInfo
from twinloop_io.image_messages import decode_color, decode_depth, decode_mask, stamp_of
from twinloop_types.images import Intrinsics, RgbdFrame

_PAIRED = ("depth", "cloud", "color", "mask")
_NAMES = {"color": "colour", "info": "camera_info"}
_LEAST_HOLD_S = 0.5
_PATIENCE_HOLDS = 4


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What is known of a camera before it is heard."""

    rate_hz: float
    hold_s: float
    """How long one part of a frame waits for the rest."""
    intrinsics: Intrinsics | None = None
    frame: str = ""
    rectified: bool = False

    @classmethod
    def of(cls, camera: Camera, *, masked: bool) -> "Expected":
        hold_s = max(camera.max_latency_s + 2 / camera.rate_hz, _LEAST_HOLD_S)
        return cls(
            rate_hz=camera.rate_hz,
            hold_s=hold_s + masked * camera.mask_latency_s,
            intrinsics=camera.intrinsics,
            frame=camera.frame,
            rectified=camera.rectified,
        )


class FrameAssembler:
    """The parts are color, depth, cloud, info and mask. Only a frame that is given is decoded."""

    def __init__(self, parts: Collection[str], expected: Expected) -> None:
        self._parts, self._expected = [part for part in _PAIRED if part in parts], expected
        self._pairer: Pairer[Any] = Pairer(self._parts, expected.rate_hz, expected.hold_s)
        self._needs_info = "info" in parts
        self._newest: dict[str, Any] = {}
        self._waiting_since_s: float | None = None
        self._heard_s: dict[str, float] = {}

    @property
    def counts(self) -> dict[str, int]:
        return dict(self._pairer.counts)

    def add(self, part: str, message: Any, now_s: float) -> None:
        before, stamp_s = self._newest.get(part), stamp_of(message)
        self._newest[part], self._heard_s[part] = message, now_s
        if part == "info":
            return
        if not stamp_s and before is not None and not stamp_of(before):
            stamp_s = now_s  # A driver that does not stamp.
        self._pairer.add(part, stamp_s, message, now_s)
        if part == self._parts[0] and self._waiting_since_s is None:
            self._waiting_since_s = now_s

    def frame(self, now_s: float) -> RgbdFrame | None:
        """The newest whole frame, once.

        Raises ValueError, with the cause, for a bad one, or when messages have long made none.
        """
        info = self._newest.get("info")
        found = self._pairer.take(now_s) if info is not None or not self._needs_info else None
        if found is None:
            self._complain_if_stuck(now_s)
            return None
        self._waiting_since_s, leader = None, found[self._parts[0]]
        messages = {part: each.value for part, each in found.items()}
        frame = decode_frame(messages | ({} if info is None else {"info": info}), self._expected)
        return replace(frame, stamp_s=leader.stamp_s, waited_s=now_s - leader.arrived_s)

    def _complain_if_stuck(self, now_s: float) -> None:
        since_s, leader = self._waiting_since_s, self._parts[0]
        patience_s = _PATIENCE_HOLDS * self._expected.hold_s
        if since_s is None or self._heard_s[leader] - since_s < patience_s:
            return
        self._waiting_since_s = None
        raise ValueError(f"{leader} has made no frame for {now_s - since_s:.1f} s: {self.obstacle}")

    @property
    def obstacle(self) -> str:
        """The likeliest reason why nothing pairs."""
        heard_s, leader = self._heard_s, self._parts[0]
        stale_s = max(heard_s.values(), default=0) - 2 * self._expected.hold_s
        silent = [part for part in self._parts if heard_s.get(part, stale_s) <= stale_s]
        if silent := silent + ["info"] * (self._needs_info and "info" not in heard_s):
            return f"no {_NAMES.get(silent[0], silent[0])} comes with it; check that topic"
        stamps = ", ".join(
            f"{_NAMES.get(part, part)} {stamp_of(self._newest[part]):.3f}" for part in self._parts
        )
        remedy = "stamp them anew for each frame, by one clock"
        if "mask" in self._parts:
            remedy += "; give a mask its image's stamp, within camera.mask_latency_s"
        return f"the stamps do not follow {leader}'s (now {stamps}); {remedy}"


def decode_frame(messages: Mapping[str, Any], expected: Expected) -> RgbdFrame:
    """From one message of each part. Raises ValueError, with the part, the cause and the remedy."""
    with _about("info"):
        camera = _intrinsics(messages.get("info"), expected)
    frames = {part: message.header.frame_id.lstrip("/") for part, message in messages.items()}
    if not expected.intrinsics:  # Nothing else would tell another camera's from this one's.
        with _about("info"):
            seen = frames.get("color") or frames.get("depth", "")
            _check_frame(frames["info"], seen, "name the images' own, or give a profile")
    if "cloud" in messages:
        with _about("cloud"):
            optical = expected.frame.lstrip("/") or frames["info"]
            _check_frame(frames["cloud"], optical, "publish it in the camera's optical frame")
            rgb, depth_mm = decode_cloud(messages["cloud"], camera)
    elif "depth" in messages:
        with _about("depth"):
            align = "enable depth alignment to colour"
            depth_mm = _sized(decode_depth(messages["depth"]), camera, align)
            _check_frame(frames["depth"], frames.get("color", ""), align)
        rgb = np.zeros((*depth_mm.shape, 3), np.uint8)
    else:
        depth_mm = np.zeros((camera.height_px, camera.width_px), np.uint16)
    if "color" in messages:
        with _about("color"):
            rgb = _sized(decode_color(messages["color"]), camera)
    mask = None
    if "mask" in messages:
        with _about("mask"):
            mask = _sized(decode_mask(messages["mask"]), camera, "resize it to its image")
    leader = next(messages[part] for part in _PAIRED if part in messages)
    return RgbdFrame(stamp_of(leader), rgb, depth_mm, camera, mask)


@contextmanager
def _about(part: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_NAMES.get(part, part)}: {error}") from error


def _intrinsics(info: Any, expected: Expected) -> Intrinsics:
    declared = expected.intrinsics
    if declared and info is None:
        return declared
    whole = CameraInfo.of(info, rectified=expected.rectified)
    whole.check_nothing_is_lost()
    heard = whole.intrinsics
    if declared and not heard.differences(declared):
        return declared
    heard.check()
    if declared:
        values = ", ".join(f"{key}: {value}" for key, value in heard.differences(declared).items())
        raise ValueError(
            f"it contradicts the profile; if this is the right camera, set {values} in "
            "camera.calibration"
        )
    return heard


def _check_frame(frame: str, wanted: str, remedy: str) -> None:
    if frame and wanted and frame != wanted:
        raise ValueError(f"it is in {frame!r:.80}, not {wanted!r:.80}; {remedy}")


def _sized(image: np.ndarray, camera: Intrinsics, remedy: str = "") -> np.ndarray:
    if (size := f"{image.shape[1]}x{image.shape[0]}") != camera.size:
        remedy = f"{remedy}, or " if remedy else ""
        raise ValueError(
            f"it is {size} and the calibration is for {camera.size}; {remedy}use the calibration "
            "of the size that the camera sends"
        )
    return image
