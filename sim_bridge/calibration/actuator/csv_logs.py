"""A log from CSV. Only the joints' columns are kept, so a long, wide file fits in memory."""

import math
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema import Profile
from sim_bridge.calibration.actuator.csv_columns import Columns, columns_of
from sim_bridge.calibration.actuator.logs import MAX_DURATION_S, Log
from sim_bridge.calibration.actuator.topics import Topics
from sim_bridge.calibration.sheets import Header, check_rising, column_key, gap_s, gaps
from twinloop_io.csv_files import CsvFile, is_comment, open_csv, trimmed
from twinloop_io.tables import Row, check_width
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_BYTES, MAX_LINES, MAX_ROWS = 16 * 2**30, 50_000_000, 8_000_000
"""The last counts only rows with a command or a measurement."""
_PERIOD_S = (1e-4, 0.5)
_NO_TOPICS = Topics()

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class LogFile(Header):
    file: CsvFile

    @classmethod
    def open(cls, path: Path) -> "LogFile":
        file = open_csv(path, ["t"], column_key, most_bytes=MAX_BYTES, most_lines=MAX_LINES)
        log_file = cls(path, file.headings, file)
        log_file.index("t")
        return log_file

    def row(self, line: int, cells: Sequence[str]) -> Row:
        by_name = dict(zip(self.headings, cells, strict=False))
        return Row(self.path, line, by_name, self.file.delimiter == ",", cells)

    def is_data(self, line: int, cells: Sequence[str]) -> bool:
        """Of trimmed cells."""
        if not cells or is_comment(cells) or cells == self.headings:
            return False
        check_width(self.path, line, cells, self.headings)
        if self.file.delimiter == " " and len(cells) < len(self.headings):
            raise InputError(
                f"{self.path}:{line}: {len(cells)} values under {len(self.headings)} columns, and "
                "spaces do not show which is missing. Complete the row, or remove it."
            )
        return True

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Without a last line that a stopped recorder cut short, perhaps within a number."""
        before = 0
        for record, following in pairwise(chain(self.file.records(), [None])):
            if record and (following or len(record[1]) >= before or not self.file.ends_mid_line()):
                before = min(len(record[1]), len(self.headings))
                yield record


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows that hold any of the joints' columns. An empty cell is NaN."""

    file: LogFile
    columns: Columns
    lines: Indices
    times_s: Array
    commands_rad: Array
    measured_rad: Array

    @property
    def is_sparse(self) -> bool:
        """Commands and measurements mostly have rows of their own."""
        told, heard = (~np.isnan(each[:, 0]) for each in (self.commands_rad, self.measured_rad))
        return self.columns.by_topic or 2 * (told & heard).sum() < min(told.sum(), heard.sum())

    def place(self, row: int) -> str:
        return f"{self.file.path}:{self.lines[row]}"

    def refuse_empty(self, values: Array, columns: Sequence[int]) -> None:
        for row, joint in np.argwhere(~np.isfinite(values))[:1]:
            line, cells = next(r for r in self.file.records() if r[0] == self.lines[row])
            heading = self.file.headings[columns[joint]]
            raise self.file.row(line, trimmed(cells)).refusal(heading, "Give a number")

    def log(self, rows: Indices, commands_rad: Array, measured_rad: Array) -> Log:
        path, lines = self.file.path, self.lines[rows]

        def place(row: int) -> str:
            return f"{path}:{lines[row]}"

        if len(rows) < 2:
            raise InputError(
                f"{path}: {len(rows)} rows with each joint commanded and measured. Give at least "
                "2, and if the topics were stamped by different clocks, export the receive times."
            )
        check_rising(self.times_s[rows], place)
        times_s = self.times_s[rows] - self.times_s[rows[0]]
        log = Log(path, self.columns.joints, times_s, commands_rad, measured_rad, place)
        _check_seconds(log)
        return log


def read_csv_log(
    path: Path,
    joints: Sequence[str] = (),
    topics: Topics = _NO_TOPICS,
    profile: Profile | None = None,
) -> tuple[Log, Sequence[str]]:
    """With warnings."""
    file = LogFile.open(path)
    samples = read_samples(file, columns_of(file, joints, topics, profile))
    if samples.is_sparse:
        return merged(samples)[0], samples.columns.caveats
    samples.refuse_empty(samples.commands_rad, samples.columns.commands)
    samples.refuse_empty(samples.measured_rad, samples.columns.measured)
    rows = np.arange(len(samples.lines))
    return samples.log(rows, samples.commands_rad, samples.measured_rad), samples.columns.caveats


