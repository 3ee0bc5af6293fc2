"""A job and its outcome as bytes, which pass only between one user's own processes."""

import pickle
import traceback
from dataclasses import dataclass
from typing import Any, Protocol

import cloudpickle


@dataclass(frozen=True)
class Lost:
    """In place of an outcome: the worker ended, or was cut off."""

    cause: str


class Workers(Protocol):
    """Runs each job once. The caller numbers them."""

    @property
    def size(self) -> int:
        """How many can run at once."""

    def start(self, number: int, work: bytes, job: bytes) -> None: ...

    def ended(self, timeout_s: float) -> list[tuple[int, bytes | Lost]]: ...

    def cancel(self, number: int) -> None: ...

    def close(self) -> None: ...


def perform(work: bytes, job: bytes) -> bytes:
    """On a worker."""
    try:
        return cloudpickle.dumps((pickle.loads(work)(pickle.loads(job)), None))
    except Exception as error:
        return cloudpickle.dumps((_portable(error), traceback.format_exc()))


def result_of(outcome: bytes) -> Any:
    """Raises what the job raised."""
    value, where = pickle.loads(outcome)
    if where is None:
        return value
    raise value from RuntimeError(f"On a worker:\n{where}")


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
