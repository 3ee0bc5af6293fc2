"""How much memory is free, and how much more has been taken since: on the host or on a GPU."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

_GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By controller, for versions 2 and 1: the limit, the use, and the cache that would be given up."""


class Meter(Protocol):
    free_bytes: int
    """When the meter was made."""

    def peak_bytes(self) -> int:
        """The most that was taken since then. Ask while what is measured is still alive."""


def start_meter(device: str) -> Meter:
    gc.collect()
    return HostMeter() if device == "cpu" else DeviceMeter(device)


class HostMeter:
    def __init__(self) -> None:
        with suppress(AttributeError):  # Or glibc's freed pages would be used again unseen.
            ctypes.CDLL(None).malloc_trim(0)
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
        self._start, self.free_bytes = _table(Path("/proc/self/status")), free_host_bytes()

    def peak_bytes(self) -> int:
        now = _table(Path("/proc/self/status"))
        is_new_peak = now.get("VmHWM", 0) > self._start.get("VmHWM", 0)
        return now["VmHWM" if is_new_peak else "VmRSS"] - self._start["VmRSS"]


class DeviceMeter:
    """A graph keeps its scratch memory between launches, so what is taken now is the peak."""

    def __init__(self, device: str) -> None:
        import warp as wp

        self._device = wp.get_device(device)
        wp.synchronize_device(self._device)
        self.free_bytes: int = self._device.free_memory

    def peak_bytes(self) -> int:
        return self.free_bytes - self._device.free_memory


def free_host_bytes(root: Path = Path("/")) -> int:
    """The machine's, or less if a container's limit leaves less."""
    return max(min([_table(root / "proc/meminfo")["MemAvailable"], *_left_in_groups(root)]), 0)


def _left_in_groups(root: Path) -> Iterator[int]:
    """In this process's control group and each above it. A container's own is its top."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        limit, used, cache = _GROUP_FILES[controller]
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controller / each
            with suppress(OSError, ValueError):  # No such group here, or "max".
                left = int((folder / limit).read_text()) - int((folder / used).read_text())
                with suppress(OSError):
                    left += _table(folder / "memory.stat").get(cache, 0)
                yield left


def _table(path: Path) -> dict[str, int]:
    """The kernel's lines of a name and a size, in bytes."""
    rows = (line.split() for line in path.read_text().splitlines())
    return {
        row[0].rstrip(":"): int(row[1]) * (1024 if row[-1] == "kB" else 1)
        for row in rows
        if len(row) > 1 and row[1].isdecimal()
    }
