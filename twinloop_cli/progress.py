"""A progress bar, for work that reports the share that it has done."""

import sys
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_LOGGED_EVERY_S = 10.0


def with_progress_bar(title: str, work: Callable[[Callable[[float], None]], T]) -> T:
    from tqdm import tqdm

    shape = title + " {percentage:3.0f}%|{bar:30}| {elapsed}<{remaining}"
    # It waits a moment, so that nothing is drawn for input that is refused.
    often_s = 0.1 if sys.stderr.isatty() else _LOGGED_EVERY_S
    with tqdm(total=100, bar_format=shape, mininterval=often_s, delay=0.5) as bar:

        def show(share: float) -> None:
            bar.update(max(100 * min(share, 1.0) - bar.n, 0))

        result = work(show)
        show(1.0)
    return result
