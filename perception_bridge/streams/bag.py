"""A camera's frames from a ROS 2 bag, with no ROS installed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Camera
from perception_bridge.streams.bag_topics import TYPES, choose_topics
from perception_bridge.streams.frames import Expected, FrameAssembler
from twinloop_io.bags import Bag, bag_messages, open_bag
from twinloop_types.errors import InputError
from twinloop_types.images import RgbdFrame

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
    with open_bag(path) as reader:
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
        for topic, now_s, message in bag_messages(path, reader, connections):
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


def _samples(path: Path, reader: Bag) -> dict[str, Any]:
    samples, wanted = {}, {kind for kinds in TYPES.values() for kind in kinds}
    for connection in reader.connections:
        if connection.msgtype in wanted and connection.msgcount:
            first = zip(range(_FIRST_TRIES), bag_messages(path, reader, [connection]), strict=False)
            if sample := next((each[2] for _, each in first if each[2] is not None), None):
                samples[connection.topic] = sample
    return samples


def _expected(reader: Bag, camera: Camera | None, chosen: Mapping[str, str]) -> Expected:
    if camera:
        return Expected.of(camera, masked="mask" in chosen)
    rectified = "image_rect" in (chosen.get("color") or chosen.get("depth", ""))
    depth = chosen.get("depth") or chosen["cloud"]
    count = sum(each.msgcount for each in reader.connections if each.topic == depth)
    rate_hz = max((count - 1) / max(reader.duration * 1e-9, 1e-3), _LEAST_RATE_HZ)
    return Expected(rate_hz=rate_hz, hold_s=_UNDECLARED_HOLD_S, rectified=rectified)


def _contents(reader: Bag) -> str:
    counts: Counter[tuple[bool, str, str]] = Counter()
    for each in reader.connections:
        foreign = not any(each.msgtype in kinds for kinds in TYPES.values())
        counts[foreign, each.topic, each.msgtype.rpartition("/")[2]] += each.msgcount
    lines = [f"\n  {topic} ({count} {kind})" for (_, topic, kind), count in sorted(counts.items())]
    more = f"\n  and {len(lines) - _MOST_LISTED} more" if len(lines) > _MOST_LISTED else ""
    return f"The bag holds:{''.join(lines[:_MOST_LISTED]) or ' nothing.'}{more}"
