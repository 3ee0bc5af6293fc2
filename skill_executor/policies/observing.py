"""Turns what the cell senses into a policy's inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from hardware_profiles.schema import Profile
from skill_executor.policies import rotations
from skill_executor.policies.channels import CELL, TOOL, normalized, scale_of
from skill_executor.policies.schema import PROMPT, Channel, Policy
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import Picture

_IMAGE_S = 0.5

Inputs = dict[str, Any]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Body:
    """All that a policy's channels depend on, of a robot."""

    joints: tuple[str, ...]
    gaps_m: tuple[float, float] = (0.0, 1.0)
    """Closed, and open."""

    @classmethod
    def of(cls, profile: Profile) -> Self:
        if not (gripper := profile.maybe_gripper):
            return cls(profile.arm.names)
        return cls(profile.arm.names, (gripper.opening[-1][1], gripper.max_gap_m))

    def order(self, channel: Channel) -> list[int]:
        return [self.joints.index(name) for name in channel.joints or self.joints]


@dataclass(frozen=True, eq=False, kw_only=True)
class Sensed:
    joints_rad: Array
    joints_rad_s: Array
    gap_m: float
    tool: Pose = IDENTITY
    wrench: Array = field(default_factory=lambda: np.zeros(6))
    """On the tool and about it, in the cell's axes."""
    touch_n: tuple[float, float] = (0.0, 0.0)
    """The squeeze and the shear."""
    poses: Mapping[str, Pose] = field(default_factory=dict)
    """Of the entities and the frames that the policy names."""
    images: Mapping[str, Pixels] = field(default_factory=dict)

    def frame(self, name: str | None) -> Pose:
        return IDENTITY if name in (None, CELL) else self.tool if name == TOOL else self.poses[name]


def stale_camera(
    policy: Policy, profile: Profile, pictures: Mapping[str, Picture], now_s: float
) -> str | None:
    for name in (each.camera for each in policy.observation if each.camera):
        most_s = _IMAGE_S + 2 / profile.cameras[name].rate_hz
        if name not in pictures or now_s - pictures[name].heard_s > most_s:
            return name
    return None


def with_pictures(
    policy: Policy, profile: Profile, sensed: Sensed, pictures: Mapping[str, Picture], now_s: float
) -> Callable[[], Inputs]:
    """What makes the inputs, later, from the pictures as they are now. Both raise FaultError."""
    if stale := stale_camera(policy, profile, pictures, now_s):
        topic = profile.cameras[stale].color_topic
        raise FaultError(FaultCode.SENSOR_STALE, f"no fresh image for the policy from {topic}")
    if np.isnan(sensed.gap_m) and any(e.name.startswith("gripper") for e in policy.observation):
        raise FaultError(FaultCode.SENSOR_STALE, "the gripper is not reporting its position")
    wanted = {each.camera: pictures[each.camera] for each in policy.observation if each.camera}

    def inputs() -> Inputs:
        try:
            images = {name: each.rgb() for name, each in wanted.items()}
        except ValueError as error:
            raise FaultError(FaultCode.SENSOR_STALE, f"a bad image: {error}") from error
        return inputs_for(policy, Body.of(profile), replace(sensed, images=images))

    return inputs


def inputs_for(policy: Policy, body: Body, sensed: Sensed) -> Inputs:
    values = [in_si(each, body, sensed) for each in policy.observation]
    scaled = [
        value if each.unit in (None, "byte") else value / scale_of(each)
        for each, value in zip(policy.observation, values, strict=True)
    ]
    return keyed(policy, scaled)


def keyed(policy: Policy, values: Sequence[np.ndarray]) -> Inputs:
    """`values` has each observation's, in its own unit."""
    parts: dict[str, list[np.ndarray]] = {}
    for channel, value in zip(policy.observation, values, strict=True):
        plain = value if value.dtype == np.uint8 else normalized(channel, value).astype(np.float32)
        parts.setdefault(channel.its_key, []).append(plain)
    inputs: Inputs = {key: np.concatenate(each) for key, each in parts.items()}
    return inputs if policy.prompt is None else inputs | {PROMPT: policy.prompt}


def in_si(channel: Channel, body: Body, sensed: Sensed) -> np.ndarray:
    name = channel.name
    if name == "image":
        return fitted(sensed.images[channel.camera or ""], channel)
    if name in ("joints", "joint_velocities"):
        return (sensed.joints_rad if name == "joints" else sensed.joints_rad_s)[body.order(channel)]
    if name == "wrench":
        return (sensed.wrench.reshape(2, 3) @ sensed.frame(channel.frame).rotation).ravel()
    if channel.frame:
        pose = sensed.frame(channel.frame).inverse() @ sensed.frame(channel.entity or TOOL)
        return rotations.written(pose.rotation, channel.form) if channel.form else pose.position_m
    values = {
        "gripper_closed": [np.interp(sensed.gap_m, body.gaps_m, (1, 0))],
        "gripper_gap": [sensed.gap_m],
        "touch": sensed.touch_n,
    }
    return np.array(values.get(name, [0] * (channel.size or 0)), float)


def fitted(rgb: Pixels, channel: Channel) -> Pixels:
    """By default with black bars, as openpi's own policies were trained."""
    assert channel.size_px
    resize: Any = {"crop": ImageOps.fit, "stretch": Image.Image.resize}.get(
        channel.fit or "", ImageOps.pad
    )
    return np.asarray(resize(Image.fromarray(rgb), channel.size_px, Image.Resampling.BILINEAR))
