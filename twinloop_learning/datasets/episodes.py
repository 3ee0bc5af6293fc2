"""A recording as a policy would have seen it, with the actions that would repeat it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.recording import IMAGE_PERIOD_S, image_topic
from qualification.reports.trial_bag import TrialBag
from skill_executor.policies.channels import CELL, normalized, scale_of
from skill_executor.policies.observing import Body, Sensed, in_si, inputs_for
from skill_executor.policies.schema import Channel, Policy
from twinloop_io.image_messages import decode_color
from twinloop_types.errors import InputError
from twinloop_types.estimates import Purchase
from twinloop_types.geometry import Pose

ACTION = "action"
_NOT_RECORDED = ("wrench", "entity_position", "entity_rotation")
_STILL_RAD_S, _STILL_M_S = 0.01, 0.002
_PAUSE_S, _LAST_PAUSE_S = 0.2, 1.0
"""A policy that is shown a long pause, with nothing to end it, learns to wait for good."""

Frame = dict[str, np.ndarray]


@dataclass(frozen=True)
class Episode:
    name: str
    frames: Iterator[Frame]


def why_not_exported(policy: Policy) -> Iterator[str]:
    if policy.rate_hz % 1:
        yield "has a rate_hz that is no whole number, as LeRobot's must be"
    for each in (*policy.observation, *policy.action):
        if each.name in _NOT_RECORDED or each.frame not in (None, CELL):
            yield f"has the channel {each.name}, which in that frame a recording does not hold"
        if each.relative or (each.name == "image" and each.unit == "1"):
            yield f"has a {each.name} that is relative or scaled, which is for its trainer to do"


def episode_of(path: Path, policy: Policy, profile: Profile, *, pauses: bool) -> Episode:
    recording = _Recording(path, policy, profile)
    return Episode(path.resolve().name, recording.frames(pauses=pauses))


class _Recording:
    def __init__(self, path: Path, policy: Policy, profile: Profile) -> None:
        self._bag = bag = TrialBag(path, skipped=("plant/", "rope", "twin_rope"))
        self._path, self._policy, self._body = path, policy, Body.of(profile)
        times_s, states = zip(*bag.timed("joints"), strict=True)
        if tuple(states[0].name) != profile.arm.names:
            raise InputError(f"{path}: its arm is not that of {profile.name}. Give its --profile.")
        self._times_s, self._rows_rad = np.array(times_s), np.array([e.position for e in states])
        self._felt = [(-np.inf, ""), *((t, each["purchase"]) for t, each in bag.events("purchase"))]
        self._cameras = policy.cameras
        for name in self._cameras:
            count = len(bag.timed(image_topic(name)))
            if count <= 2 + bag.duration_s / IMAGE_PERIOD_S:
                raise InputError(
                    f"{path}: it has {count} images from the camera {name} in {bag.duration_s:.0f} "
                    "s, which is too few to learn from. Record it again, with --every-image."
                )

    def frames(self, *, pauses: bool) -> Iterator[Frame]:
        period_s = 1 / self._policy.rate_hz
        first_s = max((self._bag.timed(image_topic(n))[0][0] for n in self._cameras), default=0.0)
        times_s = np.arange(max(first_s, 0.0), self._bag.duration_s, period_s)
        sensed = [*map(self._sensed, times_s)]
        moves = [
            np.abs(each.joints_rad_s).max() > _STILL_RAD_S
            or abs(each.gap_m - self._sensed(time_s - period_s).gap_m) > _STILL_M_S * period_s
            for time_s, each in zip(times_s, sensed, strict=True)
        ]
        if not any(moves):
            raise InputError(f"{self._path}: nothing moves in it. Leave it out.")
        moving_s = times_s[moves]
        near = np.abs(times_s[:, None] - moving_s).min(axis=1) <= _PAUSE_S / 2 + period_s / 2
        after = (times_s > moving_s[-1]) & (times_s <= moving_s[-1] + _LAST_PAUSE_S)
        kept = np.flatnonzero(near | after | pauses).tolist()
        for row, following in zip(kept, [*kept[1:], kept[-1]], strict=True):
            inputs = inputs_for(self._policy, self._body, self._seen(sensed[row], times_s[row]))
            inputs.pop("prompt", None)
            ordered = replace(sensed[following], gap_m=self._ordered_m(times_s[following]))
            done = times_s[row] > moving_s[-1]
            action = np.concatenate([self._acted(e, ordered, done) for e in self._policy.action])
            frame = inputs | {ACTION: action.astype(np.float32)}
            if not all(np.isfinite(each).all() for each in frame.values()):
                raise InputError(
                    f"{self._path}: a sensor was silent at {times_s[row]:.1f} s. Leave it out."
                )
            yield frame

    def _acted(self, channel: Channel, ordered: Sensed, done: bool) -> np.ndarray:
        values = (
            np.array([float(done)])
            if channel.name == "done"
            else in_si(channel, self._body, ordered)
        )
        return normalized(channel, values / scale_of(channel))

    def _joints_rad(self, time_s: float) -> np.ndarray:
        return np.array([np.interp(time_s, self._times_s, each) for each in self._rows_rad.T])

    def _number(self, topic: str, time_s: float) -> float:
        return float(message.data) if (message := self._bag.at(topic, time_s)) else np.nan

    def _sensed(self, time_s: float) -> Sensed:
        pose: Any = self._bag.at("tool", time_s).pose
        place, turn, period_s = pose.position, pose.orientation, 1 / self._policy.rate_hz
        return Sensed(
            joints_rad=(joints_rad := self._joints_rad(time_s)),
            joints_rad_s=(joints_rad - self._joints_rad(time_s - period_s)) / period_s,
            gap_m=self._number("gap_m", time_s),
            tool=Pose.from_quat((place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w)),
            touch_n=(self._number("normal_n", time_s), self._number("shear_n", time_s)),
        )

    def _seen(self, sensed: Sensed, time_s: float) -> Sensed:
        try:
            images = {n: decode_color(self._bag.at(image_topic(n), time_s)) for n in self._cameras}
        except ValueError as error:
            raise InputError(
                f"{self._path}: an image is damaged ({error}). Leave it out."
            ) from error
        return replace(sensed, images=images)

    def _ordered_m(self, time_s: float) -> float:
        """Fingers that were only told a part's own width would not squeeze it."""
        if [word for at_s, word in self._felt if at_s <= time_s][-1] in (
            Purchase.HELD,
            Purchase.SLIPPING,
        ):
            return self._body.gaps_m[0]
        return self._number(
            "gap_command_m" if self._bag.timed("gap_command_m") else "gap_m", time_s
        )
