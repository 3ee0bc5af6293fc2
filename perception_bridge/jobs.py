"""Work that takes too long for a node's tick."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Job(Generic[Result]):
    """One piece of work at a time: on a worker, or with none at once, which is repeatable."""

    def __init__(self, worker: Executor | None) -> None:
        self._worker = worker
        self._future: Future[Result] | None = None

    @property
    def busy(self) -> bool:
        return self._future is not None

    def start(self, work: Callable[[], Result]) -> None:
        if self._worker:
            self._future = self._worker.submit(work)
        else:
            result, self._future = work(), Future()
            self._future.set_result(result)

    def take(self) -> Result | None:
        """The result, once, when the work has ended."""
        if not (self._future and self._future.done()):
            return None
        ended, self._future = self._future, None
        return ended.result()

    def forget(self) -> None:
        self._future = None
