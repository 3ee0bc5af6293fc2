"""A stream of poses in a CSV file: `t, x, y, z, qx, qy, qz, qw`, with or without a header."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from twinloop_io.csv_files import CsvFile, is_comment, open_csv, trimmed
from twinloop_io.tables import MAX_BYTES, Row, heading_key
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

COLUMNS = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
MAX_POSES = 500_000
_FORM = f"Each row is {', '.join(COLUMNS)}, in seconds and metres"
_FIRST_ROWS = 30
_PERIOD_S = (1e-4, 10.0)
_OFF_UNIT, _FURTHEST_M = 0.02, 1e6
_LEAST_STAMPS_SHARE = 0.05


def read_pose_stream(path: Path) -> Array:
    """Its rows in order of time. Those with one stamp, as rounding leaves, become one."""
    file = open_csv(path, (), heading_key, most_bytes=MAX_BYTES, most_lines=2 * MAX_POSES)
    file = max((replace(file, header_line=0, delimiter=each) for each in ",;\t| "), key=_likeness)
    if not _likeness(file):
        raise InputError(f"{path}: no row of {len(COLUMNS)} numbers is near its top. {_FORM}.")
    rows: dict[int, list[float]] = {}
    names: Sequence[str] = COLUMNS
    for line, cells in _records(file):
        headings = [*map(_column, cells)] if cells[-1][:1].isalpha() else []
        if sorted(headings) == sorted(COLUMNS):
            names = headings
        elif rows or _count_numbers(cells) > len(COLUMNS) // 2:
            if len(rows) == MAX_POSES:
                raise InputError(f"{path}:{line}: over {MAX_POSES:,} poses. Keep a part of them.")
            rows[line] = _numbers(file, line, names, cells)
        elif len(cells) == len(COLUMNS) and file.delimiter != " ":
            raise InputError(f"{path}:{line}: these headings are not known. {_FORM}.")
    table = np.array([*rows.values()])
    lengths = np.linalg.norm(table[:, 4:], axis=1)
    for wrong, cause in (
        (~(np.abs(table[:, 1:4]) < _FURTHEST_M).all(axis=1), "the position is not in metres"),
        (~(np.abs(lengths - 1) < _OFF_UNIT), "the quaternion is not of unit length"),
        (~np.isfinite(table[:, 0]), "the time is not a number"),
    ):
        if wrong.any():
            raise InputError(f"{path}:{[*rows][wrong.argmax()]}: {cause}. {_FORM}.")
    return _in_order(path, table)


def _in_order(path: Path, table: Array) -> Array:
    table = table[table[:, 0].argsort(kind="stable")]
    stamps_s, first, counts = np.unique(table[:, 0], return_index=True, return_counts=True)
    if len(stamps_s) < max(2, _LEAST_STAMPS_SHARE * len(table)):
        raise InputError(
            f"{path}: too few times: its {len(table)} rows have {len(stamps_s)}. Record for "
            "longer; and if a spreadsheet has rounded them, give the file as it was recorded."
        )
    if not _PERIOD_S[0] <= (period_s := np.median(np.diff(stamps_s))) <= _PERIOD_S[1]:
        raise InputError(f"{path}: its times are {period_s:.3g} apart. Give them in seconds.")
    return table[first + counts // 2]


def _records(file: CsvFile) -> Iterator[tuple[int, list[str]]]:
    for line, record in file.records():
        cells = trimmed(record)
        if cells and (len(cells) == len(COLUMNS) or not is_comment(cells)):
            yield line, cells


def _likeness(file: CsvFile) -> int:
    with suppress(InputError):  # Quotes need not pair up under the wrong separator.
        first = islice(_records(file), _FIRST_ROWS)
        return sum(_count_numbers(cells) == len(cells) == len(COLUMNS) for _, cells in first)
    return 0


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(re.fullmatch(r"\W{0,3}\d[-+.,\deE]*\W?", each)) for each in cells)


def _column(heading: str) -> str:
    """One spelling for q_x, `x [m]`, tx and timestamp. Other units are not understood."""
    key = heading_key(re.sub(r"[ _\[(]+[sm][\])]?$", "", heading))
    return re.sub(r"^(time(stamp)?|stamp)$", "t", re.sub(r"^[tp](?=[xyz]$)", "", key))


def _numbers(file: CsvFile, line: int, names: Sequence[str], cells: Sequence[str]) -> list[float]:
    if len(cells) != len(COLUMNS):
        raise InputError(f"{file.path}:{line}: it has {len(cells)} values. {_FORM}.")
    named = dict(zip(names, cells, strict=True))
    try:
        return [float(named[name]) for name in COLUMNS]
    except ValueError:  # The slow way knows more spellings, and names the cell.
        row = Row(file.path, line, named, file.delimiter == ",")
        return [row.number(name, thousands=False) for name in COLUMNS]
