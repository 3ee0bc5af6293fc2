"""Images and frames from files."""

from pathlib import Path

import cv2
import numpy as np

from hardware_profiles.importers.reading import read_config
from twinloop_types.errors import InputError
from twinloop_types.images import Intrinsics, RgbdFrame


def read_image(path: Path) -> np.ndarray:
    """As stored, with colours in RGB or RGBA order."""
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise InputError(f"{path}: cannot read it as an image. Give a PNG, TIFF or JPEG.")
    return image[..., [2, 1, 0, 3][: image.shape[2]]] if image.ndim == 3 else image


def read_intrinsics(path: Path) -> Intrinsics:
    config = read_config(path, "")
    fx, _, cx, _, fy, cy = config["camera_matrix"]["data"][:6]
    return Intrinsics(config["image_width"], config["image_height"], fx, fy, cx, cy)


def read_frame(color: Path, depth: Path, camera_info: Path) -> RgbdFrame:
    depths = read_image(depth)
    depth_mm = depths if depths.dtype == np.uint16 else np.nan_to_num(depths) * 1e3
    rgb = np.ascontiguousarray(read_image(color)[..., :3])
    return RgbdFrame(0.0, rgb, depth_mm.astype(np.uint16), read_intrinsics(camera_info))
