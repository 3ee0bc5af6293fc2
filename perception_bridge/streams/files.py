"""Images and frames from files. What cannot be used raises InputError."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hardware_profiles.importers.camera import parse_intrinsics, read_camera_info
from twinloop_types.errors import InputError
from twinloop_types.image_codecs import as_rgb, decode_image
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
    """From a calibration YAML or INI, or a printed camera_info message."""
    config = read_camera_info(path)
    with _about(path):
        intrinsics = parse_intrinsics(config, rectified=rectified)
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
        depth_mm = millimetres(depths)
        if not depth_mm.any():
            raise ValueError("it has no depth reading at all; check its scale, or take another")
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
