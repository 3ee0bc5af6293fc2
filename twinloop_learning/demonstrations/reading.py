"""A demonstration from a bag. Neither the plant's topics nor the steps' names are used."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qualification.fixtures_event import fixtures_in
from qualification.ledger.files import file_hash
from sim_bridge.calibration.rope.trial_log import MAX_MESSAGES, read_trial_log
from twinloop_io.bags import TRIAL_PREFIX, bag_messages, open_bag
from twinloop_learning.demonstrations.demonstration import Demonstration, Glimpse, Track
from twinloop_learning.demonstrations.qualified import QualificationTrials
from twinloop_types.errors import InputError
from twinloop_types.estimates import Purchase

BY_HAND = "demonstration"
"""The event that begins a recording in which someone else moves the arm."""
_STORAGE = (".mcap", ".db3")
_SENSED = {"tool": "the arm", "rope": "a camera's estimate of the rope"}

Events = dict[str, list[tuple[float, dict[str, Any]]]]


def bags_in(paths: Sequence[Path]) -> list[Path]:
    """Each path is a bag, or a folder of them."""
    found: list[Path] = []
    for path in paths:
        inside = [*filter(_is_bag, _listed(path))] if path.is_dir() else []
        if inside and (loose := _storage(path)):
            raise InputError(f"{loose[0]}: it lies loose among bags. Give it a folder of its own.")
        if not path.is_dir() or _storage(path):
            found.append(path)
        elif inside:
            found += inside
        else:
            raise InputError(f"{path}: there is no bag in it. Give a bag, or a folder of bags.")
    return list({path.resolve(): path for path in found}.values())


def _is_bag(path: Path) -> bool:
    """Even one that has lost its storage, so that it is refused and not passed over."""
    return path.is_dir() and bool(_storage(path) or (path / "metadata.yaml").exists())


def read_example(path: Path, trials: QualificationTrials) -> Demonstration | str:
    """One to learn from, or else why its run is none. A qualification trial is refused."""
    return why_no_example(path, trials) or read_demonstration(path)


def why_no_example(path: Path, trials: QualificationTrials) -> str | None:
    events, _ = _events(path)
    trials.refuse_files(path, map(file_hash, _storage(path)))
    trials.refuse_recording(path, {kind: said[-1][1] for kind, said in events.items()})
    return _failure(events)


def read_demonstration(path: Path) -> Demonstration:
    events, topics = _events(path)
    hashes = [file_hash(file) for file in _storage(path)]
    for topic, what in _SENSED.items():
        if TRIAL_PREFIX + topic not in topics:
            raise InputError(
                f"{path}: it has no {TRIAL_PREFIX}{topic}, which is {what}. Record with `twinloop "
                "demos record` or --record, on a cell that `twinloop doctor` passes."
            )
    log = read_trial_log(path)
    track = Track(
        log.times_s,
        np.array([tool.position_m for tool in log.tools]),
        np.array([tool.rotation for tool in log.tools]),
        log.gaps_m,
    )
    track = track.rows(np.isfinite(track.gaps_m) & np.isfinite(track.positions_m).all(axis=1))
    if len(track) < 2:
        raise InputError(f"{path}: the gripper was never heard. Check it with `twinloop doctor`.")
    glimpses = [
        Glimpse(track.row_at(each.time_s), each.points_m, float(each.visible.mean()))
        for each in log.sightings
        if len(each.points_m) > 1 and np.isfinite(each.points_m).all()
    ]
    try:
        felt = [(-np.inf, "none"), *((t, each["purchase"]) for t, each in events["purchase"])]
        latest = np.searchsorted([time_s for time_s, _ in felt], track.times_s, "right") - 1
        held = np.array([word in (Purchase.HELD, Purchase.SLIPPING) for _, word in felt])
        # A cell's own announcement may come a moment after the recording has begun.
        declared = events["fixtures"][-1][1] if events["fixtures"] else {}
        return Demonstration(
            name=path.resolve().name,
            sha256=hashes[0] if len(hashes) == 1 else _hash_of(hashes),
            seed=log.seed,
            track=track,
            holding=held[latest],
            glimpses=glimpses,
            fixtures=fixtures_in(declared),
            goal=dict(events["goal"][-1][1]["parameters"]) if events["goal"] else {},
            failure=_failure(events),
        )
    except (LookupError, TypeError, ValueError) as error:
        raise _damaged(path, error) from error


def seed_of(path: Path) -> int | None:
    scenes = _events(path)[0]["scene"]
    try:
        return int(scenes[0][1]["seed"]) if scenes else None
    except (LookupError, TypeError, ValueError) as error:
        raise _damaged(path, error) from error


def _failure(events: Events) -> str | None:
    if events[BY_HAND]:
        return None
    if not events["result"]:
        return "its run has no result"
    result = events["result"][-1][1]
    if (outcome := result.get("outcome")) != "succeeded":
        return f"its run's outcome is {outcome}"
    return None if result.get("judged_success", True) else "the judge failed its run"


def _events(path: Path) -> tuple[Events, set[str]]:
    events: Events = defaultdict(list)
    with open_bag(path) as reader:
        wanted = (TRIAL_PREFIX + "events", TRIAL_PREFIX + "given")
        links = [link for link in reader.connections if link.topic in wanted]
        if sum(link.msgcount for link in links) > MAX_MESSAGES:
            raise InputError(f"{path}: over {MAX_MESSAGES:,} messages. Give a shorter recording.")
        for _, time_s, message in bag_messages(path, reader, links) if links else ():
            try:
                event = json.loads(message.data)
                events[event["event"]].append((time_s, event))
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise _damaged(path, error) from error
        return events, {link.topic for link in reader.connections}


def _storage(path: Path) -> list[Path]:
    folder = path.parent if path.name == "metadata.yaml" else path
    files = _listed(folder) if folder.is_dir() else [path]
    return [file for file in files if file.suffix in _STORAGE and file.is_file()]


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise InputError(
            f"{folder}: cannot read it ({error.strerror}). Check its owner."
        ) from error


def _hash_of(hashes: Sequence[str]) -> str:
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: its events are damaged ({error!r:.200}). Record it again.")
