"""Opens ROS 2 bags, with no ROS installed."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from twinloop_types.errors import InputError

TRIAL_PREFIX = "/twinloop/trial/"
"""Of the topics in the bags that twinloop itself records."""
_SUFFIXES = (".mcap", ".db3")


def is_bag(path: Path) -> bool:
    """By its name alone."""
    return path.is_dir() or path.name == "metadata.yaml" or path.suffix in (*_SUFFIXES, ".bag")


def open_bag(path: Path) -> "closing[Reader]":
    with _damage(path):
        reader = Reader(_storage(path))
        reader.open()
    return closing(reader)


def _storage(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: no such bag. Check the path.")
    folder = path.parent if path.name == "metadata.yaml" else path
    if (folder / "metadata.yaml").is_file():
        return folder
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in files if file.suffix in _SUFFIXES and file.is_file()]
    if len(files) == 1:
        return files[0]
    if files:
        raise InputError(
            f"{path}: metadata.yaml is missing. Run `ros2 bag reindex`, or give a file."
        )
    if path.suffix == ".bag":
        raise InputError(f"{path}: this is a ROS 1 bag. Convert it with `rosbags-convert`.")
    raise InputError(f"{path}: not a ROS 2 bag. Give its folder, or its .mcap or .db3 file.")


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The storage and compression libraries each raise their own.
        raise InputError(
            f"{path}: cannot read the bag ({str(error).rstrip('.') or type(error).__name__:.200}). "
            "If its recording was cut short, repair it with `mcap recover` or `ros2 bag reindex`."
        ) from error


@cache
def _typestore() -> Typestore:
    """The standard types that are read are the same in every ROS 2."""
    return get_typestore(Stores.ROS2_JAZZY)


def bag_messages(
    path: Path, reader: Reader, connections: Collection[Connection]
) -> Iterator[tuple[str, float, Any]]:
    """A message that cannot be deserialized is None."""
    with _damage(path):
        for connection, time_ns, data in reader.messages(connections):
            try:
                message = _typestore().deserialize_cdr(data, connection.msgtype)
            except Exception:  # Whatever the generated parser trips over.
                message = None
            yield connection.topic, time_ns * 1e-9, message
