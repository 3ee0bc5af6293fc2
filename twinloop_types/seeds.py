"""Runs of seeds, written A:B for A to B-1."""

import re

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


def spelled(seeds: range) -> str:
    return f"{seeds.start}:{seeds.stop}"


def shared(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))
