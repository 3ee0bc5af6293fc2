"""Workers on this machine. Each has its own executor, since one fails all its jobs on a loss."""

import os
import shutil
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from loky import BrokenProcessPool, ProcessPoolExecutor

from twinloop_workers.children import ENVIRONMENT, attach, ctrl_c_blocked
from twinloop_workers.jobs import Lost, perform
from twinloop_workers.scratch import new_scratch, no_scratch


class _Worker:
    def __init__(self) -> None:
        self.outcome = new_scratch() / "outcome"
        self.executor = ProcessPoolExecutor(
            1, initializer=attach, initargs=(os.getpid(), self.outcome.parent), env=ENVIRONMENT
        )

    def end(self) -> None:
        self.executor.shutdown(kill_workers=True)
        shutil.rmtree(self.outcome.parent, ignore_errors=True)


class Processes:
    def __init__(self, size: int) -> None:
        self.size = size
        self._idle: list[_Worker] = []
        self._busy: dict[int, tuple[_Worker, Future[None]]] = {}

    def start(self, number: int, work: bytes, job: bytes) -> None:
        with ctrl_c_blocked():
            while number not in self._busy:
                worker = self._idle.pop() if self._idle else _Worker()
                try:
                    self._busy[number] = (
                        worker,
                        worker.executor.submit(_run, work, job, worker.outcome),
                    )
                except BrokenProcessPool:  # It was lost while idle.
                    worker.end()

    def ended(self, timeout_s: float) -> list[tuple[int, bytes | Lost]]:
        done, _ = wait([future for _, future in self._busy.values()], timeout_s, FIRST_COMPLETED)
        found: list[tuple[int, bytes | Lost]] = []
        for number, (worker, future) in [each for each in self._busy.items() if each[1][1] in done]:
            if isinstance(error := future.exception(), OSError):
                raise no_scratch(error) from error
            if error:
                status = str(error).partition("{")[2].partition("}")[0]
                found.append((number, Lost(f"it ended with {status or repr(error)}")))
                self.cancel(number)
            else:
                found.append((number, worker.outcome.read_bytes()))
                self._idle.append(self._busy.pop(number)[0])
        return found

    def cancel(self, number: int) -> None:
        if busy := self._busy.pop(number, None):
            busy[0].end()

    def close(self) -> None:
        for number in [*self._busy]:
            self.cancel(number)
        while self._idle:
            self._idle.pop().end()


def _run(work: bytes, job: bytes, outcome: Path) -> None:
    """By file, since an executor waits for ever if its worker dies halfway through a result."""
    outcome.write_bytes(perform(work, job))
