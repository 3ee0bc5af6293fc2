"""What the sensors' messages hold: frames, image formats, calibration and the taxel grid."""

from collections.abc import Iterator

from hardware_profiles.schema import Camera, TouchSensor
from twinloop_io.image_messages import COLOR_ENCODINGS, DEPTH_ENCODINGS, MASK_ENCODINGS
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.links import Link
from twinloop_runtime.doctor.snapshot import ImageFormat, Message, TaxelGrid
from twinloop_types.images import Intrinsics
from twinloop_types.text import listed

_ENCODINGS = {"depth": DEPTH_ENCODINGS, "mask": MASK_ENCODINGS}


def check_frame(link: Link, messages: list[Message], declared: str) -> Check:
    key, seen = f"{link.part}.frame", {message.frame.lstrip("/") for message in messages}
    if seen == {declared.lstrip("/")}:
        return Check(key, link.topic, "ok", f"frame_id is {declared}.")
    if seen == {""}:
        remedy = f"Have the driver set it to {declared}."
        return Check(key, link.topic, "warning", "Its frame_id is empty.", remedy)
    text = f"frame_id is {listed({repr(frame) for frame in seen})}; the profile says {declared}."
    remedy = f"If the axes are the same, correct {key}; if not, set the driver's frame."
    if link.stream == "depth" and any("depth" in frame for frame in seen):
        remedy = f"Set {link.key} to depth that is aligned to the colour image."
    elif link.stream == "cloud":
        remedy = f"Publish the cloud in the camera's optical frame, and give that as {key}."
    elif link.camera and any("optical" in frame for frame in seen):
        remedy = f"Correct {key}, and check that {link.part}.optical_pose is that frame's pose."
    return Check(key, link.topic, "error", text, remedy)


def check_image(link: Link, image: ImageFormat, declared: str) -> Iterator[Check]:
    """`declared` is the size, such as 640x480."""
    encodings = _ENCODINGS.get(link.stream, COLOR_ENCODINGS)
    if image.encoding in encodings:
        yield Check(link.key, link.topic, "ok", f"Its encoding is {image.encoding}.")
    else:
        yield Check(
            link.key,
            link.topic,
            "error",
            f"Its encoding is {image.encoding!r}, which twinloop does not read here.",
            f"Have the driver publish one of {', '.join(encodings)}, or correct {link.key}.",
        )
    if (size := f"{image.width_px}x{image.height_px}") == declared:
        return
    key = f"{link.part}.calibration"
    remedy = f"Set the driver to {declared}, or copy its camera_info into {key}."
    if link.stream == "color":
        remedy += f" On a RealSense, that is rgb_camera.color_profile:={declared}xRATE."
    elif link.part == "gel":
        key, remedy = "gel.width_px", "Correct gel.width_px and gel.height_px."
    elif link.stream == "mask":
        key, remedy = link.key, "Resize the mask to the size of its image."
    elif link.stream == "depth":
        remedy += " Depth must be aligned to the colour image."
    yield Check(
        key, link.topic, "error", f"Its images are {size}; the profile says {declared}.", remedy
    )


def check_calibration(link: Link, heard: Intrinsics, camera: Camera) -> Check:
    key, topic = f"{link.part}.calibration", link.topic
    try:
        heard.check()
    except ValueError as error:
        remedy = "Give the camera's driver a calibration that fits."
        return Check(key, topic, "error", f"In camera_info, {error}.", remedy)
    wrong = heard.differences(camera.intrinsics)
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
