"""Commanded and measured joints over time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim_bridge.calibration.sheets import column_key, gaps
from sim_bridge.world.joint_response import STEP_S
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_DURATION_S = 3900.0
"""An hour, and the time that it takes to stop the recorder."""
_LEAST_GAP_S = 0.06
"""Shorter ones are a fast stream's jitter."""
_WRAP_RAD = math.tau - 1


@dataclass(frozen=True, eq=False)
class Log:
    path: Path
    joints: tuple[str, ...]
    times_s: Array
    commands_rad: Array
    """Shape (rows, joints), as is `measured_rad`."""
    measured_rad: Array
    place: Callable[[int], str]
    """Where a row is, for a message."""

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1] - self.times_s[0])

    def part(self, start: int, stop: int) -> "Log":
        return replace(
            self,
            times_s=self.times_s[start:stop],
            commands_rad=self.commands_rad[start:stop],
            measured_rad=self.measured_rad[start:stop],
            place=lambda row: self.place(start + row),
        )

    def on_grid(self) -> tuple[Array, Array, Array]:
        """Times, commands and measurements at the model's step, to the last row or just past."""
        grid_s = self.times_s[0] + STEP_S * np.arange(math.ceil(self.duration_s / STEP_S) + 1)
        commands_rad = resampled(grid_s, self.times_s, self.commands_rad)
        return grid_s, commands_rad, resampled(grid_s, self.times_s, self.measured_rad)

    def unwrapped(self) -> "Log":
        """With no jumps of a turn, and the measurements on the commands' turn."""
        commands_rad, measured_rad = unwrapped(self.commands_rad), unwrapped(self.measured_rad)
        turns = np.rint((commands_rad[0] - measured_rad[0]) / math.tau)
        return replace(
            self, commands_rad=commands_rad, measured_rad=measured_rad + math.tau * turns
        )


def resampled(at_s: Array, times_s: Array, values: Array) -> Array:
    return np.stack([np.interp(at_s, times_s, column) for column in values.T], axis=1)


def unwrapped(angles_rad: Array) -> Array:
    return np.unwrap(angles_rad, discont=_WRAP_RAD, axis=0)


def long_gaps(times_s: Array) -> list[int]:
    return [row for row in gaps(times_s) if times_s[row] - times_s[row - 1] > _LEAST_GAP_S]


def in_order(log: Log, joints: Sequence[str], source: str, *, keep_others: bool = False) -> Log:
    """With the joints that `source` has, as it spells them."""
    keys = [column_key(joint) for joint in log.joints]
    if absent := [joint for joint in joints if column_key(joint) not in keys]:
        raise InputError(
            f"{log.path}: it has no joint {absent[0]}, and {source} does. "
            "Give logs of one arm, with the same names."
        )
    order = [keys.index(column_key(joint)) for joint in joints]
    if keep_others:
        others = [index for index in range(len(keys)) if index not in order]
        joints, order = [*joints, *(log.joints[index] for index in others)], order + others
    commands_rad, measured_rad = log.commands_rad[:, order], log.measured_rad[:, order]
    return replace(log, joints=tuple(joints), commands_rad=commands_rad, measured_rad=measured_rad)
