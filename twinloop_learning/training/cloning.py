"""Fits a network to samples, with torch."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch

from skill_executor.learned.interface import action_columns
from skill_executor.policies.layers import Layers
from skill_executor.policies.schema import Policy
from twinloop_learning.network import Network, statistics
from twinloop_types.geometry import Array

_STEPS, _BATCH, _RATE, _DECAY = 1500, 256, 0.01, 0.05
_TUNING_RATE, _TUNING_SPREAD = 0.001, 1.0


def as_stored(values: Array) -> Array:
    """So that the policy which practises is the very one that a pack would hold."""
    return values.astype(np.float32).astype(float)


def untrained(policy: Policy, hidden: tuple[int, ...], random: np.random.Generator) -> Network:
    widths = [
        sum(each.size or 0 for each in policy.observation),
        *hidden,
        len(action_columns(policy)),
    ]
    layers = [
        (as_stored(random.normal(0, inputs**-0.5, (outputs, inputs))), np.zeros(outputs))
        for inputs, outputs in pairwise(widths)
    ]
    return Network(policy, tuple(layers))


def cloned(
    start: Network, observations: Array, actions: Array, seed: int, *, tuning: bool = False
) -> Network:
    """With `tuning`, it is also held to its old answers around the samples, which may be few."""
    torch.set_num_threads(1)  # More would change the sums' order, and so the result.
    policy, random = start.policy, torch.Generator().manual_seed(seed)
    (seen_mean, seen_std), (mean, std) = map(statistics, (policy.observation, policy.action))
    inputs = torch.tensor((observations - seen_mean) / seen_std, dtype=torch.float32)
    wanted = torch.tensor((actions[:, action_columns(policy)] - mean) / std, dtype=torch.float32)
    old, new = _tensors(start.layers), _tensors(start.layers)
    parameters = [each.requires_grad_() for layer in new for each in layer]
    optimizer = torch.optim.AdamW(
        parameters, _TUNING_RATE if tuning else _RATE, weight_decay=_DECAY
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    error = torch.nn.SmoothL1Loss(beta=0.2)  # A few odd labels must not bend the rest.
    for _ in range(_STEPS):
        rows = torch.randint(len(inputs), (_BATCH,), generator=random)
        loss = error(_forward(new, inputs[rows]), wanted[rows])
        if tuning:
            noise = torch.randn(inputs[rows].shape, generator=random)
            around = inputs[rows] + _TUNING_SPREAD * noise
            loss = loss + error(_forward(new, around), _forward(old, around)) / 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    arrays = [each.detach().numpy().astype(float) for each in parameters]
    return Network(policy, tuple(zip(arrays[::2], arrays[1::2], strict=True)))


def _tensors(layers: Layers) -> list[list[Any]]:
    return [[torch.tensor(each, dtype=torch.float32) for each in layer] for layer in layers]


def _forward(layers: list[list[Any]], values: Any) -> Any:
    for number, (weight, bias) in enumerate(layers):
        values = torch.nn.functional.linear(torch.tanh(values) if number else values, weight, bias)
    return values
