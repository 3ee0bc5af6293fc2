"""What an imported campaign's sheet did not record. Its rows on the ledger have defaults there."""

from contextlib import suppress
from typing import Any

from qualification.campaigns.record import Record
from qualification.ledger.chain import Ledger
from qualification.ledger.files import file_hash
from twinloop_io.tables import read_table
from twinloop_types.errors import InputError


def stated_outcomes(ledger: Ledger, record: Record) -> list[str | None]:
    """By attempt, from the copy that was kept. None is known if that copy is lost or changed."""
    for name, digest in record.frozen.files.items():
        with suppress(InputError, OSError):
            if name.endswith(".csv") and file_hash(path := ledger.folder / name) == digest:
                rows = read_table(path, ("success",), ("outcome",))
                if len(rows) == len(record.attempts):
                    return [
                        row.text("outcome").casefold() if row.has("outcome") else None
                        for row in rows
                    ]
    return [None] * len(record.attempts)


def as_recorded(status: dict[str, Any], outcomes: list[str | None]) -> dict[str, Any]:
    """Null for all that the sheet does not say. That it lists no abort shows nothing."""
    false, refused = (status["rates"][name] for name in ("false_success", "refused_start"))
    return status | {
        "parameters": None,
        "seeds_drawn": None,
        "aborted": status["aborted"] or None,
        "rates": {
            "false_success": false if any(outcomes) or false["count"] else None,
            "refused_start": refused if refused["count"] else None,
            "recovery": None,
        },
        "trials": [
            trial
            | dict.fromkeys(("started", "ended", "recoveries"))
            # A row that was not judged said so.
            | {"outcome": outcome if trial["judged"] else trial["outcome"]}
            for trial, outcome in zip(status["trials"], outcomes, strict=True)
        ],
    }
