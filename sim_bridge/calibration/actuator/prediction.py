"""Open loop from a log's first row, and how far that is from the rest."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.actuator import ActuatorCalibration, Chain
from sim_bridge.calibration.actuator.checks import check_angles
from sim_bridge.calibration.actuator.csv_columns import columns_of
from sim_bridge.calibration.actuator.csv_logs import Indices, LogFile, Samples, merged, read_samples
from sim_bridge.calibration.actuator.logs import Log, long_gaps, resampled
from sim_bridge.calibration.actuator.topics import Topics
from sim_bridge.calibration.fit import Prediction
from sim_bridge.calibration.sheets import Header
from sim_bridge.world.joint_response import as_table, respond, sag_terms
from twinloop_io.csv_files import trimmed
from twinloop_io.tables import inert_cell
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_PEAK = 0.999
_FORGOTTEN_S = 0.5
"""A prediction starts at rest, though the arm may not have. The peak is taken after that."""
_MOST_GAP_S = 0.5
_MEASURED_RAD = 1.0
"""Later rows that are typically further than this from their commands are no measurements."""
_NUMERALS = re.compile(r"((-?\d++(\.\d*+)?(e[-+]?\d++)?)?\n)*+", re.ASCII)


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
    file = LogFile.open(path)
    columns = columns_of(file, _joints_in(file, calibration), Topics(), None)
    samples = read_samples(file, columns, unchecked=columns.measured)
    whole, rows = _rows(samples)
    start_rad = np.broadcast_to(whole.measured_rad[0], whole.commands_rad.shape)
    raw = replace(whole, measured_rad=start_rad)
    check_angles(raw, None)
    log, joints = raw.unwrapped(), raw.joints
    predicted_rad = predict_log(as_table(calibration.best, joints), calibration.sag_chain, log)
    reported_rad = predicted_rad - (log.measured_rad[0] - raw.measured_rad[0])
    replaced = {}
    for index, joint in enumerate(joints):
        angles_rad, commands_rad = reported_rad[:, index], raw.commands_rad[:, index]
        if np.abs(commands_rad - log.commands_rad[:, index]).max() > math.pi:  # The file wraps.
            low_rad = -math.pi if commands_rad.min() < 0 else 0.0
            angles_rad[1:] = (angles_rad[1:] - low_rad) % math.tau + low_rad
        replaced[columns.measured[index]] = angles_rad
        if joint in columns.speeds:
            replaced[columns.speeds[joint]] = np.gradient(predicted_rad[:, index], log.times_s)
    measured = _if_measured(whole)
    errors = errors_of([measured], [predicted_rad]) if measured else {}
    overall = {name: value for name, value in errors.items() if "." not in name}
    return Prediction(_rewritten(file, samples.lines[rows].tolist(), replaced), overall)


def _joints_in(header: Header, calibration: ActuatorCalibration) -> tuple[str, ...]:
    chained = {name for name, _ in calibration.sag_chain}
    present = [joint for joint in calibration.joints if header.has(f"cmd_{joint}")]
    # Another joint's later rows would be copied, and pass for a prediction.
    known = {header.heading(f"cmd_{joint}") for joint in present}
    for heading, name in zip(header.headings, header.names, strict=True):
        if name.lower().startswith("cmd_") and heading not in known:
            raise InputError(
                f"{header.path}: the calibration has no joint {name[4:]}. "
                "Remove its columns, or calibrate with it."
            )
    return tuple(j for j in calibration.joints if j in present or j in chained or not present)


def _rows(samples: Samples) -> tuple[Log, Indices]:
    """Of the measurements, only the first row's need be numbers."""
    if samples.is_sparse:
        log, rows = merged(samples)
    else:
        samples.refuse_empty(samples.commands_rad, samples.columns.commands)
        samples.refuse_empty(samples.measured_rad[:1], samples.columns.measured)
        rows = np.arange(len(samples.lines))
        log = samples.log(rows, samples.commands_rad, samples.measured_rad)
    for row in long_gaps(log.times_s):
        if (gap_s := log.times_s[row] - log.times_s[row - 1]) > _MOST_GAP_S:
            raise InputError(
                f"{log.place(row)}: a gap of {gap_s:.3g} s, in which the commands are not known. "
                "Split the file there."
            )
    return log, rows


def _if_measured(log: Log) -> Log | None:
    if not np.abs(log.measured_rad).max() <= 1e6 or not np.ptp(log.measured_rad[1:], axis=0).any():
        return None
    log = log.unwrapped()
    apart_rad = np.median(np.abs(log.measured_rad - log.commands_rad), axis=0)
    return log if apart_rad.max() < _MEASURED_RAD else None


def _rewritten(file: LogFile, lines: Sequence[int], replaced: Mapping[int, Array]) -> bytes:
    """On other lines than those, the replaced columns are left empty."""
    text = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer, width = csv.writer(text, lineterminator="\n"), len(file.headings)
    writer.writerow(map(inert_cell, file.headings))
    table, done = np.column_stack(list(replaced.values())), 0
    for line, record in file.records():
        cells = record
        if len(cells) != width or not _NUMERALS.fullmatch("\n".join(cells) + "\n"):
            if not file.is_data(line, cells := trimmed(record)):
                continue
            cells = list(map(file.row(line, cells).portable, range(width)))
        values = [""] * len(replaced)
        if done < len(lines) and lines[done] == line:
            values, done = [f"{value:.9g}" for value in table[done].tolist()], done + 1
        for column, value in zip(replaced, values, strict=True):
            cells[column] = value
        writer.writerow(cells)
    return text.detach().getvalue()
