"""A camera_info file, into `camera.calibration`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import check_size, read_text, yaml_errors
from hardware_profiles.importers.reading import read_config
from hardware_profiles.importers.values import Imported, number, section
from hardware_profiles.schema import Profile
from twinloop_types.camera_info import intrinsics_of
from twinloop_types.errors import InputError
from twinloop_types.images import Intrinsics

_OFF_CENTRE_SHARE = 0.1
_SPELLINGS = {
    "image_width": "width",
    "image_height": "height",
    "camera_matrix": "k",
    "projection_matrix": "p",
    "distortion_coefficients": "d",
}
"""The calibration file's, and the message's."""


class _Loader(yaml.SafeLoader):
    """Knows the tag that OpenCV's FileStorage puts on a matrix."""

    def construct_matrix(self, node: Any) -> dict[Any, Any]:
        return self.construct_mapping(node, deep=True)


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _Loader.construct_matrix)


def read_camera_info(path: Path) -> dict[str, Any]:
    """A calibration YAML or INI, or the first message of what `ros2 topic echo` printed."""
    text = read_text(path).replace("%YAML:1.0", "", 1)  # OpenCV's directive is not YAML.
    if re.search("[\0-\b]", text):
        raise InputError(f"{path}: it is not text. Give the camera_info as YAML or INI.")
    if re.search(r"^\s*\[image\]$", text, re.MULTILINE):
        return read_config(path, "")
    start = re.search(r"^(camera_matrix|k|K):", text, re.MULTILINE)
    if start and (end := text.find("\n---", start.end())) > 0:
        text = text[:end]
    with yaml_errors(path):
        check_size(path, text)
        config = yaml.load(text, _Loader)
    if not isinstance(config, dict) or config.keys().isdisjoint(("camera_matrix", "k", "K")):
        raise InputError(
            f"{path}: it has no camera_matrix or k. Give a calibration file, or what "
            "`ros2 topic echo --once` prints of camera_info."
        )
    return config


def parse_intrinsics(config: dict[str, Any], *, rectified: bool) -> Intrinsics:
    """Unchecked, from a calibration file or a printed message."""
    key, count = ("projection_matrix", 12) if rectified else ("camera_matrix", 9)
    if len(matrix := _numbers(config, key)) != count:
        raise InputError(f"{key} has {len(matrix)} numbers. Give all {count}, row by row.")
    if matrix[2] == 0 and matrix[-3] != 0 and not rectified:
        raise InputError(f"{key} is written column by column. Give it row by row.")
    roi = section(config.get("roi") or {}, "roi")
    left, top, width, height = (
        _whole(roi.get(key, 0), f"roi.{key}") for key in ("x_offset", "y_offset", "width", "height")
    )
    across, down = (_whole(config.get(key, 0), key) for key in ("binning_x", "binning_y"))
    distortion = [] if rectified else _numbers(config, "distortion_coefficients")
    unnamed = "rational_polynomial" if len(distortion) == 8 else "plumb_bob"
    return intrinsics_of(
        size_px=(_whole(*_entry(config, "image_width")), _whole(*_entry(config, "image_height"))),
        matrix=matrix,
        distortion_model=str((not rectified and config.get("distortion_model")) or unnamed),
        distortion=distortion,
        binning=(across, down),
        region_px=(left, top, width, height),
    )


def import_camera(config: dict[str, Any], profile: Profile) -> Imported:
    camera = profile.maybe_camera
    found = parse_intrinsics(config, rectified=bool(camera and camera.rectified))
    if camera is None:
        return Imported("camera_info", notes=["The profile has no `camera`. Add one first."])
    try:
        found.check()
    except ValueError as error:
        return Imported("camera_info", notes=[f"Refused: {error}."])
    result = Imported("camera_info", {"camera": {"calibration": asdict(found)}})
    axes = ((found.cx_px, found.width_px), (found.cy_px, found.height_px))
    if any(abs(centre - size / 2) > _OFF_CENTRE_SHARE * size for centre, size in axes):
        result.notes.append(
            "The principal point is far off centre. Was it calibrated at this size?"
        )
    return result


def _entry(config: dict[str, Any], key: str) -> tuple[Any, str]:
    """The value, and its name in this file."""
    names = (key, _SPELLINGS[key], _SPELLINGS[key].upper())
    return next(((config[name], name) for name in names if name in config), (None, key))


def _whole(value: Any, key: str) -> int:
    if not (count := number(value, key)).is_integer() or not 0 <= count < 2**32:
        raise InputError(f"{key} is {count:g}. Write a whole number of pixels.")
    return int(count)


def _numbers(config: dict[str, Any], key: str) -> list[float]:
    entry, key = _entry(config, key)
    data = entry.get("data") if isinstance(entry, dict) else entry
    if not isinstance(data, list):
        raise InputError(f"{key} has no list of numbers. Give a whole camera_info file.")
    rows = [row if isinstance(row, list) else [row] for row in data]
    return [number(value, key) for row in rows for value in row]
