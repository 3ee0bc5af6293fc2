"""PNG, JPEG and TIFF, from a file or a message. Bad data raise ValueError and print nothing."""

import io
import struct
import warnings
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

MAX_SIDE_PX = 8192
MAX_PIXELS = 2**25

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0")
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP")
_DAMAGED = "it is cut short or damaged; save or send it again"


def decode_image(data: bytes) -> np.ndarray:
    """Grey (rows, columns), RGB or RGBA. A palette is looked up, and EXIF's turn is not made."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _tiff(data) if data.startswith(_TIFF_STARTS) else _by_pillow(data)
    except UnidentifiedImageError:
        raise ValueError("it is not a readable image; give a PNG, JPEG or TIFF") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it has over {MAX_PIXELS} pixels; use a lower resolution") from None
    except (OSError, SyntaxError, EOFError, LookupError, TypeError, struct.error, cv2.error):
        raise ValueError(_DAMAGED) from None


def as_rgb(image: np.ndarray) -> NDArray[np.uint8]:
    """From grey, RGB or RGBA, of 8 or 16 bits."""
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    if image.dtype != np.uint8:
        raise ValueError(f"its values are {image.dtype}; give colour as 8-bit or 16-bit integers")
    if image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    elif image.shape[2] == 4:
        image = cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
    return np.ascontiguousarray(image)


def swap_red_and_blue(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image
    if image.dtype != np.uint8:
        return image[..., [2, 1, 0, 3][: image.shape[2]]]
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _check_size(width_px: int, height_px: int) -> None:
    if max(width_px, height_px) > MAX_SIDE_PX or width_px * height_px > MAX_PIXELS:
        raise ValueError(
            f"it is {width_px}x{height_px}, over the limit of {MAX_SIDE_PX} a side and "
            f"{MAX_PIXELS} pixels; use a lower resolution"
        )


def _by_pillow(data: bytes) -> np.ndarray:
    """OpenCV would paint a truncated JPEG's rest grey, and let libpng write to standard error."""
    with Image.open(io.BytesIO(data), formats=_FORMATS) as header:
        _check_size(*header.size)
        header.verify()
    with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        if image.mode in ("L", "RGB", "RGBA", "I;16"):
            return np.array(image)
        if image.mode == "I":  # How older Pillows give 16-bit grey.
            return np.array(image).astype(np.uint16)
        colored = "RGBA" if image.has_transparency_data else "RGB"
        return np.array(image.convert("L" if image.mode == "1" else colored))


def _tiff(data: bytes) -> np.ndarray:
    """By OpenCV, which knows more sample types than Pillow and can keep libtiff quiet."""
    file = io.BytesIO(data)
    tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(16 if data[2] == ord("+") else 8))
    if not 0 < tags.next < len(data):
        raise ValueError(_DAMAGED)
    file.seek(tags.next)
    tags.load(file)
    _check_size(tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH])
    log: Any = getattr(cv2.utils, "logging", cv2)  # Its place differs between OpenCV's versions.
    level = log.setLogLevel(0)
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    finally:
        log.setLogLevel(level)
    if image is None:
        raise ValueError(_DAMAGED)
    return image[..., 0] if image.shape[2:] == (2,) else swap_red_and_blue(image)
