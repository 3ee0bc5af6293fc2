"""Markers along a rope, tracked while it is moved: columns t, x0, y0, z0, x1 and so on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise, takewhile
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from sim_bridge.calibration.sheets import Sheet, column_key
from twinloop_types import polyline
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

COLUMNS = ("t", "x0", "y0", "z0", "x1")
MAX_MARKERS, MAX_DURATION_S = 100, 600.0
_LEAST_MARKERS, _LENGTH_M, _APART_M = 4, (0.1, 10.0), 0.001
_LONGEST_GAP_S, _FASTEST_M_S, _MOST_STRETCH = 0.2, 50.0, 1.15
_UNSEEN = re.compile(r"|nan|n/?a|#n/a|null|none|-", re.IGNORECASE)


@dataclass(frozen=True, eq=False, kw_only=True)
class Track:
    name: str
    times_s: Array
    points_m: Array
    """Rows by markers by 3, in the rope's order. NaN where a free marker was not seen."""
    held: tuple[int, ...]
    columns: tuple[int, ...]
    """Each marker's number in its file."""
    warnings: tuple[str, ...] = ()

    @property
    def grips(self) -> list[list[int]]:
        """Held markers that are neighbours are in one gripper."""
        runs = groupby(range(self.points_m.shape[1]), self.held.__contains__)
        return [list(markers) for held, markers in runs if held]

    @property
    def free_m(self) -> Array:
        """What a prediction is judged by."""
        return np.delete(self.points_m[2:], self.held, axis=1)

    def windows(self, duration_s: float) -> list[Self]:
        """Pieces of about that length, each from two rows in which every marker was seen."""
        whole = np.asarray(np.isfinite(self.points_m).all(axis=(1, 2)))
        pieces = max(round(np.ptp(self.times_s) / duration_s), 1)
        found = []
        for rows in np.array_split(np.arange(len(whole)), pieces):
            for first in np.flatnonzero(whole[rows[:-3]] & whole[rows[1:-2]])[:1]:
                kept = rows[first:]
                found.append(
                    replace(self, times_s=self.times_s[kept], points_m=self.points_m[kept])
                )
        return [each for each in found if np.isfinite(each.free_m).any()]


def held_markers(text: str | None) -> tuple[int, ...]:
    if text is None:
        return ()
    if not re.fullmatch(r"\s*-?\d{1,3}(\s*,\s*-?\d{1,3})*\s*", text, re.ASCII):
        raise InputError(
            f"--held is {text!r:.60}. Give the gripped markers' numbers, from 0, or from -1 for "
            "the last, as in 0,1,-2,-1."
        )
    return tuple(map(int, text.split(",")))


def track_in(sheet: Sheet, held: Sequence[int], *, start_only: bool = False) -> Track:
    """With `start_only`, it reads the first two rows and the held markers, and nothing else."""
    markers = len(list(takewhile(lambda each: sheet.has(f"x{each}"), count())))
    gripped, times_s = _gripped(sheet, held, markers), sheet.times_s()
    if times_s[-1] > MAX_DURATION_S:
        raise InputError(
            f"{sheet.path}: t spans {times_s[-1]:g}. Give it in seconds, and at most "
            f"{MAX_DURATION_S:g} of them in a file."
        )
    points_m = np.full((len(times_s), markers, 3), np.nan)
    for marker in range(markers):
        rows = slice(2 if start_only and marker not in gripped else None)
        points_m[rows, marker] = places_m(sheet, marker, rows)
        if marker not in gripped and not points_m[rows, marker].any():
            points_m[:, marker] = np.nan
    seen = np.asarray(np.isfinite(points_m).all(axis=(1, 2)))
    starts = np.flatnonzero(seen[:-3] & seen[1:-2])
    if not len(starts) or (start_only and starts[0]):
        row, marker = np.argwhere(np.isnan(points_m[..., 0]))[0]
        cause = f"marker {marker} was dropped, and a replay starts from two rows that have them all"
        raise sheet.refusal(row, cause, "Begin the file at such rows")
    order, warnings = _order(sheet, points_m[starts[0]], gripped), []
    if moved := [column for place, column in enumerate(order) if place != column]:
        warnings.append(f"{sheet.path}: markers {moved} are out of order, and were put back")
    points_m, swaps = _unswapped(points_m[:, order], starts[0])
    if swaps:
        place = sheet.rows[swaps[0]].place
        warnings.append(f"{place}: markers change places, in {len(swaps)} rows, and were put back")
    if not start_only and (dropped := np.isnan(points_m[..., 0]).sum()):
        warnings.append(f"{sheet.path}: {dropped} sightings were dropped, and are not fitted")
    for marker in gripped:
        points_m[:, marker] = _bridged(sheet, times_s, points_m[:, marker], order[marker])
    _check_slack(sheet, points_m, gripped, starts[0])
    return Track(
        name=str(sheet.path),
        times_s=times_s[starts[0] :],
        points_m=points_m[starts[0] :],
        held=gripped,
        columns=tuple(order),
        warnings=tuple(warnings),
    )


def places_m(sheet: Sheet, marker: int, rows: slice = slice(None)) -> Array:
    """NaN where it was dropped, which trackers write as nothing, as NaN or as three zeros."""
    headings = [sheet.heading(f"{axis}{marker}") for axis in "xyz"]
    found = np.array(
        [
            [
                np.nan if _UNSEEN.fullmatch(row.cell(each)) else row.number(each, thousands=False)
                for each in headings
            ]
            for row in sheet.rows[rows]
        ]
    ).reshape(-1, 3)
    dropped = np.isnan(found).any(axis=1)
    zeros = ~found.any(axis=1)
    # A marker may truly stand at the origin. It then does not leap there from afar.
    if zeros.any() and np.linalg.norm(found[~zeros & ~dropped], axis=1).min(initial=np.inf) > 0.05:
        dropped |= zeros & (~zeros & ~dropped).any()
    found[dropped] = np.nan
    return found


