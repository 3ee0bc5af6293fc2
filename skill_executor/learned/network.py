"""A policy that can be run: its conventions, and linear layers with tanh between them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skill_executor.learned.interface import ACTIONS, PolicyInterface
from skill_executor.learned.observation import SIGNALS, Observation, signal_values
from skill_executor.packs.policies import Channel, Policy
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_WEIGHTS = 1_000_000
"""It runs inside the executor's tick."""

Layers = tuple[tuple[Array, Array], ...]
"""Each one's weight, shape (outputs, inputs), and bias."""


def misfit(policy: Policy, interface: type[PolicyInterface]) -> str | None:
    """A policy that was trained on other units or axes would run, and act wrongly."""
    signals = {name: (signal.size, signal.unit) for name, signal in SIGNALS.items()}
    for channels, known in ((policy.observation, signals), (policy.action, ACTIONS)):
        names = [channel.name for channel in channels]
        for channel in channels:
            if channel.name not in known or names.count(channel.name) > 1:
                return f"has the channel {channel.name!r:.60}; use once each of {', '.join(known)}"
            size, unit = known[channel.name]
            if (channel.size, channel.unit, channel.frame) != (size, unit, interface.FRAME):
                frame = interface.FRAME
                return f"must give {channel.name} size {size}, unit {unit!r} and frame {frame}"
    return None


def statistics(channels: Sequence[Channel]) -> tuple[Array, Array]:
    """Each value's mean and standard deviation."""
    means = [np.broadcast_to(each.mean, each.size) for each in channels]
    stds = [np.broadcast_to(each.std, each.size) for each in channels]
    return np.concatenate(means), np.concatenate(stds)


def action_columns(policy: Policy) -> list[int]:
    """Where the policy's outputs go in an interface's action."""
    columns = {"tool_shift": [0, 1, 2], "tool_turn": [3]}
    return [column for channel in policy.action for column in columns[channel.name]]


@dataclass(frozen=True, eq=False)
class Network:
    policy: Policy
    layers: Layers

    @classmethod
    def of(cls, place: str, policy: Policy, weights: Mapping[str, Array]) -> Self:
        names = [(f"layers.{n}.weight", f"layers.{n}.bias") for n in range(len(weights) // 2)]
        if set(weights) != {name for pair in names for name in pair}:
            raise InputError(f"{place}: name the tensors layers.0.weight, layers.0.bias and so on.")
        if sum(each.size for each in weights.values()) > MAX_WEIGHTS:
            raise InputError(f"{place}: it has over {MAX_WEIGHTS} weights. Train a smaller one.")
        width = sum(channel.size for channel in policy.observation)
        for weight, bias in names:
            if weights[bias].ndim != 1 or weights[weight].shape != (len(weights[bias]), width):
                raise InputError(f"{place}: {weight} must take {width} values to its bias's size.")
            width = len(weights[bias])
        if width != len(action_columns(policy)):
            raise InputError(f"{place}: it gives {width} values. Make `action` agree with it.")
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise InputError(f"{place}: a weight is not a number. Train it again.")
        return cls(policy, tuple((weights[weight], weights[bias]) for weight, bias in names))

    @property
    def weights(self) -> dict[str, Array]:
        return {
            f"layers.{number}.{kind}": np.ascontiguousarray(values, np.float32)
            for number, layer in enumerate(self.layers)
            for kind, values in zip(("weight", "bias"), layer, strict=True)
        }

    @cached_property
    def version(self) -> str:
        content = [self.policy.model_dump_json().encode(), *map(bytes, self.weights.values())]
        return hashlib.sha256(b"".join(content)).hexdigest()[:12]

    def act(self, observed: Observation) -> Array:
        policy, action = self.policy, np.zeros(4)
        mean, std = statistics(policy.observation)
        values = (signal_values(observed, [each.name for each in policy.observation]) - mean) / std
        for number, (weight, bias) in enumerate(self.layers):
            values = weight @ (np.tanh(values) if number else values) + bias
        mean, std = statistics(policy.action)
        action[action_columns(policy)] = mean + std * values
        return action
