"""Starts a cell's processes, and sees to it that none outlives the command."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from twinloop_cli.table import NodeSpec
from twinloop_types.errors import CellError, InputError
from twinloop_types.process import die_with_parent

_EXIT_S = 5.0


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turns SIGINT, SIGTERM and SIGHUP into a flag, so that no clean-up is cut short."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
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
        for child in reversed(self.children.values()):
            child.terminate()
            try:
                child.wait(_EXIT_S)
            except subprocess.TimeoutExpired:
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
        command = [sys.executable, "-P", "-m", "twinloop_cli.ros.node_main", node.role]
        command += ["--ros-args", "--disable-external-lib-logs", "--log-level", self._log_level]
        command += ["-r", f"__ns:={self._namespace}"]
        for name, value in node.parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        return subprocess.Popen(
            command,
            env={**os.environ, **node.environment},
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop them in order.
            preexec_fn=die_with_parent,  # noqa: PLW1509
        )
