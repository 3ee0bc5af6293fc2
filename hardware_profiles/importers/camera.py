"""A calibration by ROS, OpenCV or Kalibr, or a printed camera_info, into `camera.calibration`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from hardware_profiles.importers.values import Imported, Options, flag, number, section, sections
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key, in_camera
from twinloop_io.camera_info import CameraInfo, model_named
from twinloop_io.tables import heading_key
from twinloop_types.errors import InputError
from twinloop_types.images import Intrinsics
from twinloop_types.text import listed

_OFF_CENTRE_SHARE = 0.1
_SPELLINGS = {
    "image_width": ("width",),
    "image_height": ("height",),
    "resolution": ("image_size", "camera_resolution"),
    "camera_matrix": ("k", "mtx"),
    "projection_matrix": ("p",),
    "rectification_matrix": ("r",),
    "distortion_coefficients": (
        "d",
        "dist",
        "dist_coeff",
        "dist_coeffs",
        "distortion",
        "distortion_coeffs",
    ),
    "fisheye_model": ("fisheye",),
}
"""Case and underscores do not count."""
_LEAST_TURN = 1e-4


def camera_in(config: dict[str, Any], topic: str | None = None) -> dict[str, Any]:
    """The file's one calibration, or the one that Kalibr made from this topic."""
    cameras = _cameras(config)
    if not cameras:
        raise InputError(
            "it has no camera_matrix, k or intrinsics. Give a calibration file, or what "
            "`ros2 topic echo --once` prints of camera_info."
        )
    named = [each for each in cameras.values() if str(each.get("rostopic")).lstrip("/") == topic]
    if len(cameras) > 1 and len(named) != 1:
        raise InputError(
            f"{next(iter(cameras))} is one of {len(cameras)} cameras here: {listed(cameras)}. "
            "Give a copy of the file that holds only yours."
        )
    return (named or list(cameras.values()))[0]


def parse_intrinsics(camera: dict[str, Any], *, rectified: bool) -> Intrinsics:
    """Unchecked."""
    roi = section(camera.get("roi") or {}, "roi")
    left, top, width, height = (
        _whole(roi.get(key, 0), f"roi.{key}") for key in ("x_offset", "y_offset", "width", "height")
    )
    across, down = (_whole(camera.get(key, 0), key) for key in ("binning_x", "binning_y"))
    key, matrix = _matrix(camera, rectified=rectified)
    distortion = [] if rectified else _numbers(camera, "distortion_coefficients")
    model = "plumb_bob" if rectified else _model(camera, distortion)
    info = CameraInfo(
        size_px=_size_px(camera),
        matrix=matrix,
        distortion_model=model,
        distortion=distortion,
        binning=(across, down),
        region_px=(left, top, width, height),
    )
    try:
        info.check_nothing_is_lost()
    except ValueError as error:
        raise InputError(f"{key} cannot be used: {error}.") from error
    return info.intrinsics


def import_camera(config: dict[str, Any], profile: Profile, options: Options) -> Imported | None:
    if not _cameras(config):
        return None
    declared = profile.cameras.get(options.camera)
    camera = camera_in(config, declared.color_topic if declared else None)
    found = parse_intrinsics(camera, rectified=bool(declared and declared.rectified))
    if declared is None:
        return Imported("camera_info", notes=["The profile has no `camera`. Add one first."])
    try:
        found.check()
    except ValueError as error:
        return Imported("camera_info", notes=[f"Refused: {error}."])
    values: dict[str, Any] = {"calibration": asdict(found)}
    result = Imported("camera_info", in_camera(options.camera, values))
    if frame := section(camera.get("header") or {}, "header").get("frame_id"):
        values["frame"] = str(frame).lstrip("/")
    axes = ((found.cx_px, found.width_px), (found.cy_px, found.height_px))
    if any(abs(centre - size / 2) > _OFF_CENTRE_SHARE * size for centre, size in axes):
        result.notes.append(
            "The principal point is far off centre. Was it calibrated at this size?"
        )
    if (topic := camera.get("rostopic")) and str(topic).lstrip("/") != declared.color_topic:
        result.notes.append(
            f"It was made from {topic}, and {camera_key(options.camera)}.color_topic is "
            f"{declared.color_topic}. Are they the same images?"
        )
    result.note_unused(
        _poses_in(camera, rectified=declared.rectified),
        "only `twinloop calibrate hand-eye` finds where the camera is in the cell",
    )
    return result


