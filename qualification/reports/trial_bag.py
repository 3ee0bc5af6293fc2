"""A trial's bag, as series that can be looked up at any time."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from twinloop_io.bags import TRIAL_PREFIX, bag_messages, open_bag
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_MESSAGES = 1_000_000
_STARTING_S = 0.05
"""A recording's topics do not all begin in the same tick."""
_UNUSED = ("tool", "plant/qpos")


class TrialBag:
    """Times run from the arm's first state. A topic that an older bag lacks is empty."""

    def __init__(self, path: Path, skipped: tuple[str, ...] = _UNUSED) -> None:
        """Topics that begin as one in `skipped` does are not read."""
        self._messages: dict[str, list[Any]] = defaultdict(list)
        times_s: dict[str, list[float]] = defaultdict(list)
        with open_bag(path) as reader:
            links = [
                link
                for link in reader.connections
                if link.topic.startswith(TRIAL_PREFIX)
                and not link.topic.removeprefix(TRIAL_PREFIX).startswith(skipped)
            ]
            if sum(link.msgcount for link in links) > MAX_MESSAGES:
                raise InputError(
                    f"{path}: over {MAX_MESSAGES:,} messages. Give a shorter recording."
                )
            for topic, time_s, message in bag_messages(path, reader, links) if links else ():
                if message is not None:
                    self._messages[name := topic.removeprefix(TRIAL_PREFIX)].append(message)
                    times_s[name].append(time_s)
        if not times_s["joints"]:
            raise InputError(
                f"{path}: it has no {TRIAL_PREFIX}joints. Give a campaign's recording, or one "
                "that --record made."
            )
        self._times_s = {
            name: np.subtract(each, times_s["joints"][0]) for name, each in times_s.items()
        }
        self.duration_s = float(self._times_s["joints"][-1])

    def timed(self, topic: str) -> list[tuple[float, Any]]:
        return list(
            zip(self._times_s.get(topic, np.empty(0)).tolist(), self._messages[topic], strict=True)
        )

    def at(self, topic: str, time_s: float) -> Any:
        """The latest message, or the first; None if there is none."""
        if not (messages := self._messages[topic]):
            return None
        return messages[max(int(np.searchsorted(self._times_s[topic], time_s + 1e-6)) - 1, 0)]

    def points_m(self, topic: str, time_s: float) -> Array:
        """None before the first have come."""
        begun = self._messages[topic] and self._times_s[topic][0] <= time_s + _STARTING_S
        cloud = self.at(topic, time_s) if begun else None
        return np.frombuffer(cloud.data if cloud else b"", "<f4").reshape(-1, 3).astype(float)

    def peaks(self, topic: str, times_s: Array) -> Array:
        """The greatest value since the time before, so that thinning hides no spike."""
        peaks = np.full(len(times_s), np.nan)
        if messages := self._messages[topic]:
            places = np.searchsorted(times_s, self._times_s[topic] - 1e-6).clip(
                max=len(times_s) - 1
            )
            np.fmax.at(peaks, places, [each.data for each in messages])
        return peaks

    def events(self, kind: str, topic: str = "events") -> list[tuple[float, dict[str, Any]]]:
        said = ((max(time_s, 0.0), json.loads(each.data)) for time_s, each in self.timed(topic))
        return [(time_s, event) for time_s, event in said if event["event"] == kind]
