"""Starts a cell's processes, and sees to it that none outlives the command."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from twinloop_io.process import die_with_parent
from twinloop_runtime.table import NodeSpec
from twinloop_types.errors import CellError, InputError

_EXIT_S = 5.0
_HEAD_START_S = {"qualification": 0.3, "perception": 0.0}
"""The arm's stop must not wait for these two to exit."""


class StopFlag:
    """A signal handler that sets a threading.Event deadlocks if it interrupts that Event."""

    def __init__(self) -> None:
        self._set = False

    def set(self, *_: object) -> None:
        self._set = True

    def is_set(self) -> bool:
        return self._set

    def wait(self, timeout_s: float) -> bool:
        if not self._set:
            time.sleep(timeout_s)
        return self._set


@contextmanager
def stop_requests() -> Iterator[StopFlag]:
    """Turns SIGINT, SIGTERM and SIGHUP into a flag, so that no clean-up is cut short."""
    stop, numbers = StopFlag(), [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():  # No signal comes here.
        numbers.clear()
    before = [signal.signal(number, stop.set) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


class CellProcesses:
    def __init__(
        self, nodes: Sequence[NodeSpec], namespace: str = "/", log_level: str = "info"
    ) -> None:
        self._nodes, self._namespace, self._log_level = nodes, namespace, log_level
        self.children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            for node in self._nodes:
                self.children[node.role] = self._start(node)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """From the top down, so that the twin can still send its hold and the plant take it."""
        for role, child in reversed(self.children.items()):
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_HEAD_START_S.get(role, _EXIT_S))
        deadline_s = time.monotonic() + _EXIT_S
        for child in self.children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(deadline_s - time.monotonic(), 0.0))
            child.kill()
            child.wait()

    def check(self) -> None:
        """Raise if a node has ended. It will have printed why."""
        for role, child in self.children.items():
            if child.poll() == 2:
                raise InputError(f"The {role} refused to run; its reason is above.")
            if child.returncode is not None:
                raise CellError(f"The {role} ended with status {child.returncode}.")

    def _start(self, node: NodeSpec) -> subprocess.Popen[bytes]:
        # -P keeps the working folder off the path, where it could shadow a package.
        command = [sys.executable, "-P", "-m", "twinloop_runtime.ros.node_main", node.role]
        command += ["--ros-args", "--disable-external-lib-logs", "--log-level", self._log_level]
        command += ["-r", f"__ns:={self._namespace}"]
        for name, value in node.parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop them in order.
            preexec_fn=die_with_parent,  # noqa: PLW1509
        )
