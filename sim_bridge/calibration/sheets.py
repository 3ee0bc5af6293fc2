"""Measurements in CSV, read into arrays, and predictions written back in the same columns."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinloop_io.tables import Row, heading_key, inert_cell, read_whole_table
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_UNIT = re.compile(r"\s*[(\[](?!\d+[)\]])([^()\[\]]*)[)\]]\s*$")  # Not an index, as in q[2].
_SI = re.compile(r"s|sec(ond)?s?|m|met(re|er)s?|rad(ian)?s?|n|newtons?|nm|(m|rad)/s(ec)?|(01)?")
"""Without spaces, dots and dashes, so that N m and 0..1 are among them."""
_SAME = {"time": "t", "times": "t", "ts": "t", "timestamp": "t"}
_GAP_PERIODS = 3.5


def column_key(heading: str) -> str:
    """Without a unit in brackets."""
    key = heading_key(_UNIT.sub("", heading))
    return _SAME.get(key, key)


@dataclass(frozen=True, eq=False)
class Header:
    path: Path
    headings: Sequence[str]

    @property
    def names(self) -> list[str]:
        """The headings, without their units."""
        return [_UNIT.sub("", heading) for heading in self.headings]

    def has(self, *columns: str) -> bool:
        return {column_key(each) for each in columns} <= set(map(column_key, self.headings))

    def heading(self, column: str) -> str:
        """As this file spells it."""
        found = [each for each in self.headings if column_key(each) == column_key(column)]
        if len(found) != 1:
            state = "a second" if found else "no"
            raise InputError(f"{self.path}: {state} column {column}. The header needs one.")
        if (unit := _UNIT.search(found[0])) and not _SI.fullmatch(
            re.sub(r"[\s.·*-]", "", unit[1].casefold())
        ):
            raise InputError(
                f"{self.path}: the column {found[0]!r:.60} is in {unit[1]}. "
                "Convert it to seconds, metres, radians and newtons."
            )
        return found[0]

    def index(self, column: str) -> int:
        return self.headings.index(self.heading(column))


@dataclass(frozen=True, eq=False)
class Sheet(Header):
    rows: Sequence[Row]

    def numbers(self, *columns: str, rows: slice = slice(None)) -> Array:
        """Shape (rows, columns). Only these cells are read, so the others may be empty."""
        headings = [self.heading(column) for column in columns]
        values = [
            [row.number(each, thousands=False) for each in headings] for row in self.rows[rows]
        ]
        return np.array(values, float).reshape(-1, len(columns))

    def refusal(self, row: int, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.rows[row].place}: {cause}. {remedy}.")

    def times_s(self) -> Array:
        """The column `t`, from its first row, which must rise."""
        times_s = self.numbers("t")[:, 0]
        check_rising(times_s, lambda row: self.rows[row].place)
        return times_s - times_s[0]

    def with_columns(self, predicted: Mapping[str, Array]) -> bytes:
        """The same sheet, with these columns replaced and the others copied."""
        replaced = {self.index(name): values.tolist() for name, values in predicted.items()}
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(inert_cell, self.headings))
        for index, row in enumerate(self.rows):
            writer.writerow(
                f"{replaced[column][index]:.9g}" if column in replaced else row.portable(column)
                for column in range(len(self.headings))
            )
        return text.getvalue().encode()


def read_sheet(
    path: Path, required: Sequence[str], least_rows: int = 2, any_of: Sequence[Sequence[str]] = ()
) -> Sheet:
    """With `any_of`, the header is the line that has the most of those columns."""
    sought = [name for names in any_of for name in names]
    sheet = Sheet(path, *read_whole_table(path, required, sought, key=column_key))
    if len(sheet.rows) < least_rows:
        raise InputError(f"{path}: {len(sheet.rows)} rows. Give at least {least_rows}.")
    return sheet


def check_rising(times_s: Array, place: Callable[[int], str], *, strictly: bool = True) -> None:
    steps_s = np.diff(times_s)
    for row in np.flatnonzero(steps_s <= 0 if strictly else steps_s < 0)[:1].tolist():
        before, now = times_s[row : row + 2].tolist()
        raise InputError(
            f"{place(row + 1)}: time {'runs backwards' if now < before else 'stands still'}, from "
            f"{before} to {now}. Sort the rows, remove repeated ones, or give each recording a "
            "file of its own."
        )


def gap_s(times_s: Array) -> float:
    """A longer step than this means that several rows are missing."""
    return _GAP_PERIODS * float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.0


def gaps(times_s: Array) -> list[int]:
    """The rows that come after several missing ones."""
    return (np.flatnonzero(np.diff(times_s) > gap_s(times_s)) + 1).tolist()
