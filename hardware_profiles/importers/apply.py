"""Lays what a configuration file holds over a profile. One file may hold several kinds."""

from pathlib import Path
from typing import Any

from hardware_profiles.documents import Location, validated
from hardware_profiles.importers.camera import import_camera
from hardware_profiles.importers.controllers import import_controllers
from hardware_profiles.importers.kinematics import import_kinematics
from hardware_profiles.importers.limits import import_limits
from hardware_profiles.importers.planning_scene import import_planning_scene
from hardware_profiles.importers.reading import place_in, read_config
from hardware_profiles.importers.values import Imported, Options, sections
from hardware_profiles.merging import extended, merged
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError
from twinloop_types.text import listed

_SOURCE_KEYS = {
    **dict.fromkeys(("fx_px", "fy_px", "cx_px", "cy_px"), "camera_matrix"),
    "width_px": "image_width",
    "height_px": "image_height",
    "distortion": "distortion_coefficients",
    "distortion_model": "distortion_model",
    "state_rate_hz": "update_rate",
}
"""The key in a configuration file that each of the profile's comes from."""
_USUAL = Options()


def import_file(
    profile: Profile, path: Path, options: Options = _USUAL
) -> tuple[Profile, Imported]:
    config = read_config(path, options.tf_prefix)
    try:
        imported = _everything(config, profile, options)
    except InputError as error:
        key = str(error).split()[0]
        raise InputError(f"{place_in(path, options.tf_prefix, key)}: {error}") from error
    values = extended(profile.model_dump(mode="json"), imported.override)

    def place(location: Location) -> str:
        key = ".".join(_SOURCE_KEYS[part] for part in location if part in _SOURCE_KEYS)
        return f"{place_in(path, options.tf_prefix, key)}: once imported"

    return validated(values, Profile, place), imported


def _everything(config: dict[str, Any], profile: Profile, options: Options) -> Imported:
    importers = (import_camera, import_kinematics, import_controllers, import_limits, _masses)
    if scene := import_planning_scene(config, profile, options):
        return scene
    parts = [part for each in importers if (part := each(config, profile, options))]
    if not parts:
        raise InputError(
            f"not a kind of file that twinloop imports: its keys are {listed(config):.200}. Give a "
            "camera's calibration, joint limits, ROS 2 controllers, a robot's link poses or a "
            "planning scene."
        )
    whole = Imported(", ".join(part.kind for part in parts))
    for part in parts:
        whole.override = merged(whole.override, part.override)
        whole.notes += part.notes
    return whole


def _masses(config: dict[str, Any], _: Profile, __: Options) -> Imported | None:
    own = (each for keys, each in sections(config) if "ros__parameters" not in keys)
    if not any({"inertia_parameters", "mass"} & each.keys() for each in own):
        return None
    note = (
        "Not used, as masses and inertias are in the model. Make it again with `twinloop profile "
        "new`, from the description that reads this file."
    )
    return Imported("physical_parameters", notes=[note])
