"""Bench measurements of a rope, in CSV. The columns say which kind a file holds."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from sim_bridge.calibration.rope import tracks
from sim_bridge.calibration.rope.elastica import Rod
from sim_bridge.calibration.rope.loads import Pull, Twist
from sim_bridge.calibration.rope.measurements import Measurements
from sim_bridge.calibration.rope.spans import Span, span_from
from sim_bridge.calibration.rope.swings import Swing
from sim_bridge.calibration.sheets import Sheet, gaps, read_sheet
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

COLUMNS = {
    "shape": ("x", "y", "z", "held"),
    "swing": ("t", "tip", "free"),
    "pull": ("t", "pull", "grip"),
    "twist": ("twist", "torque", "free"),
    "track": tracks.COLUMNS,
}
MAX_SPANS, MAX_POINTS, MAX_SAMPLES = 100, 300, 3000
_LENGTH_M = (0.02, 10.0)
_LEAST_ROWS, _LEAST_POINTS = 5, 3
_MOST_OFF_PLANE = 0.1
_MOST_RATE_RAD_M = 100.0


def open_sheet(path: Path) -> tuple[str, Sheet]:
    sheet = read_sheet(path, (), _LEAST_ROWS, any_of=[*COLUMNS.values()])
    kinds = [kind for kind, columns in COLUMNS.items() if sheet.has(*columns)]
    if len(kinds) != 1:
        forms = "; ".join(f"{', '.join(names)} for a {kind}" for kind, names in COLUMNS.items())
        raise InputError(f"{path}: its columns must be one of these sets: {forms}.")
    return kinds[0], sheet


def measurements_from(path: Path, held: Sequence[int] = ()) -> Measurements:
    kind, sheet = open_sheet(path)
    found = Measurements()
    if kind in ("swing", "pull", "track") and (missing := gaps(sheet.times_s())):
        found.warnings.append(f"{sheet.rows[missing[0]].place}: a gap in time, of {len(missing)}")
    if kind == "shape":
        found.spans = [span for span, _ in spans_in(sheet)]
        for span in found.spans:
            _check_hangs(span, sheet)
    elif kind == "swing":
        found.swings = [swing_in(sheet)]
    elif kind == "track":
        found.tracks = [tracks.track_in(sheet, held)]
        found.warnings += found.tracks[0].warnings
    elif kind == "pull":
        found.pulls = [_pull(sheet)]
    else:
        found.twists = [_twist(sheet)]
    return found


def spans_in(sheet: Sheet) -> list[tuple[Span, list[int]]]:
    """Each with its rows, from its root."""
    points_m, flag = sheet.numbers("x", "y", "z"), sheet.heading("held")
    held = [row.has(flag) and row.flag(flag) for row in sheet.rows]
    label = sheet.heading("shape") if sheet.has("shape") else None
    spans = []
    for name, group in groupby(range(len(held)), lambda row: label and sheet.rows[row].text(label)):
        runs = [(on, list(rows)) for on, rows in groupby(group, held.__getitem__)]
        start = runs[0][1][0]
        if len(runs) == 1 or any(on and len(rows) < 2 for on, rows in runs):
            remedy = "Mark two or more rows in each clamp with held = 1, and leave the rest 0"
            raise sheet.refusal(
                start, "this shape has no clamp with a direction, or no free part", remedy
            )
        for index, (on, rows) in enumerate(runs):
            if on:
                continue
            root = runs[index - 1][1][-2:] if index else runs[1][1][1::-1]
            end = runs[index + 1][1][:2] if 0 < index < len(runs) - 1 else []
            free = rows if index else rows[::-1]
            _check_points(sheet, points_m, [*root, *free, *end], len(free))
            title = f"{sheet.path.name}, {name or f'line {sheet.rows[rows[0]].line}'}"
            ends_m = points_m[end] if end else None
            span = span_from(
                title, points_m[root], points_m[free], np.ones(len(free), bool), ends_m
            )
            _check_length(sheet, rows[0], span.rod.length_m)
            if span.off_plane_m > _MOST_OFF_PLANE * span.rod.length_m:
                cause = "this shape is not in a vertical plane"
                raise sheet.refusal(rows[0], cause, "Give z upwards, and hang the rope untwisted")
            spans.append((span, free))
            if len(spans) > MAX_SPANS:
                raise sheet.refusal(rows[0], f"over {MAX_SPANS} shapes", "Give fewer")
    return spans


def swing_in(sheet: Sheet, *, first_only: bool = False) -> Swing:
    """With `first_only`, the later offsets are not read."""
    if len(sheet.rows) > MAX_SAMPLES:
        raise InputError(f"{sheet.path}: over {MAX_SAMPLES:,} rows. Keep one swing, or thin it.")
    times_s, free_m = sheet.times_s(), float(sheet.numbers("free", rows=slice(1))[0, 0])
    offsets_m = sheet.numbers("tip", rows=slice(1 if first_only else None))[:, 0]
    _check_length(sheet, 0, free_m)
    if np.median(np.diff(times_s)) > 0.5:
        raise sheet.refusal(1, "wrong units: the rows are over 0.5 s apart", "Give t in seconds")
    if np.ptp(offsets_m) > 2 * free_m:
        cause = "wrong units: the tip moves further than the rope reaches"
        raise sheet.refusal(int(np.abs(offsets_m).argmax()), cause, "Give tip in metres")
    if not first_only and np.ptp(offsets_m) < 0.002 * free_m:
        raise sheet.refusal(0, "too little motion", "Deflect the tip by a tenth of the free length")
    return Swing(name=sheet.path.name, rod=Rod(free_m, 0.0), times_s=times_s, offsets_m=offsets_m)


def twist_rates_rad_m(sheet: Sheet) -> Array:
    turns_rad, frees_m = sheet.numbers("twist", "free").T
    for row in (frees_m.argmin(), frees_m.argmax()):
        _check_length(sheet, int(row), frees_m[row])
    rates_rad_m = turns_rad / frees_m
    if np.abs(rates_rad_m).max() > _MOST_RATE_RAD_M:
        cause = f"wrong units: over {_MOST_RATE_RAD_M:g} rad in a metre"
        raise sheet.refusal(int(np.abs(rates_rad_m).argmax()), cause, "Give twist in radians")
    return rates_rad_m


def _twist(sheet: Sheet) -> Twist:
    rates_rad_m, torques_nm = twist_rates_rad_m(sheet), sheet.numbers("torque")[:, 0]
    twist = Twist(name=sheet.path.name, rates_rad_m=rates_rad_m, torques_nm=torques_nm)
    if not (np.ptp(rates_rad_m) and twist.value > 0 and twist.doubt < 0.5):
        cause = "too little motion: the torque does not rise with the twist"
        raise sheet.refusal(0, cause, "Twist it further, and count both the same way round")
    return twist


def _pull(sheet: Sheet) -> Pull:
    pulls_n, grips_n = sheet.numbers("pull", "grip").T
    pull = Pull(name=sheet.path.name, times_s=sheet.times_s(), pulls_n=pulls_n, grips_n=grips_n)
    if not pull.has_slipped:
        cause = "too little motion: the rope is not seen to slip"
        raise sheet.refusal(
            -1, cause, "Give both forces as positive, from before the pull until after the slip"
        )
    return pull


def _check_points(sheet: Sheet, points_m: Array, rows: list[int], free: int) -> None:
    if not _LEAST_POINTS <= free <= MAX_POINTS:
        remedy = f"Give {_LEAST_POINTS} to {MAX_POINTS}"
        raise sheet.refusal(rows[2], f"a free stretch of {free} points", remedy)
    steps_m = np.linalg.norm(np.diff(points_m[rows], axis=0), axis=1)
    if not steps_m.min() > 0:
        raise sheet.refusal(rows[steps_m.argmin() + 1], "the same point twice", "Remove one")
    if free > 2 * _LEAST_POINTS and steps_m[1:].max() > steps_m[1:].sum() / 3:
        cause = "a gap of over a third of the rope"
        raise sheet.refusal(
            rows[steps_m[1:].argmax() + 2],
            cause,
            "Give the points in order, and each shape its own name in `shape`",
        )


def _check_length(sheet: Sheet, row: int, length_m: float) -> None:
    if not _LENGTH_M[0] <= length_m <= _LENGTH_M[1]:
        remedy = f"Give metres, and {_LENGTH_M[0]:g} to {_LENGTH_M[1]:g} of them"
        raise sheet.refusal(row, f"wrong units: a free length of {length_m:.3g} m", remedy)


def _check_hangs(span: Span, sheet: Sheet) -> None:
    """Weight can only lower a rope from where it would be with none."""
    weightless_m = span.predicted_m(100 * span.rod.length_m)
    risen_m = (span.points_m - weightless_m)[:, 1].mean()
    if risen_m > 0.02 * span.rod.length_m:
        raise InputError(f"{sheet.path}: {span.name} rises instead of hanging. Give z upwards.")
