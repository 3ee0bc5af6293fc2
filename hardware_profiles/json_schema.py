"""The profile's JSON Schema, for completion and checking in editors."""

import copy
import json
from typing import Any

from hardware_profiles.loading import SHIPPED_PROFILES
from hardware_profiles.schema import Profile

SCHEMA_FILE = SHIPPED_PROFILES / "profile.schema.json"
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


def profile_schema() -> dict[str, Any]:
    whole = json.loads(json.dumps(Profile.model_json_schema()), object_hook=_standard)
    sections = whole.pop("$defs")
    for kind in sections["Calibrations"]["properties"].values():
        kind["anyOf"].insert(0, {"type": "string"})
    # A file that extends another may leave out or remove any key.
    partial = json.loads(json.dumps(sections | {"Profile": whole}).replace("$defs/", "$defs/Some"))
    for section in partial.values():
        section.pop("required", None)
        for key, value in section["properties"].items():
            if isinstance(entry := value.get("additionalProperties"), dict):
                value["additionalProperties"] = {"anyOf": [entry, {"type": "null"}]}
            section["properties"][key] = {"anyOf": [copy.copy(value), {"type": "null"}]}
    partial["Joint"]["required"] = ["name"]
    partial["Profile"]["properties"]["extends"] = {
        "type": "string",
        "description": "A shipped profile's name, or a path from this file's folder.",
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "twinloop profile",
        "if": {"required": ["extends"]},
        "then": partial.pop("Profile"),
        "else": whole,
        "$defs": sections | {f"Some{name}": section for name, section in partial.items()},
    }


def _standard(node: dict[str, Any]) -> dict[str, Any]:
    """Without the generated titles, and with bounds under JSON Schema's own names."""
    return {_BOUNDS.get(key, key): value for key, value in node.items() if key != "title"}
