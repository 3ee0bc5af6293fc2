"""What a result depends on besides its job, so that a worker with anything else is refused."""

import hashlib
import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata

from twinloop_io.packages import PACKAGES, ROOT

_LIBRARIES = ("twinloop", "mujoco", "numpy", "scipy", "opencv-python-headless")
_NEVER_IN_JOBS = ("twinloop_cli", "twinloop_console", "twinloop_runtime")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "machine": platform.machine()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@cache
def software() -> dict[str, str]:
    """With a hash of the source, since two checkouts may differ and have one version."""
    digest = hashlib.sha256()
    for package in sorted({*PACKAGES} - {*_NEVER_IN_JOBS}):
        for path in sorted((ROOT / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return versions() | {"twinloop source": digest.hexdigest()[:12]}


def departures(wanted: Mapping[str, str]) -> list[str]:
    """How this process differs."""
    found = software()
    return [
        f"{name} {found.get(name, 'missing')} instead of {version}"
        for name, version in wanted.items()
        if found.get(name) != version
    ]
