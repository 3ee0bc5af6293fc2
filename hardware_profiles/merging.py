"""Lays a profile over the one that it extends, and traces a merged value back to its file."""

from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import Location, Source
from twinloop_types.errors import InputError

_JOINTS = ("arm", "joints")


def extended(base: dict[Any, Any], override: dict[Any, Any]) -> dict[Any, Any]:
    """An inherited QoS follows its topic when that is renamed, and goes when that goes."""
    if isinstance(base.get("qos"), dict):
        before, after = _topics(base), _topics(merged(base, override))
        inherited = _relative(base["qos"])
        kept = {
            after[key]: inherited[old]
            for key, old in before.items()
            if old in inherited and key in after
        }
        unused = {topic: qos for topic, qos in inherited.items() if topic not in before.values()}
        base = base | {"qos": kept | unused}
    if isinstance(override.get("qos"), dict):
        override = override | {"qos": _relative(override["qos"])}
    return merged(base, override)


def _topics(content: dict[Any, Any]) -> dict[tuple[Any, Any], str]:
    cameras = content.get("cameras")
    named = cameras.items() if isinstance(cameras, dict) else ()
    return {
        (part, key): value.lstrip("/")
        for part, section in (*content.items(), *((f"cameras.{k}", v) for k, v in named))
        if isinstance(section, dict)
        for key, value in section.items()
        if str(key).endswith("topic") and isinstance(value, str)
    }


def _relative(qos: dict[Any, Any]) -> dict[str, Any]:
    return {str(topic).lstrip("/"): value for topic, value in qos.items()}


def merged(base: Any, override: Any, location: Location = ()) -> Any:
    if len(location) == 2 and location[0] == "calibration":
        return override  # Two fits do not mix.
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
