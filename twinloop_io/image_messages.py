"""Pixels from sensor_msgs' Image and CompressedImage, whether rclpy or a bag made the message.

What cannot be read raises ValueError, with the cause and the remedy.
"""

import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinloop_io.image_codecs import as_rgb, decode_image, swap_red_and_blue
from twinloop_types.images import millimetres

COLOR_ENCODINGS = ("rgb8", "bgr8", "rgba8", "bgra8", "mono8")
DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1")
MASK_ENCODINGS = (*COLOR_ENCODINGS, "8UC1", "16UC1", "mono16")
DEPTH_HEADER = struct.Struct("<iff")
"""Before compressedDepth's PNG: a format number, then a and b of depth = a / (value - b)."""

_LAYOUTS = {
    **dict.fromkeys(("rgb8", "bgr8"), ("u1", 3)),
    **dict.fromkeys(("rgba8", "bgra8"), ("u1", 4)),
    **dict.fromkeys(("mono8", "8UC1"), ("u1", 1)),
    **dict.fromkeys(("16UC1", "mono16"), ("u2", 1)),
    "32FC1": ("f4", 1),
}
_PNG_START, _JPEG_START = b"\x89PNG", b"\xff\xd8"


def stamp_of(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def encoding_of(message: Any) -> str:
    """Of a compressed image, the encoding that it had before; empty if it does not say."""
    if not _is_compressed(message):
        return str(message.encoding)
    encoding = message.format.partition(";")[0].strip()
    return encoding if ";" in message.format or encoding in _LAYOUTS else ""


def decode_color(message: Any) -> NDArray[np.uint8]:
    if not _is_compressed(message):
        image = _raw(message, COLOR_ENCODINGS)
        return as_rgb(swap_red_and_blue(image) if message.encoding.startswith("bgr") else image)
    if (encoding := encoding_of(message)) in DEPTH_ENCODINGS or encoding.startswith("bayer"):
        raise _wrong_encoding(encoding, COLOR_ENCODINGS)
    image = _unpacked(message)
    # The sender gave RGB to an encoder that expects BGR. For TIFF it converts nothing.
    swapped = re.search(r"compressed rgb|^rgb.*tiff compressed *$", message.format)
    return as_rgb(swap_red_and_blue(image) if swapped else image)


def decode_depth(message: Any) -> NDArray[np.uint16]:
    """In millimetres, with 0 where there is no reading."""
    if not _is_compressed(message):
        return millimetres(_raw(message, DEPTH_ENCODINGS))
    if "rvl" in message.format.lower():
        raise ValueError("it is compressed as RVL; set compressedDepth's `format` parameter to png")
    data, encoding = bytes(message.data), encoding_of(message)
    headed = data.startswith(_PNG_START, DEPTH_HEADER.size)
    if not headed and (encoding == "32FC1" or not data.startswith(_PNG_START)):
        raise ValueError(
            f"it is {message.format!r:.60} with no depth PNG in it; use the compressedDepth topic"
        )
    values = decode_image(data[DEPTH_HEADER.size :] if headed else data)
    if encoding != "32FC1":
        return millimetres(values)
    _, a, b = DEPTH_HEADER.unpack_from(data)
    if not (a > 0 and np.isfinite([a, b]).all() and values.dtype == np.uint16):
        raise ValueError("its compressedDepth header is damaged; send it again")
    with np.errstate(all="ignore"):
        return millimetres(np.where(values, a / (values.astype(np.float32) - b), 0))


def decode_mask(message: Any) -> NDArray[np.uint8]:
    """255 wherever the image is not black."""
    compressed = _is_compressed(message)
    image = _unpacked(message) if compressed else _raw(message, MASK_ENCODINGS)
    if image.ndim == 3:
        image = np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])
    ringing = 127 if compressed and bytes(message.data[:2]) == _JPEG_START else 0
    if ringing and 0 < image.max() <= ringing:
        raise ValueError("it is a JPEG with no bright pixel; send it as PNG, or as 0 and 255")
    return (image > ringing).astype(np.uint8) * np.uint8(255)


def _unpacked(message: Any) -> np.ndarray:
    try:
        return decode_image(bytes(message.data))
    except ValueError as error:
        raise ValueError(f"its format is {message.format!r:.60}, and {error}") from None


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def _wrong_encoding(encoding: str, known: tuple[str, ...]) -> ValueError:
    return ValueError(f"its encoding is {encoding!r:.40}; publish one of {', '.join(known)}")


def _raw(image: Any, encodings: tuple[str, ...]) -> np.ndarray:
    if image.encoding not in encodings:
        raise _wrong_encoding(image.encoding, encodings)
    kind, channels = _LAYOUTS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    row_bytes = image.width * channels * dtype.itemsize
    if not 0 < row_bytes <= image.step or not 0 < len(image.data) == image.step * image.height:
        raise ValueError(
            f"its {len(image.data)} bytes do not match {image.width}x{image.height} "
            f"{image.encoding} with step {image.step}; correct the driver"
        )
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row_bytes]
    pixels = np.ascontiguousarray(rows).view(dtype).astype(kind, copy=False)
    return pixels.reshape(image.height, image.width, channels) if channels > 1 else pixels
