"""A first, rough look at logs: which joints move, how far they trail, and what makes them sag."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.calibration.actuator import MAX_CHAIN, SAG, Chain, Sense, quantities_of
from sim_bridge.calibration.actuator.logs import Log
from sim_bridge.world.joint_response import STEP_S, sag_terms
from twinloop_types.geometry import Array

LEAST_TRAVEL_RAD = 0.01
_MOST_TRAIL_STEPS = 60
_SAMPLES = 3000
_RIDGE = 1e-3
_CLEARLY_BETTER = 0.6
_LEAST_SAG_RAD = 1e-4
_SENSES: tuple[Sense, ...] = (1, -1)
_GRIPPER = re.compile("jaw|grip|finger|knuckle", re.IGNORECASE)


def moving_joints(logs: Sequence[Log]) -> NDArray[np.bool_]:
    """Those that were told to move in some log, and did."""
    moved = [
        (np.ptp(log.commands_rad, axis=0) >= LEAST_TRAVEL_RAD)
        & (np.ptp(log.measured_rad, axis=0) >= LEAST_TRAVEL_RAD / 2)
        for log in logs
    ]
    return np.asarray(np.any(moved, axis=0))


@dataclass(frozen=True, eq=False)
class Survey:
    """The last axis of each array is the joints."""

    period_s: float
    trail_s: Array
    """The pure delay that explains most."""
    commands_rad: Array
    """A sample of them, that much earlier."""
    errors_rad: Array
    """From those to the measurements."""
    speeds_rad_s: Array
    top_speed_rad_s: Array
    top_acceleration_rad_s2: Array

    @property
    def slack_rad(self) -> Array:
        """How far a joint is from its command when that is slow."""
        speeds = np.abs(self.speeds_rad_s)
        slow_rad = np.where(speeds <= np.median(speeds, axis=0), np.abs(self.errors_rad), np.nan)
        return np.asarray(np.nanquantile(slow_rad, 0.98, axis=0))


def survey(logs: Sequence[Log]) -> Survey:
    grids = [log.on_grid()[1:] for log in logs]
    commands_rad, measured_rad = (np.concatenate(each) for each in zip(*grids, strict=True))
    lengths = [len(each) for each, _ in grids]
    firsts = np.repeat(np.cumsum([0, *lengths[:-1]]), lengths)
    rows = np.unique(np.linspace(0, len(firsts) - 1, _SAMPLES).astype(int))

    def earlier(values: Array, steps: int | NDArray[np.intp]) -> Array:
        return values[np.maximum(rows[:, None] - steps, firsts[rows, None]), range(values.shape[1])]

    shifts = range(_MOST_TRAIL_STEPS + 1)
    steps = np.argmin([(measured_rad[rows] - earlier(commands_rad, n)).var(0) for n in shifts], 0)
    late_rad, span_s = earlier(commands_rad, steps), 4 * STEP_S
    now_rad, then_rad, before_rad = (earlier(measured_rad, n) for n in (0, 4, 8))
    whole = rows >= firsts[rows] + 8
    return Survey(
        period_s=float(np.median(np.concatenate([np.diff(log.times_s) for log in logs]))),
        trail_s=steps * STEP_S,
        commands_rad=late_rad,
        errors_rad=now_rad - late_rad,
        speeds_rad_s=(late_rad - earlier(commands_rad, steps + 4)) / span_s,
        top_speed_rad_s=np.abs(now_rad - then_rad).max(axis=0) / span_s,
        top_acceleration_rad_s2=np.abs(now_rad - 2 * then_rad + before_rad)[whole].max(axis=0)
        / span_s**2,
    )


def choose_chain(seen: Survey, joints: Sequence[str]) -> Chain:
    """Shoulder, elbow and wrist where arms usually have them, unless the logs clearly disagree.

    Logs of a few poses fit many chains, and only the true one predicts other poses.
    """
    arm = [joint for joint in joints if not _GRIPPER.search(joint)]
    usual: Chain
    if len(arm) == 7:
        usual = [(arm[1], 1), (arm[3], -1), (arm[5], -1)]
    else:
        usual = [(joint, 1) for joint in arm[len(arm) > MAX_CHAIN :][:MAX_CHAIN]]
    if len(usual) < 2:
        return usual
    # What speed explains is taken out first, so that only the pose is left to explain the rest.
    left_rad = seen.errors_rad.copy()
    for column, speeds in zip(left_rad.T, seen.speeds_rad_s.T, strict=True):
        basis = np.stack([np.ones_like(speeds), speeds, np.sign(speeds)], axis=1)
        column[:] -= basis @ np.linalg.lstsq(basis, column, rcond=None)[0]

    def unexplained(chain: Chain) -> float:
        terms = sag_terms(seen.commands_rad, joints, chain)
        gram, total = terms.T @ terms / len(terms), float(left_rad.var(axis=0).sum())
        for joint, _ in chain:
            used = np.flatnonzero(np.isin(SAG, quantities_of(joint, chain)))
            moments = terms[:, used].T @ left_rad[:, joints.index(joint)] / len(terms)
            steadied = gram[np.ix_(used, used)] + _RIDGE * np.eye(len(used))
            total -= float(moments @ np.linalg.solve(steadied, moments))
        return total + _LEAST_SAG_RAD**2

    others = (
        list(zip(names, (_SENSES[0], *senses), strict=True))
        for names in itertools.permutations(arm, len(usual))
        for senses in itertools.product(_SENSES, repeat=len(usual) - 1)
    )
    best = min(others, key=unexplained)
    return best if unexplained(best) < _CLEARLY_BETTER * unexplained(usual) else usual
