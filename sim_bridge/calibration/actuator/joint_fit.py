"""Fits one joint's response to short windows of logs, and draws the values that are plausible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from hardware_profiles.calibration.actuator import MAX_DELAY_S, QUANTITIES, SAG, Chain
from sim_bridge.calibration.actuator.logs import Log
from sim_bridge.calibration.spread import Unknown
from sim_bridge.world.joint_response import STEP_S, respond, sag_terms
from twinloop_types.geometry import Array

MAX_WINDOWS = 160
_LEAD = round(MAX_DELAY_S / STEP_S)
_WARM_UP, _SCORED = 60, 300
"""In steps. A window starts at rest on a measurement, and is scored once that is forgotten."""
_EVERY = 2
_NUDGE = 0.002
"""Of a searched range. Wide enough to see across the kinks that friction makes."""
_OUTLIER_RMS = 3.0
_LEAST_RMS_RAD = 1e-5
_PRIOR_SHARE = 12**-0.5
_BEST_SAMPLES = 15.0
_SPREAD_SAMPLES = 4.0
"""How many independent measurements the logs count for. What a fit leaves over is mostly the
model's own error, which does not average out however long the logs are."""
_SAG_DOUBT = 2.0
"""A further error, in times that, which looks just like sag: logs hold few different poses."""
_OFFSET_FIRMNESS = 30.0
"""Gravity has no constant part, and one that cancels a large cosine fails in other poses."""
_ITERATIONS, _WORTH_A_STEP = 20, 0.997
_DAMPINGS = (0.0, 1.0, 30.0, 1e3, 1e5)


@dataclass(frozen=True, eq=False)
class Windows:
    """Each has shape (steps, windows, ...). The commands and their terms begin earlier."""

    commands_rad: Array
    terms: Array
    measured_rad: Array
    scored: NDArray[np.bool_]


