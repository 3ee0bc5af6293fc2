"""A camera's frames from a ROS 2 bag, with no ROS installed."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from hardware_profiles.schema import Camera
from perception_bridge.streams.bag_topics import TYPES, choose_topics
from perception_bridge.streams.frames import Expected, FrameAssembler
from twinloop_types.errors import InputError
from twinloop_types.images import RgbdFrame

_SUFFIXES = (".mcap", ".db3")
_MOST_LISTED = 30
_FIRST_TRIES = 10
_UNDECLARED_HOLD_S = 1.0
_LEAST_RATE_HZ = 5.0


@dataclass(frozen=True, eq=False)
class BagFrame:
    arrived_s: float
    """When its last part was recorded, by the recorder's clock."""
    frame: RgbdFrame | None = None
    problem: str | None = None
    """Why there is no frame, with the remedy."""


def read_bag(path: Path, camera: Camera | None, topics: Mapping[str, str]) -> Iterator[BagFrame]:
    """The frames that a live cell would have made, in order.

    `topics` names any of color, depth, info, cloud and mask. Iterating raises InputError if the
    bag cannot be read, or if nothing in it pairs.
    """
    with _damage(path):
        reader = Reader(_storage(path))
        reader.open()
    with closing(reader):
        samples = _samples(path, reader)
        try:
            chosen = choose_topics(samples, camera, topics)
        except ValueError as error:
            raise InputError(f"{path}: {error}. {_contents(reader)}") from error
        assembler = FrameAssembler(chosen, _expected(reader, camera, chosen))
        if "info" in chosen:  # It may have been recorded once, and after the first images.
            assembler.add("info", samples[chosen["info"]], reader.start_time * 1e-9)
        connections = [each for each in reader.connections if each.topic in chosen.values()]
        nothing = True
        for topic, now_s, message in _messages(path, reader, connections):
            try:
                if message is None:
                    raise ValueError(f"a message on {topic} is damaged; record it again")
                for part in (part for part in chosen if chosen[part] == topic):
                    assembler.add(part, message, now_s)
                if not (frame := assembler.frame(now_s)):
                    continue
                found = BagFrame(now_s, frame)
            except ValueError as error:
                found = BagFrame(now_s, problem=str(error))
            nothing = False
            yield found
    if nothing:
        raise InputError(
            f"{path}: {', '.join(chosen.values())} make no frame: {assembler.obstacle}."
        )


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
    """The four types are the same in every ROS 2, so the bag need not define them."""
    return get_typestore(Stores.ROS2_JAZZY)


def _messages(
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


def _samples(path: Path, reader: Reader) -> dict[str, Any]:
    samples, wanted = {}, {kind for kinds in TYPES.values() for kind in kinds}
    for connection in reader.connections:
        if connection.msgtype in wanted and connection.msgcount:
            first = zip(range(_FIRST_TRIES), _messages(path, reader, [connection]), strict=False)
            if sample := next((each[2] for _, each in first if each[2] is not None), None):
                samples[connection.topic] = sample
    return samples


def _expected(reader: Reader, camera: Camera | None, chosen: Mapping[str, str]) -> Expected:
    if camera:
        return Expected.of(camera, masked="mask" in chosen)
    rectified = "image_rect" in (chosen.get("color") or chosen.get("depth", ""))
    depth = chosen.get("depth") or chosen["cloud"]
    count = sum(each.msgcount for each in reader.connections if each.topic == depth)
    rate_hz = max((count - 1) / max(reader.duration * 1e-9, 1e-3), _LEAST_RATE_HZ)
    return Expected(rate_hz=rate_hz, hold_s=_UNDECLARED_HOLD_S, rectified=rectified)


def _contents(reader: Reader) -> str:
    counts: Counter[tuple[bool, str, str]] = Counter()
    for each in reader.connections:
        foreign = not any(each.msgtype in kinds for kinds in TYPES.values())
        counts[foreign, each.topic, each.msgtype.rpartition("/")[2]] += each.msgcount
    lines = [f"\n  {topic} ({count} {kind})" for (_, topic, kind), count in sorted(counts.items())]
    more = f"\n  and {len(lines) - _MOST_LISTED} more" if len(lines) > _MOST_LISTED else ""
    return f"The bag holds:{''.join(lines[:_MOST_LISTED]) or ' nothing.'}{more}"
