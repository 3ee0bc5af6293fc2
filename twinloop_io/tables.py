"""CSV as people and spreadsheets save it. What could be read two ways is refused."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from twinloop_io.csv_files import is_comment, open_csv, trimmed
from twinloop_types.errors import InputError

MAX_ROWS = 100_000
MAX_COLUMNS = 500
MAX_BYTES = 64 * 2**20
_MAX_LINES = 2**20  # A whole sheet of empty rows.
_SPREADSHEET_DIGITS = 15
_FLAGS = {
    **dict.fromkeys(
        ["true", "t", "yes", "y", "pass", "passed", "success", "succeeded", "ok"], True
    ),
    **dict.fromkeys(["false", "f", "no", "n", "fail", "failed", "failure"], False),
    # Spreadsheets translate their booleans.
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar"], False),
}
# Full-width forms, the minus sign and the narrow space. NFKC would also turn a square into a 2.
_PLAIN = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: 0x2D, 0x202F: 0x20}
_ERROR_CELL = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '\u2019])\d{3}(\1\d{3})*(?!\1)([.,]\d*)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    _cells: Mapping[str, str]
    _commas_separate: bool
    _by_place: Sequence[str] = ()

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def has(self, column: str) -> bool:
        """The column is there, and this row's cell is not empty."""
        return bool(self._cells.get(column))

    def cell(self, column: str) -> str:
        return self._cells.get(column, "")

    def text(self, column: str) -> str:
        """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
        if not self.has(column):
            raise self.refusal(column, "Fill it in, or remove the row")
        if _ERROR_CELL.fullmatch(self._cells[column]):
            raise self.refusal(column, "That is a spreadsheet's error. Correct the cell")
        return re.sub(r"^'(?=[=+\-@])", "", self._cells[column])

    def integer(self, column: str) -> int:
        remedy = "Give a whole number"
        text = self._numeral(column)
        values = [value for value in self._readings(text) if value == value.to_integral_value()]
        if not values or "%" in text:
            raise self.refusal(column, remedy)
        # Where commas separate the cells, a whole number's comma is not a decimal one.
        if len(values) > 1 and not (self._commas_separate and "," in text):
            raise self._ambiguous(column, values)
        value = values[-1]
        exponent = int(value.as_tuple().exponent)
        # 1.23E+05 is how a spreadsheet shows 123456 too. Only a round number is taken at its word.
        if exponent > 0 and (len(value.normalize().as_tuple().digits) > 1 or value.adjusted() > 3):
            raise self.refusal(
                column, "Its last digits may be lost. Format the column as text, and save it again"
            )
        if not text.lstrip("+-").isdigit() and value.adjusted() >= _SPREADSHEET_DIGITS:
            raise self.refusal(column, "Its last digits may be lost. Write it in digits alone")
        return int(value)

    def number(self, column: str, *, thousands: bool = True) -> float:
        """Without `thousands`, the values are known to be small, and 1,234 is 1.234."""
        text = self._numeral(column)
        values = self._readings(text, thousands)
        if len(values) > 1 and not (self._commas_separate and "." in text):
            raise self._ambiguous(column, values)
        if not values or not math.isfinite(values[0]):
            raise self.refusal(column, "Give a number")
        return float(values[0])

    def fraction(self, column: str) -> float:
        value = self.number(column, thousands=False)
        if not 0 <= value <= 1:
            raise self.refusal(column, "Give a fraction from 0 to 1, or a percentage with its %")
        return value

    def flag(self, column: str) -> bool:
        text = self._numeral(column).casefold()
        if text in _FLAGS:
            return _FLAGS[text]
        values = self._readings(text, thousands=False)
        if values not in ([0], [1]):
            raise self.refusal(column, "Give 1 or 0, true or false, yes or no, or pass or fail")
        return bool(values[0])

    def portable(self, place: int) -> str:
        """For writing again between commas: as it was, but with a decimal point and no formula."""
        text = self._by_place[place] if place < len(self._by_place) else ""
        plain = text.translate(_PLAIN)
        plain = plain if self._commas_separate else plain.replace(",", ".")
        return plain if _NUMBER.fullmatch(plain) else inert_cell(text)

    def refusal(self, column: str, remedy: str) -> InputError:
        return InputError(
            f"{self.place}: {column} is {self._cells.get(column, '')!r:.60}. {remedy}."
        )

    def _ambiguous(self, column: str, values: Sequence[Decimal]) -> InputError:
        either = " or ".join(f"{value.normalize():f}" for value in values)
        return self.refusal(column, f"That could be {either}. Write the one that you mean")

    def _numeral(self, column: str) -> str:
        text = self._cells.get(column, "").translate(_PLAIN)
        return re.sub(r'^="(.*)"$', r"\1", text).lstrip("'")

    def _readings(self, text: str, thousands: bool = True) -> list[Decimal]:
        """Each value that the text could stand for: with a decimal mark first, then grouped."""
        if len(text) > 100:
            return []
        percent, text = text.endswith("%"), text.removesuffix("%").strip()
        spellings = [text.replace(",", ".")]
        if thousands and (grouped := _GROUPED.fullmatch(text)):
            spellings.append(text.replace(grouped[1], "").replace(",", "."))
        values = [Decimal(spelling) for spelling in spellings if _NUMBER.fullmatch(spelling)]
        return [value.scaleb(-2) for value in values] if percent else values


def inert_cell(text: str) -> str:
    """So that a spreadsheet shows it, and does not run it."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def heading_key(heading: str) -> str:
    """Without case, spacing or punctuation. A percent sign stays, as it changes the meaning."""
    return re.sub(r"[^\w%]|_", "", heading.casefold())


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    key: Callable[[str], str] = heading_key,
) -> list[Row]:
    """The rows under the header, which may be none. Other columns are ignored."""
    return read_whole_table(path, required, optional, key=key, whole=False)[1]


