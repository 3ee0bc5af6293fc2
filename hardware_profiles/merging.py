"""Lays a profile over the one that it extends, and traces a merged value back to its file."""

from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import Location, Source
from twinloop_types.errors import InputError

_JOINTS = ("arm", "joints")


def merged(base: Any, override: Any, location: Location = ()) -> Any:
    if isinstance(override, dict):
        result = dict(base) if isinstance(base, dict) else {}
        for key, value in override.items():
            if value is None and key in result:
                del result[key]
            else:
                result[key] = merged(result.get(key), value, (*location, key))
        return result
    if location == _JOINTS and isinstance(base, list) and isinstance(override, list):
        joints, unmatched = list(base), [_name(joint) for joint in base]
        for joint in override:
            if _name(joint) is not None and _name(joint) in unmatched:
                index = unmatched.index(_name(joint))
                # A name given twice is appended, so that validation refuses it.
                joints[index], unmatched[index] = merged(joints[index], joint), None
            else:
                joints.append(joint)
        return joints
    return override


def refuse_blanks(path: Path, node: yaml.Node) -> None:
    """YAML reads a forgotten value as null, which would silently drop an inherited limit."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            refuse_blanks(path, item)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if value.tag.endswith(":null") and not value.value:
                raise InputError(
                    f"{path}:{key.start_mark.line + 1}: {key.value} has no value. "
                    "Give one, or write null to remove it."
                )
            refuse_blanks(path, value)


def place_of(sources: list[Source], content: dict[Any, Any], location: Location) -> str:
    """The file and line that hold most of `location`. `sources` starts with the last override."""
    found = [(_follow(source.content, content, location), source) for source in sources]
    own_location, source = max(found, key=lambda pair: len(pair[0]))
    return source.place(own_location)


def _follow(own: Any, whole: Any, location: Location) -> Location:
    """As much of `location` as one file has, with that file's own joint indices."""
    followed: Location = ()
    for part in location:
        try:
            whole, key = whole[part], part
            if followed == _JOINTS:
                key = [_name(joint) for joint in own].index(_name(whole))
            own = own[key]
        except (LookupError, TypeError, ValueError):
            break
        followed = (*followed, key)
    return followed


def _name(joint: Any) -> Any:
    return joint.get("name") if isinstance(joint, dict) else None
