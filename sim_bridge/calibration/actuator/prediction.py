"""Open loop from a log's first row, and how far that is from the rest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.actuator import ActuatorCalibration, Chain
from sim_bridge.calibration.actuator.checks import check_angles
from sim_bridge.calibration.actuator.logs import Log, long_gaps, resampled, seconds_of
from sim_bridge.calibration.fit import Prediction
from sim_bridge.calibration.sheets import Sheet, read_sheet
from sim_bridge.world.joint_response import as_table, respond, sag_terms
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_PEAK = 0.999
_FORGOTTEN_S = 0.5
"""A prediction starts at rest, though the arm may not have. The peak is taken after that."""
_MOST_GAP_S = 0.5
_MEASURED_RAD = 1.0
"""Later rows that are typically further than this from their commands are no measurements."""


def predict_log(table: Array, chain: Chain, log: Log) -> Array:
    """At the log's own times. Of its measurements, only the first row is used."""
    grid_s, commands_rad, _ = log.on_grid()
    terms = sag_terms(commands_rad, log.joints, chain)
    start_rad = log.measured_rad[0, :, None]
    predicted_rad = respond(table, commands_rad[..., None], terms[..., None], start_rad, 0)
    return resampled(log.times_s, grid_s, predicted_rad[..., 0])


def errors_of(logs: Sequence[Log], predicted_rad: Sequence[Array]) -> dict[str, float]:
    """Beside each, the baseline: the error of assuming that the arm is where it was told."""
    measured_rad = np.concatenate([log.measured_rad for log in logs])
    ours_rad = np.concatenate(predicted_rad) - measured_rad
    told_rad = np.concatenate([log.commands_rad for log in logs]) - measured_rad
    later = np.concatenate(
        [g.times_s - g.times_s[0] >= min(_FORGOTTEN_S, g.duration_s) for g in logs]
    )
    errors = {"rms_rad": _rms(ours_rad), "baseline_rms_rad": _rms(told_rad)}
    for joint, ours, told in zip(logs[0].joints, ours_rad.T, told_rad.T, strict=True):
        errors[f"{joint}.rms_rad"], errors[f"{joint}.baseline_rms_rad"] = _rms(ours), _rms(told)
        errors[f"{joint}.peak_rad"] = float(np.quantile(np.abs(ours[later]), _PEAK))
    return errors


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def predict_file(calibration: ActuatorCalibration, path: Path) -> Prediction:
    """For the calibration's joints that the file has."""
    sheet = read_sheet(path, ["t"])
    raw = _first_row_and_commands(sheet, calibration)
    log, joints = raw.unwrapped(), raw.joints
    predicted_rad = predict_log(as_table(calibration.best, joints), calibration.sag_chain, log)
    speeds_rad_s = np.gradient(predicted_rad, log.times_s, axis=0)
    reported_rad = predicted_rad - (log.measured_rad[0] - raw.measured_rad[0])
    columns = {}
    for index, joint in enumerate(joints):
        angles_rad, commands_rad = reported_rad[:, index], raw.commands_rad[:, index]
        if np.abs(commands_rad - log.commands_rad[:, index]).max() > math.pi:  # The file wraps.
            low_rad = -math.pi if commands_rad.min() < 0 else 0.0
            angles_rad[1:] = (angles_rad[1:] - low_rad) % math.tau + low_rad
        columns[f"q_{joint}"] = angles_rad
        if sheet.has(f"qd_{joint}"):
            columns[f"qd_{joint}"] = speeds_rad_s[:, index]
    measured = _with_measurements(sheet, raw)
    errors = errors_of([measured], [predicted_rad]) if measured else {}
    overall = {name: value for name, value in errors.items() if "." not in name}
    return Prediction(sheet.with_columns(columns), overall)


def _first_row_and_commands(sheet: Sheet, calibration: ActuatorCalibration) -> Log:
    chained = {name for name, _ in calibration.sag_chain}
    present = [joint for joint in calibration.joints if sheet.has(f"cmd_{joint}")]
    joints = tuple(j for j in calibration.joints if j in present or j in chained or not present)
    commands_rad = sheet.numbers(*(f"cmd_{joint}" for joint in joints))
    # Another joint's later rows would be copied, and pass for a prediction.
    known = {sheet.heading(f"cmd_{joint}") for joint in joints}
    for heading, name in zip(sheet.headings, sheet.names, strict=True):
        if name.lower().startswith("cmd_") and heading not in known:
            raise InputError(
                f"{sheet.path}: the calibration has no joint {name[4:]}. "
                "Remove its columns, or calibrate with it."
            )
    first_rad = sheet.numbers(*(f"q_{joint}" for joint in joints), rows=slice(1))
    times_s = seconds_of(sheet)
    for row in long_gaps(times_s):
        if (gap_s := times_s[row] - times_s[row - 1]) > _MOST_GAP_S:
            cause = f"a gap of {gap_s:.3g} s, in which the commands are not known"
            raise sheet.refusal(row, cause, "Split the file there")
    start_rad = np.broadcast_to(first_rad, commands_rad.shape)
    log = Log(sheet.path, joints, times_s, commands_rad, start_rad, lambda i: sheet.rows[i].place)
    check_angles(log, None)
    return log


def _with_measurements(sheet: Sheet, log: Log) -> Log | None:
    try:
        measured_rad = sheet.numbers(*(f"q_{joint}" for joint in log.joints))
    except InputError:
        return None
    blank = not np.ptp(measured_rad[1:], axis=0).any()
    if blank or np.abs(measured_rad).max() > 1e6:
        return None
    log = replace(log, measured_rad=measured_rad).unwrapped()
    apart_rad = np.median(np.abs(log.measured_rad - log.commands_rad), axis=0)
    return log if apart_rad.max() < _MEASURED_RAD else None
