"""Which of a recording's topics are the arm's, in a bag or in PlotJuggler's export of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from twinloop_types.errors import InputError


@dataclass(frozen=True)
class Topics:
    """What is not given is taken from the profile, or from the log if it leaves no choice."""

    state: str | None = None
    command: str | None = None
    scaling: str | None = None


def matching(topics: Sequence[str], name: str | None) -> list[str]:
    """The topic of that name, or else those that have it in some namespace."""
    if not name:
        return []
    ending = f"/{name.strip('/')}"
    found = [topic for topic in topics if f"/{topic.lstrip('/')}".endswith(ending)]
    return [topic for topic in found if len(topic) <= len(ending)] or found


def chosen(path: Path, role: str, able: Sequence[str], given: str | None, usual: str | None) -> str:
    found = matching(able, given) if given else matching(able, usual) or able
    if len(found) == 1:
        return found[0]
    cause = f"several {role} topics" if found else f"{given} is no {role} topic here"
    raise InputError(f"{path}: {cause}. Give --{role}-topic one of: {', '.join(able):.500}.")


def beside(topics: Sequence[str], other: str) -> list[str]:
    """Those in the other's namespace, so that two arms are not mixed. All, if none is."""
    space = other.rpartition("/")[0] + "/"
    return [topic for topic in topics if topic.startswith(space)] or list(topics)
