"""Writes a calibrated camera pose into a profile, keeping all else that the user wrote."""

import os
from pathlib import Path

import yaml

from hardware_profiles.documents import read_source, read_text
from hardware_profiles.loading import lineage_of, load_profile, shipped_profiles
from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile
from hardware_profiles.schema.values import Placement
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose


def with_camera_pose(profile: str, out: Path, cell_from_camera: Pose) -> bytes:
    """What to write to `out`: a file that extends `profile`, or that very file with new numbers."""
    values, lineage = (
        Placement.values_of(cell_from_camera),
        [each.path for each in lineage_of(profile)],
    )
    if out.exists() and any(out.samefile(path) for path in shipped_profiles().values()):
        raise InputError(f"{out}: it is a shipped profile. Choose another --out.")
    if out.exists() and out.samefile(lineage[0]):
        return _edited(out, values).encode()
    if out.exists() and any(out.samefile(path) for path in lineage):
        raise InputError(
            f"{out}: {profile} extends it. Give it as --profile too, or choose another --out."
        )
    parent = profile
    if profile not in shipped_profiles():
        parent = os.path.join(
            os.curdir, os.path.relpath(lineage[0].resolve(), out.parent.resolve())
        )
    content = {
        "format": Profile.NEWEST_FORMAT,
        "extends": parent,
        "name": load_profile(profile).name,
        "camera": {"optical_pose": values},
    }
    body = yaml.safe_dump(content, sort_keys=False, default_flow_style=None)
    return f"# The camera's pose is from `twinloop calibrate hand-eye`.\n{body}".encode()


def _edited(path: Path, values: dict[str, list[float]]) -> str:
    source, text = read_source(path), read_text(path)
    nodes = {key: _find(source.root, "camera", "optical_pose", key) for key in values}
    spans = [
        (node.start_mark.index, node.end_mark.index, key)
        for key, node in nodes.items()
        if isinstance(node, yaml.SequenceNode) and node.flow_style
    ]
    for start, end, key in sorted(spans, reverse=True):
        numbers = ", ".join(f"{value:.6f}" for value in values[key])
        text = f"{text[:start]}[{numbers}]{text[end:]}"
    try:
        only_that = yaml.safe_load(text) == merged(
            source.content, {"camera": {"optical_pose": values}}
        )
    except yaml.YAMLError:
        only_that = False
    if len(spans) < len(values) or not only_that:
        raise InputError(
            f"{source.place(('camera', 'optical_pose'))}: to change in place, camera.optical_pose "
            "needs its own `position_m: [x, y, z]` and `rpy_rad: [r, p, y]`. Add them, or choose "
            "another --out."
        )
    return text


def _find(node: yaml.Node | None, *keys: str) -> yaml.Node | None:
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        node = next((value for name, value in pairs if name.value == key), None)
    return node
