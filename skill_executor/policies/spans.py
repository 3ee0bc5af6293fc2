"""The shapes of a policy's inputs, and the range of its actions."""

import math
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.policies.channels import normalized, scale_of, size_of
from skill_executor.policies.observing import Body
from skill_executor.policies.schema import Channel, Policy
from twinloop_types.geometry import Array

_FARTHEST_M, _STEP_M = 2.0, 0.05


def observation_shapes(policy: Policy, profile: Profile) -> dict[str, tuple[tuple[int, ...], Any]]:
    """By key, each with its type."""
    found: dict[str, tuple[tuple[int, ...], Any]] = {}
    for each in policy.observation:
        size = size_of(each, len(profile.arm.names)) + sum(found.get(each.its_key, [()])[0])
        is_bytes = each.size_px and each.unit != "1"
        found[each.its_key] = (
            (*(each.size_px or ())[::-1], size),
            np.uint8 if is_bytes else np.float32,
        )
    return found


def action_span(policy: Policy, profile: Profile) -> Array:
    """The least and the greatest row."""
    spans = [normalized(e, _span(e, policy, profile) / scale_of(e)) for e in policy.action]
    return np.concatenate(spans, axis=1)


def _span(channel: Channel, policy: Policy, profile: Profile) -> Array:
    body, arm, signs = Body.of(profile), profile.arm, np.array([[-1.0], [1.0]])
    if channel.name == "joints" and not channel.relative:
        return arm.per_joint("range_rad").T[:, body.order(channel)]
    speed_rad_s = profile.control.joint_speed_rad_s
    most_rad = speed_rad_s / policy.rate_hz
    spans = {
        "joints": signs * most_rad,
        "joint_velocities": signs * speed_rad_s,
        "tool_position": signs * (_STEP_M if channel.relative else _FARTHEST_M),
        "tool_rotation": signs * (math.pi if channel.unit != "1" else 1),
        "gripper_gap": np.array(body.gaps_m)[:, None],
    }
    return np.tile(spans.get(channel.name, signs.clip(0)), size_of(channel, len(arm.names)))
