"""Workers on this machine. Each has its own pipe, so the loss of one costs only its own job."""

from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from twinloop_workers.children import Child
from twinloop_workers.jobs import Lost, perform


@dataclass
class _Busy:
    child: Child
    unsent: tuple[bytes, bytes] | None
    """Kept until a new child listens, since a large job would block until then."""


class Processes:
    def __init__(self, size: int) -> None:
        self.size = size
        self._idle: list[Child] = []
        self._busy: dict[int, _Busy] = {}

    def start(self, number: int, work: bytes, job: bytes) -> None:
        while self._idle and self._idle[-1].pipe.poll():  # An idle child has nothing to say.
            self._idle.pop().end()
        if self._idle:
            self._busy[number] = busy = _Busy(self._idle.pop(), None)
            with suppress(OSError):  # `ended` will find it gone.
                busy.child.pipe.send((work, job))
        else:
            self._busy[number] = _Busy(Child(_serve), (work, job))

    def ended(self, timeout_s: float) -> list[tuple[int, bytes | Lost]]:
        ready = wait([busy.child.pipe for busy in self._busy.values()], timeout_s)
        found: list[tuple[int, bytes | Lost]] = []
        for number, busy in [each for each in self._busy.items() if each[1].child.pipe in ready]:
            try:
                message = busy.child.pipe.recv_bytes()
                if busy.unsent:
                    busy.child.pipe.send(busy.unsent)
                    busy.unsent = None
                    continue
            except (EOFError, OSError):
                found.append((number, Lost(busy.child.end(grace_s=1.0))))
            else:
                found.append((number, message))
                self._idle.append(busy.child)
            del self._busy[number]
        return found

    def cancel(self, number: int) -> None:
        if busy := self._busy.pop(number, None):
            busy.child.end()

    def close(self) -> None:
        for number in [*self._busy]:
            self.cancel(number)
        while self._idle:
            self._idle.pop().end()


def _serve(pipe: Connection) -> None:
    pipe.send_bytes(b"ready")
    while True:
        pipe.send_bytes(perform(*pipe.recv()))
