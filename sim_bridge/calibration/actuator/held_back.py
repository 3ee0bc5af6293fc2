"""Chooses what a fit is scored on, when no recording is set aside for that."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sim_bridge.calibration.actuator.checks import LEAST_DURATION_S
from sim_bridge.calibration.actuator.logs import Log
from sim_bridge.calibration.actuator.survey import moving_joints
from twinloop_types.errors import InputError

_EVERY = 4
_STRETCHES = 12
_STRETCH_S = 3.0


def hold_back(logs: Sequence[Log]) -> tuple[list[Log], list[Log], str]:
    """What to fit, what to score, and the latter in words: every fourth file, if the same joints
    move on both sides, and otherwise every fourth stretch of each log."""
    moving = moving_joints(logs)
    # By name, so that the order in which they are given does not matter.
    paths = sorted({log.path for log in logs})[_EVERY - 1 :: _EVERY]
    kept, held = ([log for log in logs if (log.path in paths) is side] for side in (False, True))
    if held and all((moving_joints(side) == moving).all() for side in (kept, held)):
        return kept, held, f"{len(paths)} of the recordings, held back"
    kept, held = [], []
    for log in logs:
        for index, stretch in enumerate(_stretches(log)):
            (held if index % _EVERY == 1 else kept).append(stretch)
    if len(logs) > 1 and not held:
        held = [kept.pop()]
    if not (held and moving_joints(held).any() and moving_joints(kept).any()):
        raise InputError(
            f"{logs[0].path}: too little motion to fit one part and score another. "
            "Record 10 s or more of each joint moving both ways."
        )
    return kept, held, "stretches of the recordings, held back"


def _stretches(log: Log) -> list[Log]:
    """Of about equal travel, so that a long pause is not one."""
    count = int(np.clip(log.duration_s / _STRETCH_S, 2, _STRETCHES))
    travel_rad = np.cumsum(np.abs(np.diff(log.commands_rad, axis=0)).max(axis=1))
    ends = [0]
    for row in np.searchsorted(travel_rad, travel_rad[-1] * np.arange(1, count) / count).tolist():
        before_s, after_s = np.diff(log.times_s[[ends[-1], row, -1]])
        if min(before_s, after_s) >= LEAST_DURATION_S:
            ends.append(row)
    return [log.part(start, stop + 1) for start, stop in pairwise([*ends, len(travel_rad)])]
