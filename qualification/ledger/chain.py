"""The ledger: one SQLite table whose every row is hashed together with the row before."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from twinloop_io.files import home, sync_folder, writable_folder
from twinloop_types.errors import InputError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"twlp")
_BUSY_S = 60.0
_NO_ROW = "0" * 64
_SCHEMA = (
    # AUTOINCREMENT remembers the last number, so rows cut from the end are missed too.
    "CREATE TABLE entries (seq INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL,"
    " kind TEXT NOT NULL, campaign TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL)",
    *(
        f"CREATE TRIGGER no_{change.lower()} BEFORE {change} ON entries"
        " BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
        for change in ("UPDATE", "DELETE")
    ),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_RESTORE = "Restore the ledger's folder from a copy, or move it aside to begin a new one."


class DamagedLedgerError(InputError):
    pass


class Entry(NamedTuple):
    seq: int
    time: str
    kind: str
    campaign: str
    body: str
    """JSON, hashed as it is spelled."""
    hash: str

    def hash_after(self, previous: str) -> str:
        text = "\n".join(map(str, (previous, *self[:-1])))
        return hashlib.sha256(text.encode()).hexdigest()


class Ledger:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or home() / "ledger"
        self.path = self.folder / "ledger.sqlite"

    def append(self, campaign: str, rows: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Entry]:
        """Each row is a kind and a body. When this returns all are on disk; if not, none is."""
        new = not self.path.exists()
        if new:
            writable_folder(self.folder)
        time, added = datetime.now(UTC).isoformat(timespec="milliseconds"), []
        with self._transaction("IMMEDIATE") as database:
            if self._is_blank(database):
                for statement in _SCHEMA:
                    database.execute(statement)
            last = database.execute("SELECT hash FROM entries ORDER BY seq DESC").fetchone()
            seq, previous = _rows_ever(database), last[0] if last else _NO_ROW
            for kind, body in rows:
                text = json.dumps(body, allow_nan=False, separators=(",", ":"))
                entry = Entry(seq := seq + 1, time, kind, campaign, text, "")
                previous = entry.hash_after(previous)
                added.append(entry._replace(hash=previous))
            database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", added)
        if new:
            sync_folder(self.folder.parent)
        return added

    def read(self) -> list[Entry]:
        """Every row. Nothing is ever concluded from a broken chain."""
        entries, breaks = self.examine()
        if breaks:
            raise DamagedLedgerError(f"{self.path}: {breaks[0]}. {_RESTORE}")
        return entries

    def examine(self) -> tuple[list[Entry], list[str]]:
        """Every row, and each place where the chain is broken."""
        if not self.path.exists():
            return [], []
        with self._transaction("DEFERRED") as database:
            if self._is_blank(database):
                return [], []
            rows = database.execute(f"SELECT {', '.join(Entry._fields)} FROM entries ORDER BY seq")
            entries, rows_ever = list(map(Entry._make, rows)), _rows_ever(database)
        breaks, seq, previous = [], 0, _NO_ROW
        for entry in entries:
            if entry.seq > seq + 1:
                breaks.append(_missing(seq + 1, entry.seq - 1))
            elif entry.hash != entry.hash_after(previous):
                breaks.append(f"row {entry.seq} was edited or moved")
            seq, previous = entry.seq, entry.hash
        if rows_ever > seq:
            breaks.append(_missing(seq + 1, rows_ever))
        return entries, breaks

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, _BUSY_S, isolation_level=None)) as database:
                database.text_factory = lambda raw: raw.decode(errors="replace")
                # One file, which can be copied; and a commit that survives a power cut.
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute(f"BEGIN {mode}")
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: sqlite3.Error) -> InputError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return InputError(
                f"{self.path}: waited {_BUSY_S:g} s for another program to let go of it. Close it."
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return DamagedLedgerError(f"{self.path}: it is damaged ({error}). {_RESTORE}")
        return InputError(
            f"{self.path}: cannot use it ({error}). Free some space, or check its owner."
        )

    def _is_blank(self, database: sqlite3.Connection) -> bool:
        owner, version, tables = (
            database.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if not (owner or version or tables):
            return True
        if owner != _APPLICATION_ID:
            raise DamagedLedgerError(f"{self.path}: it is not a twinloop ledger. {_RESTORE}")
        if not 1 <= version <= FORMAT:
            raise InputError(
                f"{self.path}: format is {version}; this twinloop reads formats 1 to {FORMAT}. "
                "Upgrade twinloop if the ledger is newer."
            )
        return False


def _rows_ever(database: sqlite3.Connection) -> int:
    query = "SELECT max(CAST(seq AS INTEGER)) FROM sqlite_sequence WHERE name = 'entries'"
    return int(database.execute(query).fetchone()[0] or 0)


def _missing(first: int, last: int) -> str:
    return f"row {first} was removed" if first == last else f"rows {first} to {last} were removed"
