"""Workers on a Ray cluster that is already up.

Ray's driver runs in a child, the relay. In this process it would take over the signals, block past
any deadline, and exit without a word when the cluster's head is lost.
"""

import re
import time
from contextlib import suppress
from importlib import metadata
from typing import Any

from twinloop_types.errors import CellError, InputError
from twinloop_workers.children import Child
from twinloop_workers.jobs import Lost
from twinloop_workers.relay import relay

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


class Cluster:
    def __init__(self, address: str) -> None:
        """Returns once it has a worker, and every node that has one runs the same software."""
        # Ray's other forms are refused: `local` starts a cluster, and `auto` may.
        form = re.fullmatch(r"([\w.-]{1,253}|\[[\da-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
        if not form or not 0 < int(form[2]) < 2**16:
            raise InputError(f"--ray is {address!r:.80}. Give the cluster's head as HOST:PORT.")
        _check_ray()
        self._address, self._cpus = address, 0
        self._relay = Child(relay, form[1], int(form[2]))
        try:
            self._connect()
        except BaseException:
            self._relay.end()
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

    def close(self) -> None:
        self._relay.end(_GRACE_S)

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
            self._relay.pipe.send(message)

    def _receive(self, timeout_s: float) -> Any:
        try:
            if timeout_s < 0 or not self._relay.pipe.poll(timeout_s):
                return None
            message = self._relay.pipe.recv()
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