def cut_windows(logs: Sequence[Log], chain: Chain) -> Windows:
    """Of more than MAX_WINDOWS, each joint's liveliest are kept, and the rest evenly."""
    cut = []
    for log in logs:
        _, commands_rad, measured_rad = log.on_grid()
        last = len(commands_rad) - 1
        for start in range(0, last - _WARM_UP, _SCORED):
            rows = np.arange(start - _LEAD, start + _WARM_UP + _SCORED)
            inside, scored = np.clip(rows, 0, last), rows[_LEAD + _WARM_UP :] <= last
            cut.append((commands_rad[inside], measured_rad[inside[_LEAD:]], scored))
    if len(cut) > MAX_WINDOWS:
        spans_rad = np.array([np.ptp(commands_rad, axis=0) for commands_rad, _, _ in cut])
        ranks = np.argsort(np.argsort(-spans_rad, axis=0), axis=0).min(axis=1)
        lively, others = np.split(np.argsort(ranks, kind="stable"), [MAX_WINDOWS // 4])
        even = np.linspace(0, len(others) - 1, MAX_WINDOWS - len(lively)).astype(int)
        cut = [cut[index] for index in (*lively, *np.sort(others)[even])]
    commands_rad, measured_rad, scored = (np.stack(each, axis=1) for each in zip(*cut, strict=True))
    return Windows(
        commands_rad, sag_terms(commands_rad, logs[0].joints, chain), measured_rad, scored
    )


class JointFit:
    """Values go in and out in the order of `unknowns`, whose names are quantities."""

    def __init__(self, windows: Windows, joint: int, unknowns: Sequence[Unknown]) -> None:
        self.unknowns, self._terms = unknowns, windows.terms.transpose(0, 2, 1).copy()
        self._rows = [QUANTITIES.index(each.name) for each in unknowns]
        self._commands_rad = windows.commands_rad[:, None, :, joint].copy()
        self._measured_rad = windows.measured_rad[:, None, :, joint].copy()
        self._scored = windows.scored[::_EVERY, None]
        self._count = int(self._scored.sum())

    def squared_errors(self, candidates: Array) -> Array:
        """For each row of values, and each window."""
        batches = np.array_split(candidates, len(candidates) // len(QUANTITIES) + 1)
        return np.concatenate([(self._errors_rad(batch) ** 2).sum(axis=0) for batch in batches])

    def improve(self, start: Array, usual: Array) -> Array:
        """The best values near `start`. Where the logs say nothing, they go to `usual`.

        Levenberg-Marquardt within bounds. It tries its dampings at once, which costs little more
        than one, and takes a third of the time of scipy's.
        """
        shares, centre = self._shares(start), self._shares(usual)
        firmness = [_OFFSET_FIRMNESS if each.name == SAG[0] else 1.0 for each in self.unknowns]
        pull, identity = np.array(firmness) / (_PRIOR_SHARE**2 * _BEST_SAMPLES), np.eye(len(start))
        for _ in range(_ITERATIONS):
            scale_rad, residuals, slopes = self._linearized(shares)
            curvature = np.einsum("siw,sjw->ij", slopes, slopes, optimize=True) + pull * identity
            gradient = np.einsum("siw,sw->i", slopes, residuals) + pull * (shares - centre)
            trials = np.array(
                [_stepped(shares, curvature + each * identity, gradient) for each in _DAMPINGS]
            )
            errors = self._softened(self._errors_rad(self._values(trials)) / scale_rad)
            costs = (errors**2).sum(axis=(0, 2)) + (trials - centre) ** 2 @ pull
            cost = (residuals**2).sum() + (shares - centre) ** 2 @ pull
            if costs.min() < cost:
                shares = trials[costs.argmin()]
            if costs.min() >= _WORTH_A_STEP * cost:
                break
        return self._values(shares)

    def plausible(self, best: Array, priors: Array, random: np.random.Generator) -> Array:
        """A draw for each row of `priors`, by randomized maximum likelihood near the best fit:
        the windows are bootstrapped, and an error as large as the residual is added."""
        shares, pull = self._shares(best), 1 / _PRIOR_SHARE**2
        _, residuals, slopes = self._linearized(shares)
        by_window = slopes.transpose(2, 1, 0).copy()
        curvatures = _SPREAD_SAMPLES * by_window @ by_window.transpose(0, 2, 1)
        gradients = _SPREAD_SAMPLES * np.einsum("siw,sw->wi", slopes, residuals)
        sags = np.flatnonzero([each.name in SAG for each in self.unknowns])
        draws = []
        for prior in self._shares(priors):
            weights = len(gradients) * random.dirichlet(np.ones(len(gradients)))
            curvature = np.tensordot(weights, curvatures, 1)
            error, other = random.multivariate_normal(0 * best, curvature, 2, check_valid="ignore")
            among_sags = curvature[np.ix_(sags, sags)] + pull * np.eye(len(sags))
            error += _SAG_DOUBT * curvature[:, sags] @ np.linalg.solve(among_sags, other[sags])
            gradient = weights @ gradients + error + pull * (shares - prior)
            draws.append(_stepped(shares, curvature + pull * np.eye(len(best)), gradient))
        return self._values(np.array(draws))

    def _errors_rad(self, candidates: Array) -> Array:
        table = np.zeros((len(QUANTITIES), len(candidates)))
        table[self._rows] = candidates.T
        measured_rad, rows = self._measured_rad, slice(_WARM_UP, None, _EVERY)
        predicted_rad = respond(table, self._commands_rad, self._terms, measured_rad[0], _LEAD)
        return (predicted_rad[rows] - measured_rad[rows]) * self._scored

    def _softened(self, errors: Array) -> Array:
        """So that their squares sum to about 1, and a collision does not dominate."""
        return errors * np.sqrt(2 / self._count / (1 + np.sqrt(1 + (errors / _OUTLIER_RMS) ** 2)))

    def _linearized(self, shares: Array) -> tuple[float, Array, Array]:
        """The error's size, the errors in units of that, and their slopes."""
        nudges = np.where(shares > 1 - _NUDGE, -_NUDGE, _NUDGE)
        errors_rad = self._errors_rad(self._values(np.vstack([shares, shares + np.diag(nudges)])))
        scale_rad = max(float(np.sqrt((errors_rad[:, 0] ** 2).sum() / self._count)), _LEAST_RMS_RAD)
        errors = self._softened(errors_rad / scale_rad)
        return scale_rad, errors[:, 0], (errors[:, 1:] - errors[:, :1]) / nudges[:, None]

    def _shares(self, values: Array) -> Array:
        columns = [each.share(values[..., i]) for i, each in enumerate(self.unknowns)]
        return np.clip(np.stack(columns, axis=-1), 0, 1)

    def _values(self, shares: Array) -> Array:
        return np.stack([each.at(shares[..., i]) for i, each in enumerate(self.unknowns)], axis=-1)


def _stepped(shares: Array, curvature: Array, gradient: Array) -> Array:
    """The lowest point of a quadratic, with every share from 0 to 1."""
    root = np.linalg.cholesky(curvature)
    step = lsq_linear(root.T, -np.linalg.solve(root, gradient), (-shares, 1 - shares), "bvls").x
    return np.asarray(np.clip(shares + step, 0, 1))
