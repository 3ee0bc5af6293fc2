"""Finds a step or a check by name: built in, or from another package's entry point."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from inspect import isabstract
from typing import Literal

from skill_executor.software.plug_ins import as_loaded
from skill_executor.steps import CHECKS, STEPS
from skill_executor.steps.base import Check, Operation, Step
from twinloop_io.packages import PACKAGES

Kind = Literal["step", "check"]


@dataclass(frozen=True)
class Provided:
    operation: type[Operation]
    provider: str
    """The Python distribution that it comes from."""
    packages: tuple[str, ...] = ()
    """The top-level ones that offer and define it. Empty for a built-in one."""

    @property
    def code(self) -> dict[str, str]:
        """The digest of each file that it rests on, as it was when imported."""
        return {name: sha for top in self.packages for name, sha in as_loaded(top).files.items()}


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
    tops = {name.partition(".")[0] for name in (point.module, loaded.__module__)} - {*PACKAGES}
    for top in tops:
        as_loaded(top)
    return Provided(loaded, provider, tuple(sorted(tops)))
