"""Finds a step or a check by name: built in, or from another package's entry point."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from inspect import getsourcefile, isabstract
from pathlib import Path
from typing import Literal

from skill_executor.steps import CHECKS, STEPS
from skill_executor.steps.base import Check, Operation, Step

Kind = Literal["step", "check"]


@dataclass(frozen=True)
class Provided:
    operation: type[Operation]
    provider: str
    """The Python distribution that it comes from."""
    source: bytes = b""
    """The file that defines it, as it was when imported. Empty for a built-in one."""


def find(kind: Kind, name: str) -> Provided:
    """Raises ValueError. A built-in name always wins, and only what is named is imported."""
    built_in = STEPS if kind == "step" else CHECKS
    return Provided(built_in[name], "twinloop") if name in built_in else _load(kind, name)


@cache
def _load(kind: Kind, name: str) -> Provided:
    group, base = f"twinloop.{kind}s", Step if kind == "step" else Check
    offered = entry_points(group=group)
    points = {point.dist.name if point.dist else "": point for point in offered.select(name=name)}
    if not points:
        known = dict.fromkeys([*(STEPS if kind == "step" else CHECKS), *sorted(offered.names)])
        raise ValueError(
            f"{name!r:.80} is unknown; use one of {', '.join(known)}, "
            "or install the package that provides it"
        )
    if len(points) > 1:
        raise ValueError(f"{' and '.join(sorted(points))} each provide {name}; uninstall one")
    provider, point = points.popitem()
    try:
        loaded = point.load()
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"{provider} provides {name}, but importing it raised {error!r}; reinstall {provider}"
        ) from error
    if not (isinstance(loaded, type) and issubclass(loaded, base)) or isabstract(loaded):
        raise ValueError(
            f"{point.value} of {provider} is not a complete {base.__name__}; "
            f"derive it from {base.__module__}.{base.__name__}"
        )
    path = getsourcefile(loaded)
    return Provided(loaded, provider, Path(path).read_bytes() if path else b"")
