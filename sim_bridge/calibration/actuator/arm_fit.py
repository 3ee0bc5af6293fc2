"""Fits every joint of an arm: what is searched, and what a joint gets if the logs say nothing."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hardware_profiles.calibration.actuator import (
    DYNAMICS,
    MAX_DELAY_S,
    MAX_SLACK_RAD,
    QUANTITIES,
    SAG,
    ActuatorCalibration,
    Chain,
    quantities_of,
)
from sim_bridge.calibration.actuator.joint_fit import JointFit, Windows, cut_windows
from sim_bridge.calibration.actuator.logs import Log
from sim_bridge.calibration.actuator.survey import choose_chain, moving_joints, survey
from sim_bridge.calibration.spread import Unknown
from sim_bridge.world.joint_response import as_table, sag_terms
from twinloop_types.geometry import Array
from twinloop_workers.pool import Pool

DRAWS = 160
_LEAST_TRAIL_S, _LEAST_SLACK_RAD = 0.02, 1e-4
_ROOM = 2.0
"""What is searched, in times the most that any joint of the arm has shown."""
_LIMITS = {"max_acceleration_rad_s2": (20.0, 3000.0), "max_speed_rad_s": (3.0, 30.0)}
"""Where a limit that the logs never reach is thought to be."""
_LIMIT_TRIALS, _LAG_SHARES = 12, (1.0, 0.8, 0.6, 0.15)
_CLEARLY, _OUTRUN, _ODD_WINDOWS = 1.08, 1.3, 2
_LAGS = [QUANTITIES.index(name) for name in ("delay_s", "lag_s", "rise_s")]
_SHARED = [row for row, name in enumerate(DYNAMICS) if name not in _LIMITS]
_Limits = dict[tuple[int, str], float]


class ArmFit:
    """`table` holds the best values so far, by quantity and joint. Each `fit` goes on from them."""

    def __init__(self, logs: Sequence[Log], previous: ActuatorCalibration | None) -> None:
        self.joints, self._previous = logs[0].joints, previous
        self._look_at(logs)
        self.chain: Chain = (
            previous.sag_chain if previous else choose_chain(self._seen, self.joints)
        )
        self._slack_rad = max(float(self._seen.slack_rad.max()), 10 * _LEAST_SLACK_RAD)
        self._reached: _Limits = {}
        """The limits that the logs have shown, by joint and quantity."""
        self._above: _Limits = {}
        """What the others must exceed, or they would have shown."""
        self._earlier = as_table(previous.best if previous else {}, self.joints)
        self.table = np.zeros((len(QUANTITIES), len(self.joints)))
        for joint in range(len(self.joints)):
            self.table[self._rows(joint), joint] = self._usual(joint)
        self._windows: Windows | None = None

    def has_earlier(self, joint: int) -> bool:
        return self._previous is not None and self.joints[joint] in self._previous.joints

    def fit(self, logs: Sequence[Log], on_joint: Callable[[], None], pool: Pool) -> None:
        self._look_at(logs)
        self._windows = windows = cut_windows(logs, self.chain)
        fitted = np.flatnonzero(self._moving)
        results = pool.map(partial(ArmFit._fitted_apart, self, windows), fitted.tolist())
        for joint in range(len(self.joints)):
            if joint in fitted:
                self.table[:, joint], reached, above = next(results)
                self._reached |= reached
                self._above |= above
            on_joint()
        errors_rad = np.concatenate([log.measured_rad - log.commands_rad for log in logs])
        for joint in range(len(self.joints)):
            if joint not in fitted and not self.has_earlier(joint):
                self.table[_SHARED, joint] = np.median(self.table[_SHARED][:, fitted], axis=1)
                offset_rad = np.clip(errors_rad[:, joint].mean(), -MAX_SLACK_RAD, MAX_SLACK_RAD)
                self.table[len(DYNAMICS), joint] = offset_rad

    def narrow(self) -> None:
        """Scale the search to the fit so far. Otherwise a stiff arm's plausible sets would sag, in
        poses that the logs lack, by as much as the rough survey's own error."""
        self._slack_rad = max(float(self.resting_error_rad().max()), _LEAST_SLACK_RAD)

    def resting_error_rad(self) -> Array:
        """The furthest that each joint can stop from its command, in the logs' poses."""
        values = dict(zip(QUANTITIES, self.table, strict=True))
        terms = sag_terms(self._seen.commands_rad, self.joints, self.chain)
        sag_rad = np.abs(terms @ self.table[len(DYNAMICS) :]).max(axis=0)
        stuck_rad = values["friction_rad"] + values["backlash_rad"] / 2
        return np.asarray(sag_rad * (1 + values["load_friction"]) + stuck_rad)

    def spread(self, joint: int, random: np.random.Generator) -> tuple[list[Unknown], Array, Array]:
        """What was searched, the best values, and DRAWS plausible ones."""
        unknowns, best = self._unknowns(joint), self.table[self._rows(joint), joint]
        if self._previous and self.has_earlier(joint):
            names = list(self._previous.parameters)
            columns = [names.index(f"{self.joints[joint]}.{each.name}") for each in unknowns]
            sets = np.array(self._previous.plausible)[:, columns]
            # In runs, so that thinning the draws gives each earlier set back.
            priors = sets[np.arange(DRAWS) * len(sets) // DRAWS]
        else:
            evenly = (np.arange(DRAWS) + 0.5) / DRAWS
            priors = np.stack([each.at(random.permutation(evenly)) for each in unknowns], axis=1)
        if self._windows is None or not self._moving[joint]:
            return unknowns, best, priors
        fit = JointFit(self._windows, joint, unknowns)
        draws = fit.plausible(best, priors, random)
        # Rows do not say what the command did between them, so time is unsure by half of one.
        for column in _LAGS[:2]:
            shifted_s = draws[:, column] + random.uniform(-1, 1, DRAWS) * self._seen.period_s / 4
            draws[:, column] = np.clip(shifted_s, unknowns[column].low, unknowns[column].high)
        return unknowns, best, draws

    def _look_at(self, logs: Sequence[Log]) -> None:
        self._seen, self._moving = survey(logs), moving_joints(logs)

    def _fitted_apart(self, windows: Windows, joint: int) -> tuple[Array, _Limits, _Limits]:
        """The joint's column and limits, from a copy. No joint's fit reads another's."""
        own = copy.copy(self)
        own.table = self.table.copy()
        own._reached, own._above = (
            {key: limit for key, limit in limits.items() if key[0] == joint}
            for limits in (self._reached, self._above)
        )
        own._fit_joint(windows, joint)
        return own.table[:, joint], own._reached, own._above

    def _fit_joint(self, windows: Windows, joint: int) -> None:
        rows = self._rows(joint)

        def improve() -> JointFit:
            fit = JointFit(windows, joint, self._unknowns(joint))
            self.table[rows, joint] = fit.improve(self.table[rows, joint], self._usual(joint))
            return fit

        fit = improve()
        for name in _LIMITS:
            if (joint, name) not in self._reached and self._find_limit(fit, joint, name):
                fit = improve()

    def _find_limit(self, fit: JointFit, joint: int, name: str) -> bool:
        """A limit that is not reached has no slope to follow, so lower ones are tried. Each takes
        over some of the lag."""
        rows, column, (_, high) = self._rows(joint), QUANTITIES.index(name), _LIMITS[name]
        tops = self._seen.top_speed_rad_s if "speed" in name else self._seen.top_acceleration_rad_s2
        low = max(float(tops[joint]) / 3, 4 * DYNAMICS[name][0])
        limits = np.geomspace(min(low, high), min(30 * low, high), _LIMIT_TRIALS)
        trials = np.tile(self.table[rows, joint], (len(limits), len(_LAG_SHARES), 1))
        trials[..., column] = limits[:, None]
        trials[..., _LAGS] *= np.array(_LAG_SHARES)[:, None]
        trials = trials.reshape(-1, len(rows))
        squares = fit.squared_errors(np.vstack([self.table[rows, joint], trials]))
        now, tried = squares[0], squares[1:]
        best = tried.sum(axis=1).argmin()
        # A false limit would spoil every faster motion, so one odd move is not evidence enough.
        others = np.argsort(now - tried[best])[:-_ODD_WINDOWS]
        told_rad_s = np.abs(self._seen.speeds_rad_s[:, joint]).max()
        outrun = "speed" not in name or told_rad_s > _OUTRUN * trials[best, column]
        if outrun and _CLEARLY**2 * tried[best, others].sum() < now[others].sum():
            self.table[rows, joint] = trials[best]
            self._reached[joint, name] = float(trials[best, column])
            return True
        least = tried.sum(axis=1).reshape(len(limits), -1).min(axis=1)
        ruled_out = least > _CLEARLY**2 * now.sum()
        self._above[joint, name] = float(limits[ruled_out].max(initial=0.0))
        return False

    def _rows(self, joint: int) -> list[int]:
        return [QUANTITIES.index(name) for name in quantities_of(self.joints[joint], self.chain)]

    def _usual(self, joint: int) -> Array:
        if self.has_earlier(joint):
            return self._earlier[self._rows(joint), joint]
        # An arm's joints are much alike, and one that barely moves says little of itself.
        trail_s = max(float(np.median(self._seen.trail_s[self._moving])), _LEAST_TRAIL_S)
        usual = {"delay_s": trail_s / 3, "lag_s": trail_s / 2, "rise_s": trail_s / 8}
        usual["friction_rad"] = min(float(self._seen.slack_rad[joint]), self._slack_rad) / 4
        for each in self._unknowns(joint):
            if each.name in _LIMITS:
                usual[each.name] = self._reached.get((joint, each.name), _LIMITS[each.name][1] / 2)
        return np.array([usual.get(QUANTITIES[row], 0.0) for row in self._rows(joint)])

    def _unknowns(self, joint: int) -> list[Unknown]:
        trail_s = max(float(self._seen.trail_s[self._moving].max()), _LEAST_TRAIL_S)
        time_s = min(_ROOM * trail_s, MAX_DELAY_S)
        slack_rad = min(_ROOM * self._slack_rad, MAX_SLACK_RAD)
        spans = DYNAMICS | dict.fromkeys(SAG, (-slack_rad, slack_rad))
        spans |= dict.fromkeys(("friction_rad", "backlash_rad"), (0.0, slack_rad))
        spans |= {"delay_s": (0.0, time_s), "rise_s": (0.0, time_s / 2)}
        spans["lag_s"] = (DYNAMICS["lag_s"][0], time_s)
        for name, (low, high) in _LIMITS.items():
            reached = self._reached.get((joint, name))
            least = reached / 4 if reached else max(low, self._above.get((joint, name), 0.0))
            ends = np.clip([least, max(high, 10 * least)], *DYNAMICS[name])
            spans[name] = (float(ends[0]), float(ends[1]))
        unknowns = []
        for name in quantities_of(self.joints[joint], self.chain):
            low, high = spans[name]
            if self._previous and self.has_earlier(joint):
                earlier = self._previous.parameters[f"{self.joints[joint]}.{name}"].range
                low, high = min(low, earlier[0]), max(high, earlier[1])
            unknowns.append(Unknown(name, low, high, log=name in _LIMITS))
        return unknowns
