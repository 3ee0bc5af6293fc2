"""A camera_info file, into `camera.calibration`."""

from typing import Any

from hardware_profiles.importers.values import Imported, number
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError

_OFF_CENTRE_SHARE = 0.1


def import_camera(config: dict[str, Any], profile: Profile) -> Imported:
    matrix = _numbers(config, "camera_matrix")
    if len(matrix) != 9:
        raise InputError(f"camera_matrix has {len(matrix)} numbers. Give all 9, row by row.")
    width_px, height_px = (number(config.get(key), key) for key in ("image_width", "image_height"))
    calibration = {
        "width_px": width_px,
        "height_px": height_px,
        "fx_px": matrix[0],
        "fy_px": matrix[4],
        "cx_px": matrix[2],
        "cy_px": matrix[5],
        "distortion_model": config.get("distortion_model", "plumb_bob"),
        "distortion": _numbers(config, "distortion_coefficients"),
    }
    if profile.maybe_camera is None:
        return Imported("camera_info", notes=["The profile has no `camera`. Add one first."])
    result = Imported("camera_info", {"camera": {"calibration": calibration}})
    axes = ((matrix[2], width_px), (matrix[5], height_px))
    if any(abs(centre - size / 2) > _OFF_CENTRE_SHARE * size for centre, size in axes):
        result.notes.append(
            "The principal point is far off centre. Was it calibrated at this size?"
        )
    return result


def _numbers(config: dict[str, Any], key: str) -> list[float]:
    entry = config.get(key)
    data = entry.get("data") if isinstance(entry, dict) else entry
    if not isinstance(data, list):
        raise InputError(f"{key} has no `data` list. Give a whole camera_info file.")
    return [number(value, f"{key}.data") for value in data]
