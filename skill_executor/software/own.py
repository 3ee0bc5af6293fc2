"""Which of twinloop's own files act, and which libraries they use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache

from skill_executor.software.reading import Reader
from skill_executor.software.sources import files_of
from twinloop_io.packages import PACKAGES, ROOT

_ALWAYS, _WITH_PLANT, _IF_IMPORTED = range(3)
_COUNTS = {
    "": _ALWAYS,
    # The pack hash and the fingerprint cover the one pack, profile and model that act.
    "hardware_profiles/": _IF_IMPORTED,
    # A shipped task counts as far as the pack uses it.
    "twinloop_tasks/": _IF_IMPORTED,
    "twinloop_tasks/common/": _ALWAYS,
    "twinloop_tasks/common/staging/": _IF_IMPORTED,
    # They read recordings, and make calibrations and pictures, while no skill runs.
    "perception_bridge/hand_eye/": _IF_IMPORTED,
    "perception_bridge/objects/overlay.py": _IF_IMPORTED,
    "perception_bridge/rope/footage.py": _IF_IMPORTED,
    "perception_bridge/rope/overlay.py": _IF_IMPORTED,
    "perception_bridge/streams/": _IF_IMPORTED,
    "sim_bridge/batch/": _IF_IMPORTED,
    "sim_bridge/calibration/": _IF_IMPORTED,
    "sim_bridge/gates/": _IF_IMPORTED,
    "sim_bridge/surrogate/": _IF_IMPORTED,
    "skill_executor/packs/download.py": _IF_IMPORTED,
    "twinloop_io/bags.py": _IF_IMPORTED,
    "twinloop_io/figures.py": _IF_IMPORTED,
    "twinloop_io/pose_streams.py": _IF_IMPORTED,
    "twinloop_io/tables.py": _IF_IMPORTED,
    "twinloop_workers/": _IF_IMPORTED,
    # Campaigns, statistics, pages and commands; but not what hosts a node.
    "qualification/": _IF_IMPORTED,
    "twinloop_cli/": _IF_IMPORTED,
    "twinloop_console/": _IF_IMPORTED,
    "twinloop_learning/": _IF_IMPORTED,
    "twinloop_runtime/": _IF_IMPORTED,
    "twinloop_runtime/ros/fastdds.xml": _ALWAYS,
    "twinloop_runtime/ros/node_main.py": _ALWAYS,
    "qualification/controller_host.py": _WITH_PLANT,
    "qualification/host.py": _WITH_PLANT,
    "qualification/ros/plant_part.py": _WITH_PLANT,
    "qualification/runner.py": _WITH_PLANT,
    "sim_bridge/plant/": _WITH_PLANT,
    "sim_bridge/ros/plant_": _WITH_PLANT,
    "sim_bridge/ros/truth.py": _WITH_PLANT,
}
"""By the longest start of a file's path. Whatever a file that counts imports counts too."""
_SURROGATE = "sim_bridge/surrogate/"
_NO_LIBRARIES = {*PACKAGES, "twinloop", "cryptography", "charset_normalizer", "tqdm", "typer"}
"""They check signatures, and read and print text."""
_SOLVERS = {"mink": ("qpsolvers", "daqp")}


@dataclass
class Acting:
    files: dict[str, str] = field(default_factory=dict)
    """Each one's digest, by its path."""
    libraries: set[str] = field(default_factory=set)
    """By the names that import them. Not all need be installed."""


def own_files() -> dict[str, bytes]:
    return {name: text for each in PACKAGES for name, text in files_of(ROOT / each).items()}


@lru_cache(maxsize=16)  # It is asked before every goal and every trial.
def acting(
    contents: frozenset[tuple[str, bytes]],
    *,
    on_cell: bool,
    with_plant: bool,
    surrogate: bool,
    imported: frozenset[str] = frozenset(),
) -> Acting:
    """`imported` has the modules of a pack's steps and task, and what plug-ins import."""
    files, reader = dict(contents), Reader()
    wanted = _WITH_PLANT if with_plant else _ALWAYS
    pending = [name for name in files if _counts(name) <= wanted]
    pending += [name for module in imported for name in _files_for(module, files)]
    found, seen = Acting(), set()
    while pending:
        if (name := pending.pop()) in seen or (name.startswith(_SURROGATE) and not surrogate):
            continue
        seen.add(name)
        reading, folder = reader.read(name, files[name]), name.rpartition("/")[0]
        if reading.digest:
            found.files[name] = reading.digest
        beside = [*reading.file_names, *["task.yaml"] * name.endswith("/task.py")]
        pending += [path for each in beside if (path := f"{folder}/{each}") in files]
        for module in reading.imports:
            pending += _files_for(absolute(module, folder), files)
            top = module.partition(".")[0]
            if top and top not in _NO_LIBRARIES and (on_cell or "/ros/" not in name):
                found.libraries |= {top, *_SOLVERS.get(top, ())}
    reader.keep()
    return found


def imported_by(module: str) -> tuple[dict[str, bytes], set[str]]:
    """The source that a module of twinloop needs, and the libraries that this imports."""
    files, reader, pending = own_files(), Reader(), [module]
    source: dict[str, bytes] = {}
    libraries = set()
    while pending:
        libraries.add((module := pending.pop()).partition(".")[0])
        for name in set(_files_for(module, files)) - source.keys():
            source[name], folder = files[name], name.rpartition("/")[0]
            pending += [absolute(each, folder) for each in reader.read(name, files[name]).imports]
    return source, libraries - {*PACKAGES}


def absolute(module: str, folder: str) -> str:
    """Of an import by a file in that folder."""
    dots, parts = len(module) - len(module.lstrip(".")), folder.split("/")
    return ".".join([*parts[: len(parts) + 1 - dots], module[dots:]]) if dots else module


def _counts(name: str) -> int:
    return _COUNTS[max(filter(name.startswith, _COUNTS), key=len)]


def _files_for(module: str, files: Mapping[str, bytes]) -> Iterator[str]:
    return filter(files.__contains__, _candidates(module))


@cache
def _candidates(module: str) -> list[str]:
    """Importing it runs each package above it too."""
    parts = module.split(".")
    paths = ["/".join(parts[: count + 1]) for count in range(len(parts))]
    return [path + ending for path in paths for ending in (".py", "/__init__.py")]
