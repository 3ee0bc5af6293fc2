"""A table of hand-eye samples: an image and the joints' positions in each row."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hardware_profiles.documents import read_text
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_SAMPLES = 200
IMAGE = "image"
_HEADER_LINES = 20
_RANGE_MARGIN_RAD = 0.05


@dataclass(frozen=True, eq=False)
class Row:
    line: int
    name: str
    image: Path
    positions_rad: Array


def read_samples(path: Path, ranges_rad: Mapping[str, tuple[float, float]]) -> list[Row]:
    """`ranges_rad` has each joint, in the order that is wanted. Other columns are ignored."""
    names = [IMAGE, *ranges_rad]
    header, table = _table(path, names)
    rows = []
    for line, cells in table:
        if len(cells) > len(header):
            raise InputError(
                f"{path}:{line}: {len(cells)} values under {len(header)} columns. "
                "Remove the extra ones, and write numbers with a decimal point."
            )
        by_name = dict(zip(header, cells, strict=False))
        image, *numbers = (by_name.get(_key(name), "") for name in names)
        if not image:
            raise InputError(f"{path}:{line}: {IMAGE} is empty. Name the file, or remove the row.")
        positions_rad = [
            _position(f"{path}:{line}: {name}", text, ranges_rad[name])
            for name, text in zip(ranges_rad, numbers, strict=True)
        ]
        rows.append(
            Row(line, image, path.parent / image.replace("\\", "/"), np.array(positions_rad))
        )
    if len(rows) > MAX_SAMPLES:
        raise InputError(f"{path}: {len(rows)} samples. Give at most {MAX_SAMPLES}.")
    lines: dict[Path, int] = {}
    for row in rows:
        if lines.setdefault(row.image, row.line) != row.line:
            raise InputError(
                f"{path}:{row.line}: {row.name} is also on line {lines[row.image]}. Keep one."
            )
    return rows


def _key(heading: str) -> str:
    """Without case, spacing or a unit in radians."""
    return re.sub(r"[\W_]", "", re.sub(r"[\W_]+rad(ians)?\W*$", "", heading.casefold()))


def _cells(path: Path, number: int, line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"{path}:{number}: not CSV ({error}). Save it as CSV.") from error
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header(path: Path, names: Sequence[str]) -> tuple[int, str, list[str]]:
    """Its line, the separator and its keys. Titles may stand above it."""
    wanted = {_key(name) for name in names}
    number, delimiter, keys = max(
        (
            (number, delimiter, [_key(cell) for cell in _cells(path, number, line, delimiter)])
            for number, line in enumerate(read_text(path).split("\n")[:_HEADER_LINES], 1)
            for delimiter in ",;\t|"
        ),
        key=lambda candidate: len(wanted.intersection(candidate[2])),
    )
    for name in names:
        if keys.count(_key(name)) != 1:
            raise InputError(
                f"{path}:{number}: {'a second' if _key(name) in keys else 'no'} column {name}. "
                f"The header needs, with the joints in radians: {', '.join(names)}."
            )
    return number, delimiter, keys


def _table(path: Path, names: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    start, delimiter, header = _header(path, names)
    lines = enumerate(read_text(path).split("\n")[start:], start + 1)
    rows = [(number, _cells(path, number, line, delimiter)) for number, line in lines]
    return header, [
        (number, cells)
        for number, cells in rows
        if cells and not cells[0].startswith("#") and [_key(cell) for cell in cells] != header
    ]


def _position(place: str, text: str, range_rad: tuple[float, float]) -> float:
    try:  # No angle has thousands, so a comma can only be a decimal one.
        value = float(text.lstrip("'").replace("\u2212", "-").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place} is {text!r:.40}. Give a number, in radians.")
    low, high = range_rad[0] - _RANGE_MARGIN_RAD, range_rad[1] + _RANGE_MARGIN_RAD
    if not low <= value <= high:
        remedy = (
            "That looks like degrees; give radians"
            if low <= math.radians(value) <= high
            else "Correct it"
        )
        raise InputError(
            f"{place} is {text}, outside {range_rad[0]:.4g} to {range_rad[1]:.4g} rad. {remedy}."
        )
    return value
