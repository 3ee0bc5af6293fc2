"""The profile's JSON Schema, for completion and checking in editors."""

import ast
import copy
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

from hardware_profiles.documents import Section
from hardware_profiles.loading import SHIPPED_PROFILES
from hardware_profiles.schema import Profile

SCHEMA_FILE = SHIPPED_PROFILES / "profile.schema.json"
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


class _Described(GenerateJsonSchema):
    """Describes each key by its docstring. `use_attribute_docstrings` would slow every start."""

    def model_schema(self, schema: ModelSchema) -> dict[str, Any]:
        described, section = super().model_schema(schema), schema["cls"]
        for base in reversed(section.__mro__[: section.__mro__.index(Section)]):
            for name, text in _docstrings(base).items():
                if field := section.model_fields.get(name):
                    described["properties"][field.alias or name]["description"] = text
        return described


def _docstrings(section: type) -> dict[str, str]:
    found = {}
    for pair in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(section)).body[0])):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found


def profile_schema() -> dict[str, Any]:
    generated = Profile.model_json_schema(schema_generator=_Described)
    whole = json.loads(json.dumps(generated), object_hook=_standard)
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
