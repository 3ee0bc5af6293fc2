"""Images and frames from files. What cannot be used raises InputError."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hardware_profiles.importers.camera import camera_in, parse_intrinsics
from hardware_profiles.importers.reading import read_config
from twinloop_io.image_codecs import as_rgb, decode_image
from twinloop_types.errors import InputError
from twinloop_types.images import Intrinsics, RgbdFrame, millimetres

MAX_FILE_BYTES = 256 * 2**20


def read_image(path: Path) -> np.ndarray:
    """Grey as stored, or colours in RGB or RGBA order."""
    with _about(path):
        if not path.is_file():
            raise ValueError("no such file; check the path")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB; give a single image")
        return decode_image(path.read_bytes())


def read_intrinsics(path: Path, *, rectified: bool = False) -> Intrinsics:
    """From a calibration file, or a printed camera_info message."""
    config = read_config(path)
    with _about(path):
        intrinsics = parse_intrinsics(camera_in(config), rectified=rectified)
        intrinsics.check()
    return intrinsics


def read_frame(
    color: Path, depth: Path, camera_info: Path, *, rectified: bool = False
) -> RgbdFrame:
    colors, depths = read_image(color), read_image(depth)
    if _could_be_depth(colors) and not _could_be_depth(depths):
        raise InputError(f"{color}: it looks like depth, and {depth} like colour. Swap the two.")
    if color.samefile(depth):
        raise InputError(f"{color}: it is given as both colour and depth. Give one file for each.")
    with _about(color):
        rgb = as_rgb(colors)
    with _about(depth):
        depth_mm = _depth_mm(depths)
        if _size(depth_mm) != _size(rgb):
            raise ValueError(
                f"its size is {_size(depth_mm)} and that of {color} is {_size(rgb)}; "
                "give depth that is aligned to the colour image"
            )
    intrinsics = read_intrinsics(camera_info, rectified=rectified)
    if intrinsics.size != _size(rgb):
        raise InputError(
            f"{camera_info}: it is for the size {intrinsics.size}, and {color} is {_size(rgb)}. "
            "Give the calibration of the size that the images have."
        )
    return RgbdFrame(0.0, rgb, depth_mm, intrinsics)


def read_color(path: Path, camera: Intrinsics) -> np.ndarray:
    image = read_sized(path, camera)
    with _about(path):
        return as_rgb(image)


def read_depth(path: Path, camera: Intrinsics) -> np.ndarray:
    image = read_sized(path, camera)
    with _about(path):
        return _depth_mm(image)


def read_sized(path: Path, camera: Intrinsics) -> np.ndarray:
    image = read_image(path)
    if _size(image) != camera.size:
        raise InputError(
            f"{path}: its size is {_size(image)}, and the calibration is for {camera.size}. "
            "Give the one that belongs to it."
        )
    return image


def _depth_mm(image: np.ndarray) -> np.ndarray:
    depth_mm = millimetres(image)
    if not depth_mm.any():
        raise ValueError("it has no depth reading at all; check its scale, or take another")
    return depth_mm


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from error
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from error


def _could_be_depth(image: np.ndarray) -> bool:
    return image.ndim == 2 and image.dtype != np.uint8


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
