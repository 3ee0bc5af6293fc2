"""The tables that the statistics are computed from."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from twinloop_io.tables import Row, read_table
from twinloop_types.errors import InputError

MAX_GROUPS = 1000


def read_counted(path: Path, columns: Sequence[str]) -> tuple[list[Row], list[int]]:
    """The rows that have a `success`, and the lines of the attempts that have none."""
    rows = read_table(path, [*columns, "success"])
    counted = [row for row in rows if row.has("success")]
    if not counted:
        raise InputError(f"{path}: no row has a value under success. Add the trials' outcomes.")
    return counted, [row.line for row in rows if not row.has("success")]


def read_outcomes(path: Path) -> tuple[dict[int, bool], list[int]]:
    """Success by seed, and the lines that were skipped."""
    rows, skipped = read_counted(path, ["seed"])
    return _by_seed(rows), skipped


def read_plants(path: Path) -> list[str]:
    """Those that its rows name."""
    rows = read_table(path, ["success"], ["plant"])
    return sorted({row.text("plant") for row in rows if row.has("plant")})


def read_sweep(path: Path, column: str) -> tuple[dict[str, dict[int, bool]], list[int]]:
    """The same for each value in a column, in order of appearance."""
    rows, skipped = read_counted(path, [column, "seed"])
    groups = _grouped(rows, [_value(row, column) for row in rows], column)
    return {value: _by_seed(group) for value, group in groups.items()}, skipped


def read_slices(path: Path, column: str | None) -> tuple[list[tuple[str, bool]], list[int]]:
    """Each trial's slice and success. Without a column, there is one slice."""
    rows, skipped = read_counted(path, [column] if column else [])
    names = [row.text(column) if column else "" for row in rows]
    groups = _grouped(rows, names, column or "")
    return [(name, row.flag("success")) for name in groups for row in groups[name]], skipped


def read_rates(path: Path, task: str | None) -> dict[str, dict[str, list[float]]]:
    """The `real` and `sim` rates of each task, or of one. A file without tasks has one, ""."""
    rows = read_table(path, ["policy", "real", "sim"], ["task"])
    if not rows:
        raise InputError(f"{path}: no rows under the header. Add one for each policy.")
    named = any(row.has("task") for row in rows)
    groups = _grouped(rows, [row.text("task") if named else "" for row in rows], "task")
    if task is not None:
        if task not in groups:
            remedy = f"Use one of: {', '.join(groups):.500}" if named else "Add a column task"
            raise InputError(f"{path}: no task {task!r}. {remedy}.")
        groups = {task: groups[task]}
    for name, group in groups.items():
        if not 2 <= len(group) <= MAX_GROUPS:
            raise InputError(
                f"{group[0].place}: {name or 'the file'} needs 2 to {MAX_GROUPS} policies to "
                f"rank, and has {len(group)}. Give a row for each."
            )
        _refuse_repeats(group, [row.text("policy") for row in group], "policy")
    return {
        name: {side: [row.fraction(side) for row in group] for side in ("real", "sim")}
        for name, group in groups.items()
    }


def _by_seed(rows: Sequence[Row]) -> dict[int, bool]:
    seeds = [row.integer("seed") for row in rows]
    _refuse_repeats(rows, seeds, "seed")
    return {seed: row.flag("success") for seed, row in zip(seeds, rows, strict=True)}


def _refuse_repeats(rows: Sequence[Row], keys: Sequence[object], column: str) -> None:
    first: dict[object, Row] = {}
    for key, row in zip(keys, rows, strict=True):
        if first.setdefault(key, row) is not row:
            raise row.refusal(column, f"It is also on line {first[key].line}. Keep one of the two")


def _grouped(rows: Sequence[Row], names: Sequence[str], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for name, row in zip(names, rows, strict=True):
        groups[name].append(row)
        if len(groups) > MAX_GROUPS:
            raise row.refusal(column, f"That makes over {MAX_GROUPS} different ones. Give fewer")
    return dict(groups)


def _value(row: Row, column: str) -> str:
    """A spreadsheet may respell 0.50 as 0,5."""
    try:
        return f"{row.number(column):.15g}"
    except InputError:
        return row.text(column)
