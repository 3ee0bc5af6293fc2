"""`ledger verify`: checks the chain, every file that it vouches for, and known hashes."""

import json
import os
from collections.abc import Collection, Iterator
from typing import Any

from qualification.ledger.chain import DamagedLedgerError, Entry, Ledger
from qualification.ledger.files import campaign_folder, file_hash, recording_folder


def audit(ledger: Ledger, expected: Collection[str] = ()) -> dict[str, Any]:
    """`expected` are hashes of rows that were noted elsewhere, as in a certificate."""
    on_disk = _recordings(ledger)  # Before the rows, as a running campaign adds to both.
    try:
        entries, problems = ledger.examine()
    except DamagedLedgerError as error:
        entries, problems = [], [str(error)]
    files = 0
    for entry, body in _bodies(entries):
        for name, digest in body.get("files", {}).items():
            files += 1
            if cause := _change(os.path.join(ledger.folder, name), digest):
                problems.append(f"{name} {cause} (row {entry.seq})")
        if entry.kind == "start":
            on_disk.discard((entry.campaign, body.get("number")))
    for name, number in sorted(on_disk):
        path = recording_folder(ledger, name, number).relative_to(ledger.folder)
        problems.append(f"{path} is the recording of a trial that has no row")
    known = {entry.hash for entry in entries}
    problems += [
        f"no row has the hash {digest}, so the ledger was cut short or rewritten"
        for digest in expected
        if digest not in known
    ]
    return {
        "ok": not problems,
        "ledger": str(ledger.path),
        "rows": len(entries),
        "files": files,
        "head": str(entries[-1].hash) if entries else None,
        "problems": problems,
    }


def _bodies(entries: list[Entry]) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """A row that cannot be read has been reported already, as edited."""
    for entry in entries:
        try:
            body = json.loads(entry.body)
        except (ValueError, TypeError, RecursionError):
            continue
        plain = isinstance(body, dict) and isinstance(body.get("number", 0), int)
        if plain and isinstance(body.get("files", {}), dict):
            yield entry, body


def _recordings(ledger: Ledger) -> set[tuple[str, int]]:
    return {
        (folder.name, int(name))
        for folder in campaign_folder(ledger, "").glob("*/")
        for name in os.listdir(folder)
        if name.isdecimal()
    }


def _change(path: str, digest: object) -> str | None:
    if not os.path.isfile(path):
        return "is missing"
    try:
        return None if file_hash(path) == digest else "was changed"
    except OSError as error:
        return f"cannot be read: {error.strerror}"
