"""Fits the network to tracked tosses, through its own rollouts.

A tracker's velocities are too rough to give the acceleration over one step, so the loss is on the
poses along a stretch of a toss.
"""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from hardware_profiles.calibration.contact import ContactCalibration
from sim_bridge.batch.interface import Tensor
from sim_bridge.calibration.contact.toss import Toss
from sim_bridge.calibration.fit import Progress
from sim_bridge.surrogate.motion import STEP_S, Motion
from sim_bridge.surrogate.network import Weights, weight_shapes
from sim_bridge.surrogate.scenes import recorded_box
from sim_bridge.surrogate.stepping import roll_out, side_by_side
from sim_bridge.surrogate.tosses import resampled, untracked
from sim_bridge.surrogate.training import descend, differences
from twinloop_types.geometry import Array

TABLE_WEIGHTS = tuple(name for name in weight_shapes() if "table" in name)
"""Tosses say nothing of how one body meets another, so that is left as it was taught."""
_STRETCHES, _STEPS = 64, 50
"""Short stretches start from a tracker's rough velocity, and teach a friction that is wrong."""
_FROM_RELEASE = 0.6
"""The share of stretches that start where a prediction does."""
_RATE = 4e-3
_FINE_M = 0.003
_MOST_PULL = 3.0
"""Of one stretch on the weights, as a multiple of the median's."""


def fit_tosses(
    weights: Weights,
    changed: Collection[str],
    calibration: ContactCalibration,
    tosses: Sequence[Toss],
    updates: int,
    seed: int,
    progress: Progress,
) -> dict[str, Tensor]:
    random, like = np.random.default_rng(seed), weights["lead"]
    bodies, pairs = side_by_side([recorded_box(calibration)], _STRETCHES)
    ahead_s = STEP_S * np.arange(_STEPS + 1)

    def stretch() -> Array:
        toss = tosses[int(random.integers(len(tosses)))]
        rows = max(np.searchsorted(toss.times_s, toss.times_s[-1] - ahead_s[-1]), 1)
        start_s = toss.times_s[random.integers(rows) * (random.random() > _FROM_RELEASE)]
        return resampled(toss.times_s, toss.states, start_s + ahead_s)

    def loss(weights: Weights, _: int) -> Tensor:
        states = untracked(calibration, np.stack([stretch() for _ in range(_STRETCHES)], axis=1))
        first, *later = (Motion.of(each).with_table().tensors(like) for each in states)
        motions = roll_out(weights, bodies, pairs, first, [None] * _STEPS)
        errors_m: list[Tensor] = []
        for seen, predicted in zip(later, motions, strict=True):
            errors_m += differences(bodies, predicted, seen)[:2]
            for part in predicted:
                if part.requires_grad:
                    part.register_hook(_tamed)
        return ((torch.stack(errors_m) / _FINE_M).square().sum(2) + 1).sqrt().mean()

    return descend(weights, changed, loss, _RATE, updates, progress)


def _tamed(pull: Tensor) -> Tensor:
    """A box that balances on an edge has a huge gradient, which would drown all the others'."""
    sizes = pull.flatten(1).norm(dim=1)
    shares = (_MOST_PULL * sizes.median() / (sizes + 1e-30)).clamp(max=1)
    return pull * shares.view(-1, *[1] * (pull.dim() - 1))