def _cameras(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    # A bare `k` further in is a controller's gain.
    return {
        ".".join(keys): each
        for keys, each in sections(config)
        if isinstance(each.get("intrinsics"), list)
        or (
            (key := _entry(each, "camera_matrix")[1]) in each
            and (len(key) > 1 or not keys or "distortion_model" in each)
        )
    }


def _matrix(camera: dict[str, Any], *, rectified: bool) -> tuple[str, list[float]]:
    if (kind := str(camera.get("camera_model", "pinhole")).lower()) != "pinhole":
        raise InputError(
            f"camera_model is {kind!r:.40}, which twinloop cannot project. "
            "Calibrate with pinhole-radtan or pinhole-equi."
        )
    if rectified and _entry(camera, "projection_matrix")[0] is None:
        raise InputError(
            "projection_matrix is missing, and only it describes rectified images. "
            "Give their camera_info, or use the raw images."
        )
    if not rectified and _entry(camera, "camera_matrix")[0] is None and "intrinsics" in camera:
        if len(values := _numbers(camera, "intrinsics")) != 4:
            raise InputError(f"intrinsics has {len(values)} numbers. Give fx, fy, cx and cy.")
        fx, fy, cx, cy = values
        return "intrinsics", [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    key, count = ("projection_matrix", 12) if rectified else ("camera_matrix", 9)
    matrix, key = _numbers(camera, key), _entry(camera, key)[1]
    if len(matrix) != count:
        raise InputError(f"{key} has {len(matrix)} numbers. Give all {count}, row by row.")
    if matrix[2] == 0 and matrix[-3] != 0 and not rectified:
        raise InputError(f"{key} is written column by column. Give it row by row.")
    return key, matrix


def _model(camera: dict[str, Any], distortion: list[float]) -> str:
    named = str(_entry(camera, "distortion_model")[0] or "")
    switch, key = _entry(camera, "fisheye_model")
    if switch is not None:
        fisheye = flag(switch, key)
        if named and fisheye != (model_named(named) == "equidistant"):
            raise InputError(f"{key} is {switch}, and distortion_model is {named}. Keep one.")
        return named or ("equidistant" if fisheye else "plumb_bob")
    if not named and len(distortion) == 4 and any(distortion):
        raise InputError(
            f"{_entry(camera, 'distortion_coefficients')[1]} has 4 numbers, as OpenCV's fisheye "
            "model and its usual one both may, and the file does not say which. Give it as YAML "
            "with `distortion_model: equidistant` or `distortion_model: plumb_bob`."
        )
    return named or "plumb_bob"


def _size_px(camera: dict[str, Any]) -> tuple[int, int]:
    both, key = _entry(camera, "resolution")
    if both is not None and _entry(camera, "image_width")[0] is None:
        if len(values := _numbers(camera, "resolution")) != 2:
            raise InputError(f"{key} has {len(values)} numbers. Give the width and the height.")
        return _whole(values[0], key), _whole(values[1], key)
    for value, key in (sides := [_entry(camera, f"image_{side}") for side in ("width", "height")]):
        if value is None:
            raise InputError(f"{key} is missing. Add the size of the images that were calibrated.")
    return _whole(*sides[0]), _whole(*sides[1])


def _poses_in(camera: dict[str, Any], *, rectified: bool) -> list[str]:
    """The keys that move the view: to another sensor, or from the lens to the rectified image."""
    found = [key for key in camera if key.startswith("T_")]
    rotation, key = _entry(camera, "rectification_matrix")
    if rectified and rotation is not None:
        values = _numbers(camera, "rectification_matrix")
        if len(values) == 9 and any(values) and np.ptp(values - np.eye(3).ravel()) > _LEAST_TURN:
            found.append(key)
    if rectified and any(_numbers(camera, "projection_matrix")[3::4]):
        found.append("the stereo baseline")
    return found


def _entry(camera: dict[str, Any], key: str) -> tuple[Any, str]:
    """The value, and its name in this file."""
    names = {heading_key(name): name for name in camera}
    spellings = map(heading_key, (key, *_SPELLINGS.get(key, ())))
    return next(((camera[names[s]], names[s]) for s in spellings if s in names), (None, key))


def _whole(value: Any, key: str) -> int:
    if not (count := number(value, key)).is_integer() or not 0 <= count < 2**32:
        raise InputError(f"{key} is {count:g}. Write a whole number of pixels.")
    return int(count)


def _numbers(camera: dict[str, Any], key: str) -> list[float]:
    entry, key = _entry(camera, key)
    data = entry.get("data") if isinstance(entry, dict) else entry
    if not isinstance(data, list):
        raise InputError(f"{key} has no list of numbers. Give a whole calibration.")
    rows = [row if isinstance(row, list) else [row] for row in data]
    return [number(value, key) for row in rows for value in row]
