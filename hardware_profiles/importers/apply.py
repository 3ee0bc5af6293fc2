"""Recognises a configuration file, and lays its values over a profile."""

from pathlib import Path
from typing import Any

from hardware_profiles.documents import validated
from hardware_profiles.importers.arm import import_kinematics, import_limits
from hardware_profiles.importers.camera import import_camera
from hardware_profiles.importers.controllers import import_controllers, nodes_of
from hardware_profiles.importers.reading import read_config
from hardware_profiles.importers.values import Imported, section
from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError


def import_file(profile: Profile, path: Path, tf_prefix: str = "") -> tuple[Profile, Imported]:
    config = read_config(path, tf_prefix)
    try:
        imported = _recognise(config, profile, tf_prefix)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    values = merged(profile.model_dump(mode="json"), imported.override)
    return validated(values, Profile, lambda _: f"{path}, once imported"), imported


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
