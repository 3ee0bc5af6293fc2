"""Opens ROS 2 bags, with no ROS installed.

Topics, counts and compression are read from the storage files. metadata.yaml only lists those,
since a recorder that is killed never writes it.
"""

import heapq
import re
import shutil
import sqlite3
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from twinloop_io.files import plain_text, read_start
from twinloop_types.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TRIAL_PREFIX = "/twinloop/trial/"
"""Of the topics in the bags that twinloop itself records."""
MAX_MESSAGE_BYTES = 2**28
_MAX_METADATA_BYTES = 2**24
_SPARE_BYTES = 2**30
_STORAGE = re.compile(r"(?P<bag>.*?)(_(?P<part>\d{1,9}))?\.(?P<kind>mcap|db3)(?P<zstd>\.zstd)?")
_ZSTD_START = b"\x28\xb5\x2f\xfd"


class Bag:
    """The files of one recording, as one. There is one connection for each topic and type."""

    def __init__(self, readers: list[Reader]) -> None:
        self._readers, found = readers, dict[tuple[str, str], Connection]()
        for each in (each for reader in readers for each in reader.connections):
            key = _key(each)
            count = each.msgcount + (found[key].msgcount if key in found else 0)
            found[key] = each._replace(msgtype=key[1], msgcount=count)
        self.connections = list(found.values())
        filled = [reader for reader in readers if reader.message_count]
        self.start_time = min((reader.start_time for reader in filled), default=0)
        self.duration = max((reader.end_time for reader in filled), default=0) - self.start_time
        """Both in nanoseconds."""

    def messages(self, wanted: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        keys = set(map(_key, wanted))
        files = [
            reader.messages(own)
            for reader in self._readers
            if (own := [each for each in reader.connections if _key(each) in keys])
        ]
        return heapq.merge(*files, key=itemgetter(1))


def _key(connection: Connection) -> tuple[str, str]:
    kind = connection.msgtype
    return connection.topic, kind.replace("/", "/msg/") if kind.count("/") == 1 else kind


def is_bag(path: Path) -> bool:
    """By its name alone."""
    named = path.name == "metadata.yaml" or path.suffix == ".bag" or _STORAGE.fullmatch(path.name)
    return bool(named) or path.is_dir()


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as stack:
        readers = []
        for file in _storage(path):
            with _damage(file):
                readers.append(stack.enter_context(Reader(_readable(file, stack))))
        yield Bag(readers)


def _storage(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such bag. Check the path.")
    folder = path.parent if path.name == "metadata.yaml" else path
    with _damage(path):
        files = sorted(folder.iterdir()) if folder.is_dir() else [path]
    # Playing a compressed bag leaves an unpacked copy of each file beside it.
    found = {
        file.name.removesuffix(".zstd"): file
        for file in reversed(files)
        if _STORAGE.fullmatch(file.name) and file.is_file()
    }
    if listed := _listed(folder / "metadata.yaml"):
        if absent := [name for name in listed if name not in found]:
            raise InputError(f"{path}: metadata.yaml lists {absent[0]}, which is gone. Restore it.")
        return [found[name] for name in dict.fromkeys(listed)]
    if found:
        _check_one_recording(path, found)
        return sorted(found.values())
    if any(file.suffix == ".bag" for file in files):
        raise InputError(f"{path}: this is a ROS 1 bag. Convert it with `rosbags-convert`.")
    raise InputError(f"{path}: not a ROS 2 bag. Give its folder, or its .mcap or .db3 file.")


def _listed(metadata: Path) -> list[str]:
    """Nothing if the file is missing, empty or cut short."""
    if not metadata.is_file():
        return []
    try:
        content = yaml.safe_load(plain_text(read_start(metadata, _MAX_METADATA_BYTES)))
        names = content["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(name).name.removesuffix(".zstd") for name in names]
    except (yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
        return []


def _check_one_recording(path: Path, names: Collection[str]) -> None:
    parts = [match for name in names if (match := _STORAGE.fullmatch(name))]
    if len({each.group("bag", "kind") for each in parts}) > 1:
        raise InputError(
            f"{path}: it has no metadata.yaml, and files of several recordings: "
            f"{', '.join(sorted(names)):.300}. Give one of them."
        )
    numbers = {int(each["part"] or 0) for each in parts}
    if absent := [each + 1 for each in numbers if each + 1 not in numbers and each < max(numbers)]:
        raise InputError(f"{path}: part {min(absent)} of this split bag is gone. Restore it.")


def _readable(file: Path, stack: ExitStack) -> Path:
    """The file, or a copy that rosbags can read. The user's own is never written to."""
    log = file.with_name(f"{file.name}-wal")
    # rosbags hands SQLite the path as a URI.
    if not (file.suffix == ".zstd" or log.is_file() or re.search("[?#%]", str(file))):
        return file
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="twinloop-bag-")))
    copy = folder / f"bag{Path(file.name.removesuffix('.zstd')).suffix}"
    if file.suffix == ".zstd":
        with zstd.open(file) as packed, copy.open("wb") as unpacked:
            while chunk := packed.read(2**24):
                if shutil.disk_usage(folder).free < _SPARE_BYTES:
                    raise InputError(
                        f"{file}: {folder.parent} has no room to unpack it. "
                        "Set TMPDIR to a folder that has."
                    )
                unpacked.write(chunk)
    elif log.is_file():  # It holds the last messages of a recorder that was killed.
        shutil.copyfile(file, copy)
        shutil.copyfile(log, f"{copy}-wal")
        with closing(sqlite3.connect(copy)) as database:
            database.execute("PRAGMA journal_mode = DELETE")
    else:
        copy.symlink_to(file.absolute())
    return copy


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The storage and compression libraries each raise their own.
        raise InputError(
            f"{path}: cannot read the bag ({str(error).rstrip('.') or type(error).__name__:.200}). "
            "If its recording was cut short, repair it with `mcap recover` or SQLite's `.recover`."
        ) from error


@cache
def typestore() -> Typestore:
    """The standard types that are used are the same in every ROS 2."""
    return get_typestore(Stores.ROS2_JAZZY)


def bag_messages(
    path: Path, bag: Bag, connections: Collection[Connection]
) -> Iterator[tuple[str, float, Any]]:
    """A message that cannot be deserialized is None."""
    for each in connections:
        if (form := getattr(each.ext, "serialization_format", "cdr")) != "cdr":
            raise InputError(f"{path}: {each.topic} is in {form!r:.40}. Record it as ROS 2's CDR.")
    count, deserialize = 0, typestore().deserialize_cdr
    with _damage(path):
        for connection, time_ns, data in bag.messages(connections):
            count += 1
            try:
                message = deserialize(_unpacked(data), _key(connection)[1])
            except Exception:  # Whatever the generated parser trips over.
                message = None
            yield connection.topic, time_ns * 1e-9, message
    if count < (promised := sum(each.msgcount for each in connections)):
        raise InputError(
            f"{path}: its index leads to {count:,} of {promised:,} messages. "
            "Write it again with an index, by `mcap recover` or `ros2 bag convert`."
        )


def _unpacked(data: bytes) -> bytes:
    """CDR starts with a zero byte, so a compressed message is known by its own first bytes."""
    if data[:4] != _ZSTD_START:
        return data
    return bytes(zstd.ZstdDecompressor().decompress(data, MAX_MESSAGE_BYTES))
