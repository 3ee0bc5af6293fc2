"""Commanded and measured joints over time, and reading them from CSV."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.actuator import MAX_JOINTS
from sim_bridge.calibration.sheets import Sheet, column_key, gaps, read_sheet
from sim_bridge.world.joint_response import STEP_S
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_DURATION_S = 3600.0
_PERIOD_S = (1e-4, 0.5)
_LEAST_GAP_S = 0.06
"""Shorter ones are a fast stream's jitter."""
_WRAP_RAD = math.tau - 1
_COLUMN = re.compile(r"(cmd|q)[\s_.-]+(.+)", re.IGNORECASE)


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


def read_csv_log(path: Path, joints: Sequence[str] = ()) -> Log:
    """These joints, or else all that the header has."""
    sheet = read_sheet(path, ["t"])
    joints = tuple(joints) or _joints_of(sheet)
    commands_rad = sheet.numbers(*(f"cmd_{joint}" for joint in joints))
    measured_rad = sheet.numbers(*(f"q_{joint}" for joint in joints))
    times_s = seconds_of(sheet)
    return Log(path, joints, times_s, commands_rad, measured_rad, lambda row: sheet.rows[row].place)


def seconds_of(sheet: Sheet) -> Array:
    times_s = sheet.times_s()
    period_s = float(np.median(np.diff(times_s)))
    if not _PERIOD_S[0] <= period_s <= _PERIOD_S[1]:
        units = ((_PERIOD_S[0], "a larger unit"), (500, "milliseconds"), (5e5, "microseconds"))
        unit = next((name for most, name in units if period_s < most), "nanoseconds")
        raise sheet.refusal(
            1,
            f"t rises by {period_s:.4g} a row, so it seems to be in {unit}",
            f"Give it in seconds, with {1 / _PERIOD_S[1]:g} to {1 / _PERIOD_S[0]:g} rows a second",
        )
    if times_s[-1] > MAX_DURATION_S:
        row = int(np.argmax(times_s > MAX_DURATION_S))
        leap = f", after a gap of {times_s[row] - times_s[row - 1]:.4g} s" * (row in gaps(times_s))
        raise sheet.refusal(row, f"t is over {MAX_DURATION_S:g} s in{leap}", "Split the file")
    return times_s


def _joints_of(sheet: Sheet) -> tuple[str, ...]:
    found = [match for name in sheet.names if (match := _COLUMN.fullmatch(name))]
    joints = tuple(match[2] for match in found if match[1].lower() == "cmd")
    if not joints:
        raise InputError(
            f"{sheet.path}: no column cmd_<joint>. The header needs t, and for each joint "
            "cmd_<joint> and q_<joint>."
        )
    if len(joints) > MAX_JOINTS:
        raise InputError(f"{sheet.path}: over {MAX_JOINTS} joints. Choose some with --joints.")
    for joint in joints:
        if not sheet.has(f"q_{joint}"):
            raise InputError(
                f"{sheet.path}: the header has cmd_{joint} and no q_{joint}. "
                "Add the measured position, or remove the command."
            )
    return joints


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
