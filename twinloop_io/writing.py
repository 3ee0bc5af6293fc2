"""Writes the files that a user names, and never at the cost of a file of the user's.

The state folder keeps the hash of each file written here. One that still has that hash holds
nothing that the user made, so a command that is run again replaces it without asking.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from twinloop_io.files import home, writable_folder, write_atomically
from twinloop_types.errors import InputError


class Output:
    """Make it before the work starts: it refuses a path that may not be written.

    `earlier` tells, by its content, a file that the command may replace wherever it came from.
    """

    def __init__(
        self,
        path: Path,
        *,
        force: bool,
        inputs: Iterable[Path | str | None] = (),
        earlier: Callable[[Path], bool] = lambda _: False,
    ) -> None:
        self.path, self._file = path, Path(os.path.realpath(path))
        if not os.path.lexists(self._file):
            return
        if not self._file.is_file():
            raise InputError(f"{path}: it exists, and is not a file. Choose another name.")
        if any(each and os.path.exists(each) and self._file.samefile(each) for each in inputs):
            raise InputError(
                f"{path}: that would replace an input, which not even --force overwrites. "
                "Choose another name."
            )
        if not (force or not self._file.stat().st_size or self._as_written() or earlier(path)):
            raise InputError(
                f"{path}: it exists, and is not as twinloop last wrote it. "
                "Choose another name, or replace it with --force."
            )

    def write(self, content: bytes) -> None:
        writable_folder(self._file.parent)
        write_atomically(self._file, content)
        row = os.fsencode(self._file), hashlib.sha256(content).digest()
        # With no receipt, the next run only has to ask.
        with suppress(InputError, sqlite3.Error), closing(_receipts()) as receipts, receipts:
            receipts.execute("REPLACE INTO written VALUES (?, ?)", row)

    def _as_written(self) -> bool:
        with suppress(InputError, OSError, sqlite3.Error), closing(_receipts()) as receipts:
            query = "SELECT sha256 FROM written WHERE path = ?"
            if row := receipts.execute(query, [os.fsencode(self._file)]).fetchone():
                with self._file.open("rb") as file:
                    return bool(hashlib.file_digest(file, "sha256").digest() == row[0])
        return False


def _receipts() -> sqlite3.Connection:
    receipts = sqlite3.connect(writable_folder(home()) / "written.sqlite")
    receipts.execute("CREATE TABLE IF NOT EXISTS written (path BLOB PRIMARY KEY, sha256 BLOB)")
    return receipts
