"""Waits that yield to the node's loop. They run on the wall clock, since a cell's time may stop."""

import time
from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar

from twinloop_types.errors import CellError

START_S = 60.0
REPLY_S = 20.0

T = TypeVar("T")
Wait: TypeAlias = Generator[None, None, T]


class Waiter:
    def __init__(self) -> None:
        self.interruption = ""
        """Once it is set, every wait ends with it."""

    def until(self, condition: Callable[[], object], timeout_s: float, what: str) -> Wait[None]:
        deadline_s = time.monotonic() + timeout_s
        while not self.interruption:
            if condition():
                return
            if time.monotonic() > deadline_s:
                raise CellError(f"Waited {timeout_s:g} s for {what}.")
            yield
        raise CellError(self.interruption)

    def reply(self, future: Any, what: str) -> Wait[Any]:
        yield from self.until(future.done, REPLY_S, what)
        return future.result()

    def turn(self) -> Wait[None]:
        yield
        if self.interruption:
            raise CellError(self.interruption)
