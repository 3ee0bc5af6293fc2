"""Workers on a Ray cluster that is already up.

Ray's driver runs in a child, the relay. In this process it would take over the signals, block past
any deadline, and exit without a word when the cluster's head is lost.
"""

import os
import re
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from loky.backend.process import LokyProcess

from twinloop_types.errors import CellError, InputError
from twinloop_workers.children import ENVIRONMENT, attach, ctrl_c_blocked
from twinloop_workers.jobs import Lost
from twinloop_workers.relay import relay
from twinloop_workers.scratch import new_scratch

CONNECT_S = 60.0
PATIENCE_S = 60.0
"""For a cluster that has no worker left, or does not answer."""
_GRACE_S = 2.0
_LEAST_RAY = (2, 61)
"""Before this, a cluster by default runs code for whoever reaches it, without a token."""


def _check_ray() -> None:
    remedy = "Run `make setup`, or install twinloop with its `cluster` extra."
    try:
        version = metadata.version("ray")
    except metadata.PackageNotFoundError as error:
        raise InputError(f"--ray needs ray. {remedy}") from error
    if tuple(map(int, version.split(".")[:2])) < _LEAST_RAY:
        raise InputError(
            f"--ray: Ray {version} does not ask for a token by default, so anyone who can reach "
            f"its cluster can run code on it. {remedy}"
        )


def _attached(parent: int, scratch: Path, serve: Callable[..., None], *arguments: Any) -> None:
    attach(parent, scratch)
    with suppress(EOFError, ConnectionError):  # The parent has closed the pipe.
        serve(*arguments)
    signal.raise_signal(signal.SIGTERM)  # Ray's own exit can block.


class Cluster:
    def __init__(self, address: str) -> None:
        """Returns once it has a worker, and every node that has one runs the same software."""
        # Ray's other forms are refused: `local` starts a cluster, and `auto` may.
        form = re.fullmatch(r"([\w.-]{1,253}|\[[\da-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
        if not form or not 0 < int(form[2]) < 2**16:
            raise InputError(f"--ray is {address!r:.80}. Give the cluster's head as HOST:PORT.")
        _check_ray()
        self._address, self._cpus = address, 0
        self._scratch, (self._pipe, theirs) = new_scratch(), Pipe()
        arguments = os.getpid(), self._scratch, relay, theirs, form[1], int(form[2])
        self._relay = LokyProcess(target=_attached, args=arguments, daemon=True, env=ENVIRONMENT)
        with theirs, ctrl_c_blocked():
            self._relay.start()
        try:
            self._connect()
        except BaseException:
            self.close(grace_s=0.0)
            raise
        self._heard_s = self._staffed_s = time.monotonic()

    @property
    def size(self) -> int:
        return max(self._cpus, 1)

    def start(self, number: int, work: bytes, job: bytes) -> None:
        self._send("start", number, work, job)

    def ended(self, timeout_s: float) -> list[tuple[int, bytes | Lost]]:
        found = []
        while message := self._receive(timeout_s):
            timeout_s, self._heard_s = 0.0, time.monotonic()
            if message[0] == "ended":
                found.append(message[1:])
            if self._cpus:
                self._staffed_s = self._heard_s
        for since_s, what in ((self._heard_s, "an answer"), (self._staffed_s, "a worker")):
            if not found and time.monotonic() - since_s > PATIENCE_S:
                raise CellError(
                    f"Waited {PATIENCE_S:g} s for {what} from the Ray cluster at {self._address}. "
                    "Check it with `ray status`, and start its nodes again."
                )
        return found

    def cancel(self, number: int) -> None:
        self._send("cancel", number)

    def close(self, grace_s: float = _GRACE_S) -> None:
        self._pipe.close()
        self._relay.join(grace_s)
        if self._relay.is_alive():
            os.kill(self._relay.pid, signal.SIGKILL)
        self._relay.join()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _connect(self) -> None:
        deadline_s, joined = time.monotonic() + CONNECT_S, False
        while not self._cpus:
            if not (message := self._receive(deadline_s - time.monotonic())):
                cause = (
                    f"a worker of the Ray cluster at {self._address}. Start a node that has CPUs"
                    if joined
                    else f"a Ray cluster at {self._address}. Check the address, and that this "
                    "machine has joined it with `ray start`"
                )
                raise InputError(f"Waited {CONNECT_S:g} s for {cause}.")
            joined |= message[0] == "joined"

    def _send(self, *message: object) -> None:
        with suppress(OSError):  # `ended` will find it gone.
            self._pipe.send(message)

    def _receive(self, timeout_s: float) -> Any:
        try:
            if timeout_s < 0 or not self._pipe.poll(timeout_s):
                return None
            message = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise CellError(
                f"The connection to the Ray cluster at {self._address} is lost. "
                "Check it with `ray status`."
            ) from error
        if message[0] == "refused":
            raise InputError(message[1])
        if message[0] == "cpus":
            self._cpus = message[1]
        return message
