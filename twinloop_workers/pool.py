"""Where jobs run. Their results never depend on it."""

import itertools
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import cloudpickle

from twinloop_types.errors import CellError
from twinloop_workers.cluster import Cluster
from twinloop_workers.jobs import Lost, Workers, result_of
from twinloop_workers.processes import Processes

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_TRIES = 4
_HELD_A_WORKER = 8
"""Results wait in memory behind a slow job, so only this many jobs are taken ahead."""
_LOOK_S = 0.1


def _never() -> bool:
    return False


class InProcess:
    size = 1
    """How many jobs can run at once. A cluster's may change."""

    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        stopping: Callable[[], bool] = _never,
    ) -> Generator[Result, None, None]:
        """In order, and so is a job's error. `work` must be a pure function of its job.

        A job is taken from `jobs` just before it starts, and only while a result is awaited.
        Closing the generator cancels those under way. `stopping` raises KeyboardInterrupt.
        """
        for job in jobs:
            if stopping():
                raise KeyboardInterrupt
            yield work(job)


IN_PROCESS = InProcess()


@dataclass
class _Ticket:
    number: int
    work: bytes
    job: bytes
    tries: int = 1
    outcome: bytes | Lost | None = None


class Dispatcher:
    """Keeps workers busy, and gives a lost worker's job to another. For one thread."""

    def __init__(self, workers: Workers) -> None:
        self._workers, self._numbers = workers, itertools.count()
        self._running: dict[int, _Ticket] = {}

    @property
    def size(self) -> int:
        return self._workers.size

    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        stopping: Callable[[], bool] = _never,
    ) -> Generator[Result, None, None]:
        packed, waiting, more = cloudpickle.dumps(work), map(cloudpickle.dumps, jobs), True
        taken: deque[_Ticket] = deque()
        try:
            while more or taken:
                if stopping():
                    raise KeyboardInterrupt
                if self._running:
                    self._collect(0.0)
                while more and self._has_room(len(taken)):
                    if (job := next(waiting, None)) is None:
                        more = False
                    else:
                        taken.append(self._start(packed, job))
                if taken and taken[0].outcome:
                    yield result_of(_arrived(taken.popleft()))
                elif more or taken:
                    self._collect(_LOOK_S)
        finally:
            for ticket in taken:
                if self._running.pop(ticket.number, None):
                    self._workers.cancel(ticket.number)

    def close(self) -> None:
        self._running.clear()
        self._workers.close()

    def _has_room(self, taken: int) -> bool:
        return len(self._running) < self.size and taken < _HELD_A_WORKER * self.size

    def _start(self, work: bytes, job: bytes) -> _Ticket:
        ticket = _Ticket(next(self._numbers), work, job)
        self._running[ticket.number] = ticket
        self._workers.start(ticket.number, work, job)
        return ticket

    def _collect(self, timeout_s: float) -> None:
        for number, outcome in self._workers.ended(timeout_s):
            if not (ticket := self._running.get(number)):
                continue  # It ended as it was cancelled.
            if isinstance(outcome, Lost) and ticket.tries < MOST_TRIES:
                logging.getLogger(__name__).warning(
                    "A worker was lost (%s). Its job runs again.", outcome.cause
                )
                ticket.tries += 1
                self._workers.start(number, ticket.work, ticket.job)
            else:
                self._running.pop(number).outcome = outcome


Pool: TypeAlias = InProcess | Dispatcher


def _arrived(ticket: _Ticket) -> bytes:
    if isinstance(ticket.outcome, Lost):
        raise CellError(
            f"One job lost its worker {ticket.tries} times (last: {ticket.outcome.cause}). "
            "Check the workers' memory, or run it with one worker to see why."
        )
    assert ticket.outcome
    return ticket.outcome


@contextmanager
def open_pool(workers: int = 1, ray_address: str | None = None) -> Iterator[Pool]:
    """A cluster is used instead of `workers`. Local processes start as jobs need them."""
    if ray_address is None and workers <= 1:
        yield IN_PROCESS
        return
    chosen = Processes(workers) if ray_address is None else Cluster(ray_address)
    with closing(Dispatcher(chosen)) as pool:
        yield pool
