"""Runs of seeds, written A:B for A to B-1."""

import re
from collections.abc import Iterable

from twinloop_types.errors import InputError

MAX_SEED = 2**32 - 1
MAX_TRIALS = 100_000


def seeds_from(text: object) -> range:
    """Raises ValueError with the remedy."""
    if isinstance(text, int):  # YAML reads 10:50 as a time of day.
        raise ValueError('write "A:B", in quotes, for seeds A to B-1')
    match = re.fullmatch(r"\s*(\d{1,10})\s*:\s*(\d{1,10})\s*", str(text))
    seeds = range(int(match[1]), int(match[2])) if match else range(0)
    if not seeds or seeds[-1] > MAX_SEED:
        raise ValueError(f"write A:B for seeds A to B-1, with 0 <= A < B <= {MAX_SEED + 1}")
    return seeds


def seed_range(text: str, option: str = "--seeds") -> range:
    try:
        seeds = seeds_from(text)
    except ValueError as error:
        remedy = str(error)
        raise InputError(f"{option} is {text!r}. {remedy[0].upper()}{remedy[1:]}.") from error
    if len(seeds) > MAX_TRIALS:
        raise InputError(
            f"{option} asks for {len(seeds)} trials. Run at most {MAX_TRIALS} at once."
        )
    return seeds


def checked_seeds(seeds: range) -> range:
    """From a caller in Python."""
    if not isinstance(seeds, range) or seeds.step != 1:
        raise InputError(f"seeds is {seeds!r:.80}. Give range(A, B), for seeds A to B-1.")
    return seed_range(spelled(seeds), "seeds")


def spelled(seeds: range) -> str:
    return f"{seeds.start}:{seeds.stop}"


def shared(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def merged(runs: Iterable[range]) -> list[range]:
    joined: list[range] = []
    for run in sorted(filter(None, runs), key=lambda each: each.start):
        if joined and run.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, run.stop))
        else:
            joined.append(run)
    return joined