def read_whole_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    key: Callable[[str], str] = heading_key,
    whole: bool = True,
) -> tuple[list[str], list[Row]]:
    """Every heading, and rows whose cells go by those as well."""
    file = open_csv(path, required or optional, key, most_bytes=MAX_BYTES, most_lines=_MAX_LINES)
    start, header = file.header_line, list(file.headings)
    if not (header or required):
        raise InputError(
            f"{path}: no header. Name its columns, from: {', '.join(dict.fromkeys(optional))}."
        )
    if whole and len(header) > MAX_COLUMNS:
        raise InputError(f"{path}:{start}: over {MAX_COLUMNS} columns. Remove those not needed.")
    keys = [key(heading) for heading in header]
    columns = {heading: index for index, heading in enumerate(header) if whole}
    for name in (*required, *optional):
        count = keys.count(key(name))
        if count > 1 or (not count and name in required):
            raise InputError(
                f"{path}:{start}: {'a second' if count else 'no'} column {name}. "
                f"The header needs one each of: {', '.join(required)}."
            )
        if count:
            columns[name] = keys.index(key(name))
    rows: list[Row] = []
    for line, record in file.records():
        if not (cells := trimmed(record)) or is_comment(cells):
            continue
        check_width(path, line, cells, header)
        by_name = {name: cells[index] for name, index in columns.items() if index < len(cells)}
        if all(key(by_name.get(name, "")) == key(name) for name in required or columns):
            continue
        if len(rows) == MAX_ROWS:
            raise InputError(f"{path}:{line}: over {MAX_ROWS:,} rows. Split the file.")
        rows.append(Row(path, line, by_name, file.delimiter == ",", cells if whole else ()))
    return header, rows


def check_width(path: Path, line: int, cells: Sequence[str], header: Sequence[str]) -> None:
    if len(cells) > len(header):
        raise InputError(
            f"{path}:{line}: {len(cells)} values under {len(header)} columns. "
            "Remove the extra ones, and write numbers with a decimal point."
        )
