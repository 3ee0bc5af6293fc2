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
