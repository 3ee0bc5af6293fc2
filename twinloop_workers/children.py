"""What makes a child process leave Ctrl-C to its parent, and never outlive it."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from pathlib import Path

from loky.backend import resource_tracker as loky_tracker

from twinloop_io.process import die_with_parent, prepare_libraries

ENVIRONMENT = {"PYTHONSAFEPATH": "1"}
"""A file in the working folder could shadow a package."""


@contextmanager
def ctrl_c_blocked() -> Iterator[None]:
    """A child that starts here inherits the mask, so Ctrl-C cannot catch it in its imports."""
    for tracker in (resource_tracker, loky_tracker):  # Starting one clears the mask.
        tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def attach(parent: int, scratch: Path) -> None:
    """A child's first call."""

    def leave(*_: object) -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, leave)
    die_with_parent()
    if os.getppid() != parent:
        leave()
    prepare_libraries()
    os.dup2(2, 1)  # Standard output holds the command's answer, and nothing else.
    tempfile.tempdir = str(scratch)
