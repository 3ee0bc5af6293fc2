"""Work that is done a tick's worth at a time, so that it needs no thread and repeats exactly."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar, cast

T = TypeVar("T")
Work: TypeAlias = Generator[None, None, T]
"""It yields when a tick's time is used up."""


def at_once(work: Work[T]) -> T:
    """For a caller that has nothing to keep ticking."""
    try:
        while True:
            next(work)
    except StopIteration as stop:
        return cast(T, stop.value)
