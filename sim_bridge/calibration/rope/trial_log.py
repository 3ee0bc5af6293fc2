"""What the cell sensed during one run, from its bag. The plant's topics are never opened."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twinloop_io.bags import TRIAL_PREFIX, bag_messages, open_bag
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask, Pose

MAX_MESSAGES = 1_000_000
_NEEDED = ("tool", "gap_m", "rope", "rope_visible", "rope_diameter_m", "events")
_FELT = ("normal_n", "shear_n")


@dataclass(frozen=True, eq=False)
class Sighting:
    time_s: float
    """The image was taken no earlier."""
    points_m: Array
    visible: Mask
    diameter_m: float


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialLog:
    path: Path
    times_s: Array
    tools: list[Pose]
    gaps_m: Array
    normals_n: Array
    shears_n: Array
    steps: list[str]
    """These five are at `times_s`."""
    sightings: list[Sighting]
    seed: int | None
    """Of the plant's scene, so that it can be kept out of campaigns."""


def read_trial_log(path: Path) -> TrialLog:
    heard: dict[str, list[tuple[float, Any]]] = defaultdict(list)
    with open_bag(path) as reader:
        wanted = {TRIAL_PREFIX + name for name in (*_NEEDED, *_FELT)}
        links = [each for each in reader.connections if each.topic in wanted]
        if absent := {TRIAL_PREFIX + name for name in _NEEDED} - {each.topic for each in links}:
            raise InputError(
                f"{path}: it has no {min(absent)}. Record one with "
                "`twinloop run probe_rope --record FOLDER`."
            )
        if sum(each.msgcount for each in links) > MAX_MESSAGES:
            raise InputError(f"{path}: over {MAX_MESSAGES:,} messages. Give a shorter recording.")
        for topic, time_s, message in bag_messages(path, reader, links):
            heard[topic.removeprefix(TRIAL_PREFIX)].append((time_s, message))
    try:
        return _assembled(path, heard)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its messages are damaged ({error}). Record it again.") from error


def _assembled(path: Path, heard: dict[str, list[tuple[float, Any]]]) -> TrialLog:
    times_s = np.array([_stamp_s(message) for _, message in heard["tool"]])
    arrived_s = np.array([time_s for time_s, _ in heard["tool"]])
    if len(back := np.flatnonzero(np.diff(times_s) < 0)):
        raise InputError(
            f"{path}: time runs backwards, {times_s[back[0]] - times_s[0]:.2f} s in. "
            "Record each run on its own."
        )

    def series(name: str) -> Array:
        pairs = [(time_s, message.data) for time_s, message in heard[name]]
        return np.interp(arrived_s, *np.transpose(pairs)) if pairs else np.nan * times_s

    events = [(time_s, json.loads(message.data)) for time_s, message in heard["events"]]
    steps = [(-np.inf, ""), *((t, each["step"]) for t, each in events if each["event"] == "step")]
    places = np.searchsorted([time_s for time_s, _ in steps], arrived_s, "right") - 1
    ropes = zip(heard["rope"], heard["rope_visible"], heard["rope_diameter_m"], strict=False)
    return TrialLog(
        path=path,
        times_s=times_s,
        tools=[_pose(message.pose) for _, message in heard["tool"]],
        gaps_m=series("gap_m"),
        normals_n=series("normal_n"),
        shears_n=series("shear_n"),
        steps=[steps[place][1] for place in places],
        sightings=[
            Sighting(
                _stamp_s(cloud),
                np.frombuffer(cloud.data, "<f4").reshape(len(seen.data), 3).astype(float),
                np.asarray(seen.data) > 0,
                size.data,
            )
            for (_, cloud), (_, seen), (_, size) in ropes
            if cloud.width
        ],
        seed=next((int(each["seed"]) for _, each in events if each["event"] == "scene"), None),
    )


def _stamp_s(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def _pose(pose: Any) -> Pose:
    place, turn = pose.position, pose.orientation
    return Pose.from_quat([place.x, place.y, place.z], [turn.x, turn.y, turn.z, turn.w])
