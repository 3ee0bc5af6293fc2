"""One process runs a campaign at a time. The kernel frees the lock however that one ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qualification.ledger.chain import Ledger
from twinloop_io.files import writable_folder
from twinloop_types.errors import InputError

_PATIENCE_S = 1.0
"""Whoever only asks whether it is running holds the lock for an instant."""


@contextmanager
def locked(ledger: Ledger, name: str) -> Iterator[None]:
    path, deadline_s = _path(ledger, name), time.monotonic() + _PATIENCE_S
    writable_folder(path.parent)
    try:
        file = path.open("a")
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}). Check its owner.") from error
    with file:
        while not _takes(file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline_s:
                raise InputError(f"{name} is running in another process. Let it end, or stop it.")
            time.sleep(0.02)
        yield


def is_running(ledger: Ledger, name: str) -> bool:
    try:
        with _path(ledger, name).open() as file:
            return not _takes(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _takes(handle: int, kind: int) -> bool:
    try:
        fcntl.flock(handle, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _path(ledger: Ledger, name: str) -> Path:
    return ledger.folder / "locks" / name
