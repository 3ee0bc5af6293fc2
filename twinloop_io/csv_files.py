"""Finds a CSV file's header and separator, and reads its records one at a time."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

from twinloop_io.files import read_start, text_encoding, tidied
from twinloop_types.errors import InputError

_ENCODING_BYTES = 64 * 2**20
_LINE_CHARACTERS = 2**22
_HEADER_ROWS = 30
_HEADER_CHARACTERS = 2**20


@dataclass(frozen=True)
class CsvFile:
    path: Path
    encoding: str
    most_lines: int
    header_line: int
    delimiter: str
    headings: Sequence[str]
    """Empty if no line names any of the columns that were sought."""

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Those under the header, untrimmed, each with the line that it starts on."""
        try:
            with self.path.open(encoding=self.encoding, errors="replace") as file:
                lines = self._checked(iter(partial(file.readline, _LINE_CHARACTERS), ""))
                for record in _records(self.path, lines, self.delimiter):
                    if record[0] > self.header_line:
                        yield record
        except OSError as error:
            raise InputError(f"{self.path}: cannot read it ({error.strerror}).") from error

    def _checked(self, lines: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            if number > self.most_lines:
                raise InputError(f"{self.path}: over {self.most_lines:,} lines. Split the file.")
            if len(line) == _LINE_CHARACTERS:
                raise InputError(f"{self.path}:{number}: the line is too long. Is it CSV?")
            if self.delimiter == " " and line.startswith("#"):
                yield "\n"  # Split into words, a comment would look like a row.
                continue
            if "\0" in line:
                raise InputError(
                    f"{self.path}:{number}: zero bytes, as a crash leaves. Remove this line."
                )
            yield tidied(line).rstrip("\x1a")

    def ends_mid_line(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - 4, 0))
            return not set(file.read().rstrip(b"\0")[-1:]) & set(b"\r\n")


def open_csv(
    path: Path,
    sought: Sequence[str],
    key: Callable[[str], str],
    *,
    most_bytes: int,
    most_lines: int,
) -> CsvFile:
    """The header is the line that names most of `sought`, by `key`. Titles may stand above it."""
    raw = read_start(path, _ENCODING_BYTES - 1)
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path}: larger than {most_bytes // 2**20:,} MiB. Split the file.")
    encoding = text_encoding(raw)
    text = io.TextIOWrapper(io.BytesIO(raw), encoding, "replace").read(_HEADER_CHARACTERS)
    if "\0" in text[: _HEADER_CHARACTERS // 256]:
        raise InputError(
            f"{path}: not text. If it is a workbook, save the sheet as CSV UTF-8; "
            "if a recorder wrote it in binary, record as text."
        )
    lines = [tidied(line) for line in io.StringIO(text)]
    return CsvFile(path, encoding, most_lines, *_header(path, lines, set(map(key, sought)), key))


def trimmed(record: Iterable[str]) -> list[str]:
    """Without spaces around the cells, or empty cells at the end."""
    cells = [cell.strip() for cell in record]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_comment(cells: Sequence[str]) -> bool:
    """Not #N/A, #REF! or a row named #3, which are data."""
    return cells[0].startswith("# ") or (
        len(cells) == 1 and cells[0].startswith("#") and not cells[0].isupper()
    )


def _records(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    ended: list[bool] = []

    def end() -> Iterator[str]:
        ended.append(True)
        yield "\n"  # A quote that is never closed swallows this line, and so shows itself.

    reader, line = csv.reader(chain(lines, end()), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for record in reader:
            if ended and record:
                raise csv.Error("a quote is never closed")
            if record:
                yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: not CSV ({error}). Correct the row.") from error


def _header(
    path: Path, lines: Sequence[str], wanted: set[str], key: Callable[[str], str]
) -> tuple[int, str, list[str]]:
    most = (0, 0)
    best: tuple[int, str, list[str]] = (1, ",", [])
    for delimiter in ",;\t| ":
        rows = [*_first_rows(path, lines, delimiter), (0, [])]
        for (line, cells), (_, below) in pairwise(rows):
            # Headings and titles hold spaces too, so those separate only as the last resort.
            if delimiter == " " and (most[0] or len(below) != len(cells)):
                continue
            found = len(wanted.intersection(map(key, cells))), len(cells)
            if found[0] and found > most:
                most, best = found, (line, delimiter, cells)
            if found[0] == len(wanted):
                break
    return best


def _first_rows(
    path: Path, lines: Sequence[str], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    try:
        for line, record in islice(_records(path, lines, delimiter), _HEADER_ROWS):
            if cells := trimmed(record):
                yield line, cells
    except InputError:  # Quotes need not pair up under the wrong separator.
        return
