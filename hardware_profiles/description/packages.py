"""Finds a ROS package's folder, with no ROS installed."""

import os
from collections.abc import Iterator, Mapping
from glob import escape
from pathlib import Path

from hardware_profiles.model_files import read_xml
from twinloop_types.errors import InputError

_LEVELS_UP = 5


def package_roots(package: str, file: Path, given: Mapping[str, Path]) -> Iterator[Path]:
    """The likeliest first: what the user gave, the file's own package, then as ROS would."""
    if package in given:
        yield given[package].absolute()
        return
    nearby = file.resolve().parents[:_LEVELS_UP]
    yield from (root for root in nearby if _package_name(root) == package)
    for root in _listed("ROS_PACKAGE_PATH"):
        yield from _below(root, package)
    yield from (root / "share" / package for root in _listed("AMENT_PREFIX_PATH"))
    for root in nearby:
        yield from _below(root, package)
        # A checkout's folder is often not named after its package.
        folders = sorted(manifest.parent for manifest in root.glob("*/package.xml"))
        yield from (folder for folder in folders if _package_name(folder) == package)


def unnamed_roots(file: Path) -> list[Path]:
    """For a description that was copied out of its package, with its meshes."""
    return [root for root in file.resolve().parents[:4] if _package_name(root) is None]


def _listed(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _below(root: Path, package: str) -> list[Path]:
    """A source folder may hold a package directly, or inside a repository."""
    if root.name == package:
        return [root]
    return [root / package, *sorted(root.glob(f"*/{escape(package)}"))]


def _package_name(folder: Path) -> str | None:
    try:
        return (read_xml(folder / "package.xml").findtext("name") or "").strip()
    except InputError:
        return None
