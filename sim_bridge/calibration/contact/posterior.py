"""How well parameters explain tosses, and how likely they were beforehand.

The search works on scores: a score is the standard normal deviate of a parameter's place in its
searched span. So every point is within bounds, and a standard normal prior is flat over the spans.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import norm

from hardware_profiles.calibration.contact import Cone, ContactCalibration, Rig
from sim_bridge.calibration.contact.checks import rest_tolerance_m
from sim_bridge.calibration.contact.model import box_model, roll_out
from sim_bridge.calibration.contact.toss import SPIN, VELOCITY, Toss
from sim_bridge.calibration.spread import Unknown
from twinloop_types.geometry import Array
from twinloop_workers.pool import Pool

_WEIGHTS = np.array([3.0, 1.0, 4.0, 1.0])
"""How many independent measurements a toss is worth: of travel, velocity, spin and final height.

Far fewer than its rows, since an error at one impact stays in every row after it.
"""
_FLOORS = np.array([0.001, 0.005, 0.05, 0.0003])
"""In m, m/s, rad/s and m. A closer match than a tracker can show is luck."""
_DRIFT_CHANCE = 0.1
_LEAST_SPREAD = 0.01


def unknowns(rig: Rig) -> list[Unknown]:
    """For any rigid box on a table. The contact's spans surround the cell's uncalibrated one."""
    offset_m = 0.75 * rest_tolerance_m(rig)
    return [
        Unknown("friction", 0.03, 1.5, log=True),
        Unknown("solref_time_s", 0.001, 0.025, log=True),
        Unknown("solref_damping_ratio", 0.25, 6.0, log=True),
        Unknown("solimp_at_touch", 0.8, 0.97),
        Unknown("solimp_at_width", 0.97, 0.999),
        Unknown("solimp_width_m", 0.0003, 0.003, log=True),
        Unknown("inertia_scale", 0.5, 2.0, log=True),  # Seldom measured, and contents shift.
        Unknown("edge_scale", 0.95, 1.05),
        Unknown("length_scale", 0.96, 1.04),
        Unknown("rest_offset_m", -offset_m, offset_m),
    ]


def values_at(rig: Rig, scores: Array) -> list[dict[str, float]]:
    """For each row of scores."""
    spans = unknowns(rig)
    return [
        {each.name: float(each.at(share)) for each, share in zip(spans, row, strict=True)}
        for row in ndtr(scores)
    ]


@dataclass(frozen=True, eq=False)
class Prior:
    centre: Array
    spread: Array

    def cost(self, scores: Array) -> Array:
        """Minus the log density. Any one parameter may have changed since it was last fitted."""
        kept = np.log1p(-_DRIFT_CHANCE) + norm.logpdf(scores, self.centre, self.spread)
        return -np.logaddexp(kept, np.log(_DRIFT_CHANCE) + norm.logpdf(scores)).sum(axis=-1)


def prior_from(rig: Rig, previous: ContactCalibration | None) -> Prior:
    spans = unknowns(rig)
    if previous is None:
        return Prior(np.zeros(len(spans)), np.ones(len(spans)))
    ranges = [each.share(np.array(previous.parameters[each.name].range)) for each in spans]
    lows, highs = ndtri(np.clip(ranges, 0.005, 0.995)).T
    spread = (highs - lows) / (2 * ndtri((1 + previous.coverage) / 2))
    return Prior((lows + highs) / 2, np.clip(spread, _LEAST_SPREAD, 1))


@dataclass(frozen=True, eq=False)
class Posterior:
    rig: Rig
    tosses: Sequence[Toss]
    prior: Prior
    cone: Cone = "elliptic"
    pool: Pool | None = None
    """With none, this process uses every core."""

    def cost(self, scores: Array) -> Array:
        """Minus the log density of each row. Infinite if any of its rollouts failed.

        The size of the errors is unknown too; integrating it out leaves their logarithm. So
        ranges are as wide as the misfit is large, whether noise or the model causes it.
        """
        simulated = partial(_simulated, self.rig, self.tosses, self.cone)
        if self.pool:
            shares = np.array_split(scores, min(self.pool.size, len(scores)))
            misfits = np.concatenate([*self.pool.map(partial(simulated, 1), shares)], axis=-1)
        else:
            misfits = simulated(None, scores)
        costs = len(self.tosses) * _WEIGHTS @ np.log(np.mean(misfits, axis=0))
        return np.where(np.isfinite(costs), costs + self.prior.cost(scores), np.inf)


def _simulated(
    rig: Rig, tosses: Sequence[Toss], cone: Cone, cores: int | None, scores: Array
) -> Array:
    """Shape (tosses, kinds of misfit, rows). No row's depends on which others are with it."""
    models = [box_model(rig, each, cone) for each in values_at(rig, scores)]
    misfits = []
    for toss in tosses:
        states = roll_out(models, np.tile(toss.states[0], (len(models), 1)), toss.times_s, cores)
        misfits.append(_misfits(states - toss.states))
    return np.array(misfits)


def _misfits(apart: Array) -> Array:
    """Spin and not orientation, which never recovers from a landing on another face."""
    parts = apart[..., :2], apart[..., VELOCITY][..., :2], apart[..., SPIN]
    final_heights = apart[:, -(apart.shape[1] // 4) :, 2:3]
    means = [np.linalg.norm(each, axis=-1).mean(axis=-1) for each in (*parts, final_heights)]
    return np.array(means) + _FLOORS[:, None]
