"""A child process on a pipe, which leaves Ctrl-C to its parent and never outlives it."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing import resource_tracker
from typing import Any

from twinloop_io.process import die_with_parent, prepare_libraries
from twinloop_workers.scratch import new_scratch


class Child:
    def __init__(self, serve: Callable[..., None], *arguments: Any) -> None:
        """`serve` is called there, with the pipe's other end and the arguments."""
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._scratch = str(new_scratch())
        self._process = context.Process(
            target=_live, args=(os.getpid(), self._scratch, serve, theirs, *arguments), daemon=True
        )
        # The child inherits the mask, so Ctrl-C cannot catch it in its imports. The tracker goes
        # first, because starting it clears the mask.
        resource_tracker.ensure_running()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._process.start()
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def end(self, grace_s: float = 0.0) -> str:
        """Returns how it ended."""
        self.pipe.close()
        self._process.join(grace_s)
        self._process.kill()
        self._process.join()
        shutil.rmtree(self._scratch, ignore_errors=True)
        status = self._process.exitcode or 0
        how = f"signal {-status}" if status < 0 else f"status {status}"
        return f"process {self._process.pid} ended with {how}"


def _live(parent: int, scratch: str, serve: Callable[..., None], *arguments: Any) -> None:
    def leave(*_: object) -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, leave)
    die_with_parent()
    prepare_libraries()
    os.dup2(2, 1)  # Standard output holds the command's answer, and nothing else.
    tempfile.tempdir = scratch
    try:
        if os.getppid() == parent:
            serve(*arguments)
    except (EOFError, ConnectionError):  # The parent has closed the pipe.
        pass
    except Exception:
        traceback.print_exc()
    finally:
        leave()
