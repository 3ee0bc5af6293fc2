"""Names in a sentence."""

from collections.abc import Iterable, Set


def listed(names: Iterable[object], most: int = 12) -> str:
    """Each name once, and then how many more there are. A set is sorted."""
    texts = map(str, names)
    distinct = sorted(texts) if isinstance(names, Set) else list(dict.fromkeys(texts))
    more = len(distinct) - most
    return ", ".join(distinct[:most]) + (f" and {more} more" if more > 0 else "")
