"""Finds a step or a check by name: built in, or from another package's entry point."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from skill_executor.software.plug_ins import as_loaded
from skill_executor.steps import CHECKS, STEPS
from skill_executor.steps.base import Check, Operation, Step
from twinloop_io.packages import PACKAGES
from twinloop_io.plug_ins import offer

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
    base, built_in = (Step, STEPS) if kind == "step" else (Check, CHECKS)
    offered = offer(f"{kind}s", name, tuple(built_in))
    loaded = offered.load(base)
    tops = {name.partition(".")[0] for name in (offered.point.module, loaded.__module__)} - {
        *PACKAGES
    }
    for top in tops:
        as_loaded(top)
    return Provided(loaded, offered.provider, tuple(sorted(tops)))
