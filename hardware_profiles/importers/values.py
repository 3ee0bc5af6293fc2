"""What the importers share. Their errors start with the key at fault, which gives the line."""

import math
from dataclasses import dataclass, field
from typing import Any

from twinloop_types.errors import InputError


@dataclass
class Imported:
    kind: str
    override: dict[str, Any] = field(default_factory=dict)
    """Laid over the profile as by `extends`. Empty if nothing in the file fits."""
    notes: list[str] = field(default_factory=list)


def number(value: Any, key: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    found = "missing" if value is None else f"{value!r:.60}"
    raise InputError(f"{key} is {found}. Write a finite number, with a decimal point.")


def section(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} is {value!r:.60}. Write `key: value` lines under it.")
    return value
