"""What the sensors' messages hold: frames, image formats, calibration and the taxel grid."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import zip_longest

from hardware_profiles.schema import Camera, TouchSensor
from twinloop_cli.doctor.check import Check, listed
from twinloop_cli.doctor.links import Link
from twinloop_cli.doctor.snapshot import Calibration, ImageFormat, Message, TaxelGrid

_ENCODINGS = {"camera.color_topic": ("rgb8", "bgr8"), "camera.depth_topic": ("16UC1", "32FC1")}
_CALIBRATION_SLACK_PX = 0.5
_DISTORTION_SLACK = 1e-3


def check_frame(link: Link, messages: list[Message], declared: str) -> Check:
    key, seen = f"{link.part}.frame", {message.frame for message in messages}
    if seen == {declared}:
        return Check(key, link.topic, "ok", f"frame_id is {declared}.")
    if seen == {""}:
        remedy = f"Have the driver set it to {declared}."
        return Check(key, link.topic, "warning", "Its frame_id is empty.", remedy)
    text = f"frame_id is {listed({repr(frame) for frame in seen})}; the profile says {declared}."
    remedy = f"If the axes are the same, correct {key}; if not, set the driver's frame."
    if link.key == "camera.depth_topic" and any("depth" in frame for frame in seen):
        remedy = "Set camera.depth_topic to depth that is aligned to the colour image."
    elif link.part == "camera" and any("optical" in frame for frame in seen):
        remedy = f"Correct {key}, and check that camera.optical_pose is that frame's pose."
    return Check(key, link.topic, "error", text, remedy)


def check_image(link: Link, image: ImageFormat, camera: Camera) -> Iterator[Check]:
    encodings, calibration = _ENCODINGS[link.key], camera.calibration
    if image.encoding in encodings:
        yield Check(link.key, link.topic, "ok", f"Its encoding is {image.encoding}.")
    else:
        yield Check(
            link.key,
            link.topic,
            "error",
            f"Its encoding is {image.encoding!r}, which twinloop does not read here.",
            f"Have the driver publish {' or '.join(encodings)}, or correct {link.key}.",
        )
    size = f"{image.width_px}x{image.height_px}"
    if size != (declared := f"{calibration.width_px}x{calibration.height_px}"):
        remedy = f"Set the driver to {declared}, or copy its camera_info into camera.calibration."
        if link.key == "camera.depth_topic":
            remedy += " Depth must be aligned to the colour image."
        text = f"Its images are {size}; the profile says {declared}."
        yield Check("camera.calibration", link.topic, "error", text, remedy)


def check_calibration(topic: str, heard: Calibration, camera: Camera) -> Check:
    key, declared, values = "camera.calibration", camera.calibration, asdict(heard.intrinsics)
    if not (heard.intrinsics.fx_px > 0 and heard.intrinsics.fy_px > 0):
        remedy = "Calibrate the camera, and give the result to its driver."
        return Check(key, topic, "error", "camera_info has no focal length.", remedy)
    wrong = {
        name: f"{value:g}"
        for name, value in values.items()
        if not abs(value - getattr(declared, name)) <= _CALIBRATION_SLACK_PX
    }
    pairs = zip_longest(heard.distortion, declared.distortion, fillvalue=0.0)
    if not all(abs(theirs - ours) <= _DISTORTION_SLACK for theirs, ours in pairs):
        wrong["distortion"] = f"[{', '.join(f'{value:g}' for value in heard.distortion)}]"
    if any(heard.distortion) and heard.distortion_model != declared.distortion_model:
        wrong["distortion_model"] = heard.distortion_model
    if not wrong:
        return Check(key, topic, "ok", "camera_info agrees with the profile.")
    return Check(
        key,
        topic,
        "error",
        f"camera_info differs from the profile in {', '.join(wrong)}.",
        f"If this is the right camera and mode, set in {key}: "
        f"{', '.join(f'{name}: {value}' for name, value in wrong.items())}.",
    )


def check_taxels(topic: str, grid: TaxelGrid, touch: TouchSensor) -> Check:
    key, text = "touch.rows", f"Each pad has {grid.rows} rows and {grid.columns} columns"
    if (grid.rows, grid.columns) != (touch.rows, touch.columns):
        text += f"; the profile says {touch.rows} and {touch.columns}."
        remedy = "Correct touch.rows and touch.columns. Rows run along the finger."
        return Check(key, topic, "error", text, remedy)
    if grid.values != (needed := 2 * grid.rows * grid.columns * 3):
        text += f", but force_n has {grid.values} values."
        remedy = f"Have the driver send {needed}: three for each taxel of both pads."
        return Check(key, topic, "error", text, remedy)
    return Check(key, topic, "ok", f"{text}.")
