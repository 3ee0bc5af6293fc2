"""Refuses logs that would fit to nonsense, and says why."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.calibration.actuator.logs import Log, long_gaps, unwrapped
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

LEAST_DURATION_S = 1.0
_MOST_RAD = 7.0
"""A little over a turn, which is as far as joints with ends go."""
_MOST_DEGREES = 720.0
_MOST_ENDLESS_RAD = 1e4
_ENDLESS_RAD_S, _MOST_RAD_S = 2 * math.pi, 40.0
_APART_RAD = 0.5
_CLEAR_TRAVEL_RAD = 0.05
_SAME_UNITS = "Give both in radians, from the same zero and in the same direction"


def checked(log: Log, profile: Profile | None) -> tuple[list[Log], list[str]]:
    """Its unwrapped stretches between gaps, and warnings."""
    check_angles(log, profile)
    log = log.unwrapped()
    if np.array_equal(log.commands_rad, log.measured_rad) and np.ptp(log.commands_rad, 0).any():
        raise InputError(
            f"{log.path}: every q is a copy of its cmd, as with mock hardware. "
            "Record the arm's encoders."
        )
    for joint in range(len(log.joints)):
        _check_follows(log, joint)
    rows, warnings = long_gaps(log.times_s), []
    ends = zip([0, *rows], [*rows, len(log.times_s)], strict=True)
    parts = [part for each in ends if (part := log.part(*each)).duration_s >= LEAST_DURATION_S]
    if rows:
        gaps_s = log.times_s[rows] - log.times_s[np.array(rows) - 1]
        others = f", the longest of {len(rows)}" * (len(rows) > 1)
        cause = f"{log.place(rows[gaps_s.argmax()])}: a gap of {gaps_s.max():.3g} s{others}"
        if sum(part.duration_s for part in parts) < (log.duration_s - gaps_s.sum()) / 2:
            raise InputError(f"{cause}, and too little between gaps. Record without dropping rows.")
        warnings.append(f"{cause}. Nothing is fitted across a gap.")
    if not parts:
        raise InputError(
            f"{log.path}: too little motion, in {log.duration_s:.3g} s. Record for 10 s or more."
        )
    return parts, warnings


def check_angles(log: Log, profile: Profile | None) -> None:
    endless = {joint.name for joint in profile.arm.joints if joint.continuous} if profile else ()
    for prefix, values in (("cmd", log.commands_rad), ("q", log.measured_rad)):
        sizes = np.abs(values).max(axis=0)
        speeds = _usual_top_speeds(log.times_s, np.clip(values, -1e9, 1e9))
        # Without a profile, an endless joint is known by turning far at an arm's speed.
        turning = (np.ptp(values / 2, axis=0) > math.pi / 2) & (speeds.max() < _ENDLESS_RAD_S)
        turning &= profile is None and 2 * np.sum(sizes > _MOST_RAD) <= len(sizes)
        for index in np.argsort(-sizes):
            joint = log.joints[index]
            most_rad = _MOST_ENDLESS_RAD if joint in endless or turning[index] else _MOST_RAD
            if sizes[index] > most_rad:
                row = int(np.argmax(np.abs(values[:, index]) > most_rad))
                unit = "degrees or percent" if sizes[index] <= _MOST_DEGREES else "encoder counts"
                raise InputError(
                    f"{log.place(row)}: {prefix}_{joint} is {values[row, index]:.4g}, so it seems "
                    f"to be in {unit}. Convert it to radians, or a gripper's to 0..1. "
                    "If the joint is endless, wrap it to one turn."
                )
        if prefix == "q" and speeds.max() > _MOST_RAD_S:
            raise InputError(
                f"{log.path}: q_{log.joints[speeds.argmax()]} moves at {speeds.max():.3g} rad/s, "
                "so it seems to be in degrees, or t not in seconds. Convert them."
            )
    apart_rad = np.abs(log.measured_rad[0] - log.commands_rad[0])
    if (off_turn_rad := np.abs((apart_rad + math.pi) % math.tau - math.pi)).max() > math.pi - 0.2:
        joint = log.joints[off_turn_rad.argmax()]
        raise InputError(f"{log.place(0)}: q_{joint} is half a turn from its cmd. {_SAME_UNITS}.")


def _usual_top_speeds(times_s: Array, angles_rad: Array) -> Array:
    """Over 0.1 s, so that neither noise nor jitter counts."""
    every = max(min(round(0.1 / np.median(np.diff(times_s))), len(times_s) - 1), 1)
    moves_rad = np.abs(np.diff(unwrapped(angles_rad)[::every], axis=0))
    return np.asarray(np.quantile(moves_rad / np.diff(times_s[::every])[:, None], 0.99, axis=0))


def _check_follows(log: Log, index: int) -> None:
    joint = log.joints[index]
    command_rad, measured_rad = log.commands_rad[:, index], log.measured_rad[:, index]
    told_rad, went_rad = float(np.ptp(command_rad)), float(np.ptp(measured_rad))
    errors_rad = command_rad - measured_rad
    place = log.place(int(np.abs(errors_rad).argmax()))
    if (
        abs(errors_rad.mean()) > _APART_RAD
        or np.ptp(np.quantile(measured_rad, [0.05, 0.95])) > 3 * told_rad + _APART_RAD
        or told_rad > 20 * went_rad + _APART_RAD
    ):
        raise InputError(
            f"{place}: q_{joint} spans {measured_rad.min():.3g} to {measured_rad.max():.3g} and "
            f"cmd_{joint} {command_rad.min():.3g} to {command_rad.max():.3g}: their units or zeros "
            f"differ, or the joint was not following. {_SAME_UNITS}."
        )
    # A joint that is driven too fast for it can seem to lead or oppose, but then moves less.
    if told_rad < _CLEAR_TRAVEL_RAD or measured_rad.std() < 0.9 * command_rad.std():
        return
    if _correlation(command_rad, measured_rad) < -0.8:
        raise InputError(f"{place}: q_{joint} moves against cmd_{joint}. {_SAME_UNITS}.")
    if _correlation(errors_rad, np.gradient(command_rad + measured_rad)) < -0.4:
        raise InputError(
            f"{place}: q_{joint} moves before cmd_{joint}, so they seem to be swapped. "
            "Exchange the columns, or put both on one clock."
        )


def _correlation(first: Array, second: Array) -> float:
    spread = first.std() * second.std()
    return float(np.mean((first - first.mean()) * second) / spread) if spread else 0.0
