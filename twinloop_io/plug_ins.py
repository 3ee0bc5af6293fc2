"""Finds what other code offers by name: steps, checks, tasks, and the rest.

An installed package offers them as entry points. So does each folder of `twinloop_tasks`, in its
own `entry_points.txt`, so that the folder is all that there is of a shipped task.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import Distribution, EntryPoint, entry_points
from inspect import isabstract
from typing import Any

from twinloop_io.packages import ROOT

SHIPPED = ROOT / "twinloop_tasks"


@dataclass(frozen=True)
class Offer:
    point: EntryPoint
    provider: str
    """The Python distribution that it comes from."""

    def load(self, base: type | None = None) -> Any:
        """Raises ValueError, also if it is not a complete class derived from `base`."""
        provider, name = self.provider, self.point.name
        try:
            loaded = self.point.load()
        except (Exception, SystemExit) as error:
            raise ValueError(
                f"{provider} provides {name}, but importing it raised {error!r}; "
                f"reinstall {provider}"
            ) from error
        derived = isinstance(loaded, type) and issubclass(loaded, base or object)
        if base and (not derived or isabstract(loaded)):
            raise ValueError(
                f"{self.point.value} of {provider} is not a complete {base.__name__}; "
                f"derive it from twinloop.{base.__name__}"
            )
        return loaded


@cache
def shipped(group: str) -> dict[str, Offer]:
    """`group` is the word after `twinloop.`."""
    folders = sorted(path.parent for path in SHIPPED.glob("*/entry_points.txt"))
    return {
        point.name: Offer(point, "twinloop")
        for folder in folders
        for point in Distribution.at(folder).entry_points.select(group=f"twinloop.{group}")
    }


def names_offered(group: str) -> list[str]:
    installed = sorted(entry_points(group=f"twinloop.{group}").names)
    return list(dict.fromkeys([*shipped(group), *installed]))


def offer(group: str, name: str, built_in: tuple[str, ...] = ()) -> Offer:
    """Raises ValueError. A shipped name always wins, and nothing is imported."""
    if name in shipped(group):
        return shipped(group)[name]
    offered = entry_points(group=f"twinloop.{group}", name=name)
    points = {point.dist.name if point.dist else "": point for point in offered}
    if not points:
        raise ValueError(
            f"{name!r:.80} is unknown; use one of {', '.join([*built_in, *names_offered(group)])}, "
            "or install the package that provides it"
        )
    if len(points) > 1:
        raise ValueError(f"{' and '.join(sorted(points))} each provide {name}; uninstall one")
    provider, point = points.popitem()
    return Offer(point, provider)
