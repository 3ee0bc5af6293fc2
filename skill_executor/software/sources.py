"""Finds files and libraries without importing them."""

import hashlib
import os
import re
import site
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from skill_executor.software.reading import short_digest

_SETTLED_S = 2.0
_MOST_BYTES = 1 << 20
_NEVER_READ = (".pyc", ".pyi", ".md", ".rst", ".html", ".log", ".orig", ".rej", ".bak", "~")


def files_of(place: Path) -> dict[str, bytes]:
    """Of a package's folder or a lone module, by their paths from the folder that holds it."""
    found = {}
    for name, path in _walk(place.name, str(place)):
        with suppress(OSError):  # What cannot be read cannot act.
            stat = os.stat(path)
            edition = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
            # A file's clock is coarse, so one that is fresh could change again unnoticed.
            settled = abs(time.time() - stat.st_ctime) > _SETTLED_S
            found[name] = _remembered(path, edition) if settled else _content(path)
    return found


def _content(path: str) -> bytes:
    """A large file, such as a network's weights, is stood in for by its hash."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _MOST_BYTES:
            return repr(hashlib.file_digest(file, "sha256").hexdigest()).encode()
        return file.read()


@cache
def _remembered(path: str, edition: object) -> bytes:
    return _content(path)


def _walk(name: str, path: str) -> Iterator[tuple[str, str]]:
    """It follows links, which is what `colcon build --symlink-install` makes."""
    if os.path.isfile(path):
        yield name, path
    elif os.path.isdir(path) and os.access(path, os.R_OK):
        for child in os.listdir(path):
            if not (child.startswith((".", "#", "__pycache__")) or child.endswith(_NEVER_READ)):
                yield from _walk(f"{name}/{child}", f"{path}/{child}")


def places_of(top: str) -> list[Path]:
    """Of a top-level module, unless it is missing or in the standard library."""
    if top in sys.stdlib_module_names:
        return []
    try:
        spec = find_spec(top)
    except ValueError:  # It was made in memory.
        return []
    if spec and spec.submodule_search_locations:
        return [*map(Path, spec.submodule_search_locations)]
    return [Path(spec.origin)] if spec and spec.origin else []


def version_of(top: str) -> str | None:
    """Of the library that is imported by this name, if there is one."""
    if not (places := places_of(top)):
        return None
    if distribution := _distribution(top):
        # `.version` parses the whole description, and this is asked before every goal.
        stated = re.search(r"^Version: (\S+)", distribution.read_text("METADATA") or "", re.M)
        return stated[1] if stated else distribution.version
    main = places[0] / "__init__.py" if places[0].is_dir() else places[0]
    return "unversioned " + short_digest(b"".join(files_of(main).values()))


def is_library(top: str, user: str) -> bool:
    """Released apart from its `user`, and installed from an index or by the system.

    Then other code would have another version.
    """
    shared = {*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib")}
    folders = [str(place.parent) for place in places_of(top)]
    if not any(each in shared or each.startswith("/opt/ros/") for each in folders):
        return False
    distribution, own = _distribution(top), _distribution(user)
    if distribution is None or (own and own.name == distribution.name):
        return False
    return distribution.read_text("direct_url.json") is None


def _distribution(top: str) -> metadata.Distribution | None:
    named = next(iter(metadata.distributions(name=top)), None)
    others = () if named else _providers().get(top, ())
    return named or next((each for n in others for each in metadata.distributions(name=n)), None)


@cache
def _providers() -> dict[str, list[str]]:
    return {top: sorted(names) for top, names in metadata.packages_distributions().items()}
