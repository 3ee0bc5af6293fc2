"""One finding."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "error"]


@dataclass(frozen=True)
class Check:
    key: str
    """The profile's key that it is about."""
    topic: str | None
    status: Status
    message: str
    remedy: str | None = None


def listed(names: set[str] | list[str], most: int = 12) -> str:
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + rest
