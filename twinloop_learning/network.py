"""A policy as it is trained: its conventions, and linear layers with tanh between them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skill_executor.learned.interface import action_from, inputs_from
from skill_executor.learned.observation import Observation
from skill_executor.policies.layers import Layers, as_onnx, layers_of, named
from skill_executor.policies.onnx_model import OnnxModel, session_of
from skill_executor.policies.schema import Channel, Policy
from twinloop_types.geometry import Array


def statistics(channels: Sequence[Channel]) -> tuple[Array, Array]:
    """Each value's mean and standard deviation."""
    means = [np.broadcast_to(each.mean or 0.0, each.size or 0) for each in channels]
    stds = [np.broadcast_to(each.std or 1.0, each.size or 0) for each in channels]
    return np.concatenate(means), np.concatenate(stds)


@dataclass(frozen=True, eq=False)
class Network:
    policy: Policy
    layers: Layers

    @classmethod
    def of(cls, place: str, policy: Policy, weights: Mapping[str, Array]) -> Self:
        return cls(policy, layers_of(place, policy, weights))

    @property
    def weights(self) -> dict[str, Array]:
        return named(self.layers)

    @cached_property
    def onnx(self) -> bytes:
        return as_onnx(self.layers)

    @cached_property
    def version(self) -> str:
        """Stored runs name their networks by it, so it does not follow the weights' file name."""
        policy = self.policy.model_copy(update={"weights": "policy.safetensors"})
        conventions = policy.model_dump_json(exclude_defaults=True).encode()
        return hashlib.sha256(
            b"".join([conventions, *map(bytes, self.weights.values())])
        ).hexdigest()[:12]

    def act(self, observed: Observation) -> Array:
        inputs = {"observation": np.concatenate([*inputs_from(self.policy, observed).values()])}
        return action_from(self.policy, OnnxModel(session_of(self.onnx)).infer(inputs))