def read_samples(file: LogFile, columns: Columns, unchecked: Collection[int] = ()) -> Samples:
    """In `unchecked` columns, whatever is not a number counts as empty."""
    wanted = [file.index("t"), *columns.commands, *columns.measured]
    lines, numbers = array("q"), array("d")
    for line, values in _values(file, wanted, unchecked):
        if len(lines) == MAX_ROWS:
            raise InputError(f"{file.path}:{line}: over {MAX_ROWS:,} rows. Split the file.")
        lines.append(line)
        numbers.fromlist(values)
    table, count = np.frombuffer(numbers).reshape(-1, len(wanted)), len(columns.joints)
    samples = Samples(
        file, columns, np.asarray(lines), table[:, 0], table[:, 1:-count], table[:, -count:]
    )
    samples.refuse_empty(table[:, :1], wanted)
    return samples


def _values(
    file: LogFile, wanted: Sequence[int], unchecked: Collection[int]
) -> Iterator[tuple[int, list[float]]]:
    pick, width = itemgetter(*wanted), len(file.headings)
    for line, record in file.records():
        if len(record) == width:
            if not any((cells := pick(record))[1:]):
                continue
            try:
                yield line, [float(cell.replace(",", ".")) if cell else math.nan for cell in cells]
                continue
            except ValueError:
                pass  # Spreadsheets' spellings and the refusals are the slower reader's.
        if file.is_data(line, cells := trimmed(record)):
            row = file.row(line, cells)
            yield line, [_number(row, file.headings[i], i in unchecked) for i in wanted]


def _number(row: Row, heading: str, lenient: bool) -> float:
    try:
        return row.number(heading, thousands=False)
    except InputError:
        if lenient or not row.has(heading) or row.text(heading).lower() == "nan":
            return math.nan
        raise


def merged(samples: Samples) -> tuple[Log, Indices]:
    """As from a bag: a row for each measurement, with the command that was last sent.

    Also gives the sample that each row is.
    """
    times_s, columns = samples.times_s, samples.columns
    check_rising(times_s, samples.place, strictly=False)
    rows = np.flatnonzero(np.isfinite(samples.measured_rad[:, 0]))
    rows = rows[np.diff(times_s[rows], append=math.inf) > 0]

    def latest(values: Array, column: int, *, stays: bool) -> Array:
        """NaN before the first; and unless it `stays`, while its publisher is silent."""
        if not (given := np.isfinite(values)).any():
            heading = samples.file.headings[column]
            raise InputError(f"{samples.file.path}: {heading} is empty in every row. Record it.")
        own_s, own = times_s[given], values[given]
        index = np.searchsorted(own_s, times_s[rows], side="right") - 1
        fresh = stays or times_s[rows] - own_s[index] <= gap_s(own_s)
        return np.where((index >= 0) & fresh, own[index], math.nan)

    commands_rad, measured_rad = (
        np.column_stack([latest(*each, stays=stays) for each in zip(table.T, named, strict=True)])
        for table, named, stays in (
            (samples.commands_rad, columns.commands, True),
            (samples.measured_rad, columns.measured, False),
        )
    )
    whole = np.isfinite(commands_rad).all(axis=1) & np.isfinite(measured_rad).all(axis=1)
    return samples.log(rows[whole], commands_rad[whole], measured_rad[whole]), rows[whole]


def _check_seconds(log: Log) -> None:
    times_s = log.times_s
    period_s = float(np.median(np.diff(times_s)))
    if not _PERIOD_S[0] <= period_s <= _PERIOD_S[1]:
        units = ((_PERIOD_S[0], "a larger unit"), (500, "milliseconds"), (5e5, "microseconds"))
        unit = next((name for most, name in units if period_s < most), "nanoseconds")
        raise InputError(
            f"{log.place(1)}: t rises by {period_s:.4g} a row, so it seems to be in {unit}. Give "
            f"it in seconds, with {1 / _PERIOD_S[1]:g} to {1 / _PERIOD_S[0]:g} rows a second."
        )
    if times_s[-1] > MAX_DURATION_S:
        row = int(np.argmax(times_s > MAX_DURATION_S))
        leap = f", after a gap of {times_s[row] - times_s[row - 1]:.4g} s" * (row in gaps(times_s))
        raise InputError(
            f"{log.place(row)}: t is over {MAX_DURATION_S:g} s in{leap}. Split the file."
        )
