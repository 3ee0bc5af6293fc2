"""The code of a step, a check or a driver from another package, with all that it imports."""

from dataclasses import dataclass
from functools import cache

from skill_executor.software.reading import Reader, short_digest
from skill_executor.software.sources import files_of, is_library, places_of
from twinloop_io.packages import PACKAGES

_MOST_LISTED = 100
"""A package with more files is named as a whole, so that a certificate stays small."""


@dataclass(frozen=True)
class PlugIn:
    files: dict[str, str]
    libraries: frozenset[str]
    from_twinloop: frozenset[str]


def plug_in(top: str) -> PlugIn:
    """The whole top-level package, data included, since it may load any part in any way."""
    reader, pending, seen = Reader(), [top], {top, "twinloop", "", *PACKAGES}
    files, libraries, modules = dict[str, str](), set[str](), set[str]()
    while pending:
        for place in places_of(pending.pop()):
            readings = {name: reader.read(name, text) for name, text in files_of(place).items()}
            digests = {name: each.digest for name, each in readings.items() if each.digest}
            if len(digests) > _MOST_LISTED:
                digests = {f"{place.name}/": short_digest(repr(sorted(digests.items())).encode())}
            # A lone module has no folder of its own for its data.
            for name in readings[place.name].file_names if place.name in readings else ():
                for text in files_of(place.parent / name).values():
                    digests[name] = reader.read(name, text).digest
            files |= digests
            modules |= {module for each in readings.values() for module in each.imports}
        for other in {module.partition(".")[0] for module in modules} - seen:
            seen.add(other)
            if is_library(other, top):
                libraries.add(other)
            else:
                pending.append(other)
    reader.keep()
    own = {module for module in modules if module.partition(".")[0] in PACKAGES}
    return PlugIn(files, frozenset(libraries), frozenset(own))


@cache
def as_loaded(top: str) -> PlugIn:
    """As this process first found it, which is what it has imported."""
    return plug_in(top)
