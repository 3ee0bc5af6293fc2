"""Recognises a configuration file, and lays its values over a profile."""

from pathlib import Path
from typing import Any

from hardware_profiles.documents import Location, validated
from hardware_profiles.importers.arm import LIMITS, import_kinematics, import_limits
from hardware_profiles.importers.camera import import_camera
from hardware_profiles.importers.controllers import import_controllers, nodes_of
from hardware_profiles.importers.reading import place_in, read_config
from hardware_profiles.importers.values import Imported, section
from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError

_SOURCE_KEYS = {
    **{key: f"max_{kind}" for kind, key in LIMITS.items()},
    **dict.fromkeys(("fx_px", "fy_px", "cx_px", "cy_px"), "camera_matrix"),
    "range_rad": "min_position",
    "width_px": "image_width",
    "height_px": "image_height",
    "distortion": "distortion_coefficients",
    "distortion_model": "distortion_model",
    "state_rate_hz": "update_rate",
}
"""The key in a configuration file that each of the profile's comes from."""


def import_file(profile: Profile, path: Path, tf_prefix: str = "") -> tuple[Profile, Imported]:
    config = read_config(path, tf_prefix)
    try:
        imported = _recognise(config, profile, tf_prefix)
    except InputError as error:
        key = str(error).split()[0]
        raise InputError(f"{place_in(path, tf_prefix, key)}: {error}") from error
    values = merged(profile.model_dump(mode="json"), imported.override)

    def place(location: Location) -> str:
        parts = [_SOURCE_KEYS[part] for part in location if part in _SOURCE_KEYS]
        if location[:2] == ("arm", "joints") and location[2:]:
            name = profile.arm.names[location[2]]
            parts.insert(0, name if name in str(config) else name.removeprefix(tf_prefix))
        return f"{place_in(path, tf_prefix, '.'.join(parts))}: once imported"

    return validated(values, Profile, place), imported


def _recognise(config: dict[str, Any], profile: Profile, tf_prefix: str) -> Imported:
    nodes = nodes_of(config)
    if "camera_matrix" in config:
        return import_camera(config, profile)
    if "kinematics" in config:
        return import_kinematics(section(config["kinematics"], "kinematics"), profile)
    if "inertia_parameters" in config:
        return Imported("physical_parameters", notes=["Masses belong in the model."])
    if "controller_manager" not in nodes:
        for holder in (config, *nodes.values()):
            if "joint_limits" in holder:
                limits = section(holder["joint_limits"], "joint_limits")
                return import_limits(limits, profile, tf_prefix)
    if nodes:
        return import_controllers(nodes, profile)
    raise InputError(
        "not a kind of file that twinloop imports. "
        "Give camera_info, joint limits, controllers or UR kinematics."
    )
