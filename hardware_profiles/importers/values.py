"""What the importers share. Their errors start with the key at fault, which gives the line."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from twinloop_types.errors import InputError
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.text import listed


@dataclass(frozen=True, kw_only=True)
class Options:
    tf_prefix: str = ""
    namespace: str = ""
    """The one that the cell will run in."""
    loosen_limits: bool = False
    camera: str = MAIN_CAMERA
    """The one that a calibration is of."""


@dataclass
class Imported:
    kind: str
    override: dict[str, Any] = field(default_factory=dict)
    """Laid over the profile as by `extends`. Empty if nothing in the file fits."""
    notes: list[str] = field(default_factory=list)

    def note_unused(self, keys: Iterable[str], reason: str = "a profile has no such value") -> None:
        if names := listed(keys):
            self.notes.append(f"Not used, as {reason}: {names}.")


def number(value: Any, key: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    found = "missing" if value is None else f"{value!r:.60}"
    raise InputError(f"{key} is {found}. Write a finite number, with a decimal point.")


def flag(value: Any, key: str) -> bool:
    if (text := str(value).lower()) not in ("true", "false", "1", "0"):
        raise InputError(f"{key} is {value!r:.60}. Write true or false.")
    return text in ("true", "1")


def section(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} is {value!r:.60}. Write `key: value` lines under it.")
    return value


def sections(
    config: dict[str, Any], keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """The file and every mapping in it, each with the keys that lead there."""
    yield keys, config
    for key, value in config.items():
        if isinstance(value, dict):
            yield from sections(value, (*keys, key))


def namespace_of(keys: Sequence[str]) -> list[str]:
    """The parts of the name of the node that these keys are under, wildcards included."""
    node = keys[: keys.index("ros__parameters")] if "ros__parameters" in keys else ()
    return [part for key in node for part in key.split("/") if part]


def joint_named(name: str, joints: Sequence[str], options: Options) -> str | None:
    return next((each for each in (options.tf_prefix + name, name) if each in joints), None)


def prefix_hint(names: Iterable[str], joints: Sequence[str]) -> str:
    """The prefix is never guessed: another robot's `joint1` would fit as well."""
    prefixes = {
        joint.removesuffix(name) for name in names for joint in joints if joint.endswith(name)
    }
    fits = len(prefixes) == 1 and "" not in prefixes
    return f" If the file is this arm's, pass --tf-prefix {prefixes.pop()}" if fits else ""
