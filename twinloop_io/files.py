"""Where state lives, how it is written, and how users' text is read."""

import math
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from twinloop_types.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
"""The likeliest first. Given every code page, the library takes `[°]` for Big5, bracket and all."""
_INVISIBLE = re.compile("[\x80-\x9f\u200b\ufeff]")


def home() -> Path:
    if chosen := os.environ.get("TWINLOOP_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "twinloop"


def read_start(path: Path, most_bytes: int) -> bytes:
    """With one byte more if the file has it, so that the caller can refuse its size."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        with path.open("rb") as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from error


def read_whole(path: Path, most_bytes: int, too_large: str) -> bytes:
    """`too_large` is the cause and the remedy for a larger file."""
    if len(content := read_start(path, most_bytes)) > most_bytes:
        raise InputError(f"{path}: {too_large}")
    return content


def text_encoding(raw: bytes) -> str:
    from charset_normalizer import from_bytes

    # Keys and numbers are not prose, so no reading is too untidy. Latin-1 fits any bytes.
    fitting = from_bytes(raw, threshold=math.inf, cp_isolation=_ENCODINGS)
    return min((each.encoding for each in fitting), key=_ENCODINGS.index)


def plain_text(raw: bytes) -> str:
    """However an editor or a spreadsheet saved it."""
    text = raw.decode(text_encoding(raw), "replace")
    return tidied(text.replace("\r\n", "\n").replace("\r", "\n"))


def tidied(text: str) -> str:
    """Pasting from the web brings no-break spaces, and joined files keep their byte order marks."""
    return text if text.isascii() else _INVISIBLE.sub("", text).replace("\u00a0", " ")


def writable_folder(folder: Path) -> Path:
    """Create `folder` and prove that it takes files, before any work depends on it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here ({error.strerror}). Choose a writable folder."
        ) from error
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash, `path` holds either its old content or all of the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(
            f"{path}: cannot write it ({error.strerror}). Free some space or choose another folder."
        ) from error


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    """By their paths within it, which the caller trusts."""
    for name, content in files.items():
        writable_folder((folder / name).parent)
        write_atomically(folder / name, content)


def remove_file(path: Path) -> None:
    try:
        path.unlink()
    except OSError as error:
        raise InputError(
            f"{path}: cannot remove it ({error.strerror}). Check its owner."
        ) from error


def sync_folder(folder: Path) -> None:
    """So that the names in it survive a power cut."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
