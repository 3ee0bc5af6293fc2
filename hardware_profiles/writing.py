"""Writes a profile as YAML."""

import os
from pathlib import Path

import yaml

from hardware_profiles.json_schema import SCHEMA_FILE
from hardware_profiles.loading import SHIPPED_MODELS
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError


def profile_yaml(profile: Profile, folder: Path | None = None) -> str:
    """Valid anywhere; or, given the `folder` that holds its model, wherever that is moved."""
    values = profile.model_dump(mode="json", exclude_none=True)
    if profile.model.parent == SHIPPED_MODELS:
        values["model"] = profile.model.stem
    elif folder and profile.model.is_relative_to(folder.absolute()):
        values["model"] = profile.model.relative_to(folder.absolute()).as_posix()
    body = yaml.safe_dump(values, sort_keys=False, default_flow_style=None, width=100)
    return f"# yaml-language-server: $schema={SCHEMA_FILE.absolute().as_uri()}\n{body}"


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{path}: it exists. Choose another --out, or pass --force.")
