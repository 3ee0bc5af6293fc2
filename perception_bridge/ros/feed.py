"""Subscriptions to some of a profile's sensors, which remember when each was last heard."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from twinloop_io.ros import qos
from twinloop_io.ros.node import CellNode


class Feed:
    def __init__(
        self, node: CellNode, profile: Profile, streams: Mapping[str, tuple[type, int]]
    ) -> None:
        """`streams` has each one's type and queue, by its key. Undeclared ones are left out."""
        self._topics = {key: topic for key, topic in profile.topics().items() if key in streams}
        self._inboxes = {
            key: node.inbox(
                streams[key][0], topic, qos_for(profile, topic, qos.sensor(streams[key][1]))
            )
            for key, topic in self._topics.items()
        }
        self._heard_s = dict.fromkeys(self._topics, -math.inf)

    def take(
        self, key: str, now_s: float, convert: Callable[[Any], Any] = lambda m: m
    ) -> list[Any]:
        values = list(self._inboxes[key].read(convert)) if key in self._inboxes else []
        if values:
            self._heard_s[key] = now_s
        return values

    def ages_s(self, now_s: float) -> dict[str, float]:
        """By topic."""
        return {self._topics[key]: now_s - heard_s for key, heard_s in self._heard_s.items()}