def _gripped(sheet: Sheet, held: Sequence[int], markers: int) -> tuple[int, ...]:
    numbered = sum(bool(re.fullmatch(r"x\d+", column_key(each))) for each in sheet.headings)
    if not _LEAST_MARKERS <= markers == numbered <= MAX_MARKERS:
        raise InputError(
            f"{sheet.path}: {markers} markers in a row, of {numbered}. Give {_LEAST_MARKERS} to "
            f"{MAX_MARKERS}, numbered from 0 with none left out."
        )
    gripped = tuple(sorted({each % markers for each in held}))
    if not held or not all(-markers <= each < markers for each in held) or len(gripped) == markers:
        raise InputError(
            f"{sheet.path}: it has tracks of {markers} markers. Say with --held which of them are "
            "gripped, as in --held 0,1,-2,-1. At least one must be, and one not."
        )
    return gripped


def _order(sheet: Sheet, start_m: Array, gripped: tuple[int, ...]) -> list[int]:
    """Neighbours are exchanged wherever the rope would otherwise double back between them."""
    order = list(range(len(start_m)))

    def length_m(markers: list[int]) -> float:
        return polyline.length_m(start_m[markers])

    if not _LENGTH_M[0] <= length_m(order) <= _LENGTH_M[1]:
        unit = "millimetres" if length_m(order) > 250 else "another unit"
        raise InputError(
            f"{sheet.path}: its markers span {length_m(order):.3g}. Are they in {unit}? Give "
            f"metres, of a rope {_LENGTH_M[0]:g} to {_LENGTH_M[1]:g} m long."
        )
    for first in range(len(order) - 1):
        other = [*order[:first], order[first + 1], order[first], *order[first + 2 :]]
        apart_m = length_m(order[first : first + 2])
        if length_m(other) < length_m(order) - apart_m / 2:
            order = other
    edges_m = np.diff(start_m[order], axis=0)
    lengths_m = np.linalg.norm(edges_m, axis=1)
    folds = np.einsum("ij,ij->i", edges_m[1:], edges_m[:-1]) < -0.8 * lengths_m[1:] * lengths_m[:-1]
    if (
        {order[each] for each in gripped} != set(gripped)
        or folds.any()
        or lengths_m.min() < _APART_M
    ):
        raise InputError(
            f"{sheet.path}: some markers are swapped or given twice, so that the rope doubles "
            "back. Put the columns in order along it."
        )
    return order


def _unswapped(points_m: Array, first: int) -> tuple[Array, list[int]]:
    """Each row's markers are matched to where they were heading, if that fits far better."""
    points_m, swaps = points_m.copy(), []
    last_m, step_m = points_m[first].copy(), np.zeros_like(points_m[first])
    for row in range(first + 1, len(points_m)):
        seen = np.flatnonzero(np.isfinite(points_m[row, :, 0]) & np.isfinite(last_m[:, 0]))
        apart = np.square((last_m + step_m)[seen, None] - points_m[row, seen]).sum(axis=2)
        _, matched = linear_sum_assignment(apart)
        if apart[range(len(seen)), matched].sum() < apart.trace() / 4:
            points_m[row, seen] = points_m[row, seen[matched]]
            swaps.append(row)
        last_m, step_m = points_m[row], np.nan_to_num(points_m[row] - last_m)
    return points_m, swaps


def _check_slack(sheet: Sheet, points_m: Array, gripped: tuple[int, ...], start: int) -> None:
    arcs_m = polyline.arc_lengths_m(points_m[start])
    for first, last in (pair for pair in pairwise(gripped) if pair[1] > pair[0] + 1):
        apart_m = np.linalg.norm(points_m[:, last] - points_m[:, first], axis=1)
        if apart_m.max() > _MOST_STRETCH * (length_m := arcs_m[last] - arcs_m[first]):
            cause = f"{length_m:.3g} m of rope cannot join grippers {apart_m.max():.3g} m apart"
            raise sheet.refusal(int(apart_m.argmax()), cause, "Check these cells, and --held")


def _bridged(sheet: Sheet, times_s: Array, held_m: Array, marker: int) -> Array:
    rows = np.flatnonzero(np.isfinite(held_m[:, 0]))
    gaps_s = np.diff([times_s[0], *times_s[rows], times_s[-1]])
    if gaps_s.max() > 1.001 * _LONGEST_GAP_S:
        cause = f"the held marker {marker} is missing for {gaps_s.max():.3g} s"
        remedy = f"Give t in seconds, and split the file at any gap over {_LONGEST_GAP_S:g} s"
        raise sheet.refusal(rows[max(int(gaps_s.argmax()) - 1, 0)], cause, remedy)
    speeds_m_s = np.linalg.norm(np.diff(held_m[rows], axis=0), axis=1) / gaps_s[1:-1]
    if speeds_m_s.max() > _FASTEST_M_S:
        cause = f"the held marker {marker} leaps at {speeds_m_s.max():.3g} m/s"
        raise sheet.refusal(rows[speeds_m_s.argmax() + 1], cause, "Correct or empty its cells")
    return np.column_stack([np.interp(times_s, times_s[rows], axis) for axis in held_m[rows].T])
