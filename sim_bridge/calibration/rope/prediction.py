"""What a rope calibration expects of a bench test, from its set-up alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.document import Values
from hardware_profiles.calibration.rope import RopeCalibration
from sim_bridge.calibration.fit import Prediction
from sim_bridge.calibration.rope.from_sheets import (
    open_sheet,
    spans_in,
    swing_in,
    twist_rates_rad_m,
)
from sim_bridge.calibration.rope.replay import Replay
from sim_bridge.calibration.rope.tracks import places_m, track_in
from sim_bridge.calibration.rope.upright import check_upright
from sim_bridge.calibration.sheets import Sheet
from sim_bridge.world.steppers import UnsoundError
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array


def predict_file(calibration: RopeCalibration, path: Path, held: Sequence[int] = ()) -> Prediction:
    (kind, sheet), best = open_sheet(path), calibration.best
    if kind == "track":
        return _track(sheet, best, held)
    if kind == "shape":
        return _shapes(sheet, best["sag_length_m"])
    if kind == "swing":
        column, unit, values = "tip", "m", _swing_m(sheet, best["sag_length_m"], best["damping_s"])
    elif kind == "twist" and "twist_stiffness_nm2" in best:
        column, unit, values = (
            "torque",
            "nm",
            best["twist_stiffness_nm2"] * twist_rates_rad_m(sheet),
        )
    else:
        raise InputError(
            f"{path}: this calibration cannot replay a {kind}. Give tracks, shapes or swings, "
            "or score it with `twinloop calibrate rope --held-out`."
        )
    try:
        errors = {
            f"{column}_rms_{unit}": float(
                np.sqrt(np.mean((sheet.numbers(column)[:, 0] - values) ** 2))
            )
        }
    except InputError:  # Only the set-up was given.
        errors = {}
    return Prediction(sheet.with_columns({column: values}), errors)


def _track(sheet: Sheet, values: Values, held: Sequence[int]) -> Prediction:
    track = track_in(sheet, held, start_only=True)
    try:
        predicted_m = Replay(track).predicted_m(values)
    except UnsoundError as error:
        raise InputError(
            f"{sheet.path}: {error}. Check --held, and that the grippers never stretch the rope."
        ) from error
    errors, seen_m = {}, np.stack([places_m(sheet, each) for each in track.columns], axis=1)
    seen_m[:, track.held] = track.points_m[:, track.held]
    if np.isfinite((seen := replace(track, points_m=seen_m)).free_m).any():
        check_upright(Replay(seen), values)
        misses_m = np.delete(predicted_m - seen_m, track.held, axis=1)[2:]
        errors["track_m"] = float(np.nanmean(np.abs(misses_m)))
    columns = {
        f"{axis}{column}": predicted_m[:, marker, index]
        for marker, column in enumerate(track.columns)
        for index, axis in enumerate("xyz")
    }
    return Prediction(sheet.with_columns(columns), errors, track.warnings)


def _shapes(sheet: Sheet, sag_length_m: float) -> Prediction:
    points_m, errors = sheet.numbers("x", "y", "z"), []
    for span, rows in spans_in(sheet):
        points_m[rows] = span.origin_m + span.predicted_m(sag_length_m) @ span.axes
        errors.append(span.error_share(sag_length_m))
        if not np.isfinite(errors[-1]):
            raise sheet.refusal(
                rows[0], "the rope finds no rest near this shape", "Check its clamps"
            )
    content = sheet.with_columns(dict(zip("xyz", points_m.T, strict=True)))
    return Prediction(content, {"shape_share": float(np.mean(errors))})


def _swing_m(sheet: Sheet, sag_length_m: float, damping_s: float) -> Array:
    """Let go from rest at the first row's offset, which is counted from where the tip hangs."""
    swing = swing_in(sheet, first_only=True)
    frequency_rad_s, bending_share = swing.rod.first_mode(sag_length_m)
    if not frequency_rad_s > 0:
        raise sheet.refusal(0, "the rope finds no rest at this length", "Check `free`")
    fast, slow = np.roots([1, damping_s * bending_share * frequency_rad_s**2, frequency_rad_s**2])
    waves = fast * np.exp(slow * swing.times_s) - slow * np.exp(fast * swing.times_s)
    return swing.offsets_m[0] * np.real(waves / (fast - slow))
