"""Writes a camera's calibration into a profile, keeping all else that the user wrote."""

import math
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import read_source, read_text
from hardware_profiles.loading import lineage_of, load_profile, shipped_profiles
from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError


def check_destination(profile: str, out: Path) -> bool:
    """Whether `out` is the profile's own file. Raises InputError if it must not be written."""
    own, *parents = (out.exists() and out.samefile(each.path) for each in lineage_of(profile))
    if out.exists() and any(out.samefile(path) for path in shipped_profiles().values()):
        raise InputError(f"{out}: it is a shipped profile. Choose another --out.")
    if any(parents):
        raise InputError(
            f"{out}: {profile} extends it. Give it as --profile too, or choose another --out."
        )
    return own


def with_changes(profile: str, out: Path, changes: dict[str, Any]) -> bytes:
    """What to write to `out`: a file that extends `profile`, or that very file with new values."""
    if check_destination(profile, out):
        return _edited(out, changes).encode()
    parent = profile
    if profile not in shipped_profiles():
        path = lineage_of(profile)[0].path.resolve()
        parent = os.path.join(os.curdir, os.path.relpath(path, out.parent.resolve()))
    head = {"format": Profile.NEWEST_FORMAT, "extends": parent, "name": load_profile(profile).name}
    return f"# From `twinloop calibrate hand-eye`.\n{_block(head | changes)}".encode()


def _edited(path: Path, changes: dict[str, Any]) -> str:
    source, text = read_source(path), read_text(path).removesuffix("\n") + "\n"
    assert isinstance(source.root, yaml.MappingNode)
    edits = sorted(_edits(text, source.root, changes), key=lambda edit: edit[0])
    for start, end, new in reversed(edits):
        text = f"{text[:start]}{new}{text[end:]}"
    try:
        only_that = _set(yaml.safe_load(text)) == _set(merged(source.content, changes))
    except yaml.YAMLError:
        only_that = False
    if not only_that:
        raise InputError(
            f"{path}: its camera cannot be changed in place, as another key shares its values "
            "through an anchor. Write them out, or choose another --out."
        )
    return text


def _edits(
    text: str, node: yaml.MappingNode, changes: dict[str, Any]
) -> Iterator[tuple[int, int, str]]:
    """Each is where in the text, and what to put there."""
    present = {key.value: (key, value) for key, value in node.value}
    for name in changes.keys() & present.keys():
        (key, old), new = present[name], changes[name]
        if isinstance(new, dict) and isinstance(old, yaml.MappingNode) and old.value:
            yield from _edits(text, old, new)
        else:
            start = key.end_mark.index if _is_block(old) else old.start_mark.index
            yield start, _end(old), f"{': ' * _is_block(old)}{_flow(new)}"
    if added := {name: new for name, new in changes.items() if name not in present}:
        first = node.value[0][0].start_mark
        if node.flow_style:
            yield first.index, first.index, f"{_flow(added)[1:-1]}, "
        else:
            end = text.index("\n", _end(node)) + 1
            yield end, end, textwrap.indent(_block(added), " " * first.column)


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _end(node: yaml.Node) -> int:
    """A block's own end lies after the comments that follow it."""
    if not _is_block(node):
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _block(values: dict[str, Any]) -> str:
    """With each list on one line."""
    lines = (
        f"{key}:\n{textwrap.indent(_block(value), '  ')}"
        if isinstance(value, dict)
        else f"{key}: {_flow(value)}\n"
        for key, value in ((_flow(key), value) for key, value in values.items())
    )
    return "".join(lines)


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=math.inf)[1:-2]


def _set(content: Any) -> Any:
    """Without the keys that are null."""
    if not isinstance(content, dict):
        return content
    return {key: _set(value) for key, value in content.items() if value is not None}
