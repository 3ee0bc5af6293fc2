"""What every fit takes and gives."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hardware_profiles.calibration.document import MAX_RECORDINGS, Calibration, Recording
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

Progress = Callable[[float], None]
"""Told the share of the work that is done."""


@dataclass(frozen=True)
class Fit:
    calibration: Calibration
    summary: Sequence[str]
    """The error on what was not fitted, in a few lines."""
    warnings: Sequence[str]
    draw: Callable[["SubFigure"], None]
    """Prediction against measurement, on what was not fitted."""


@dataclass(frozen=True)
class Prediction:
    content: bytes
    """The recording's columns, as CSV."""
    errors: dict[str, float]
    """Against its later rows, if they hold measurements."""
    warnings: Sequence[str] = ()


def recordings(fitted: Sequence[Path], held_out: Sequence[Path]) -> list[Recording]:
    """Raises if one is given twice, under whatever name: it would be scored on itself."""
    if len(fitted) + len(held_out) > MAX_RECORDINGS:
        raise InputError(f"Over {MAX_RECORDINGS} recordings. Give fewer.")
    seen: dict[str, Path] = {}
    listed = []
    for index, path in enumerate((*fitted, *held_out)):
        if (digest := _sha256(path)) in seen:
            raise InputError(f"{path}: the same recording as {seen[digest]}. Give each once.")
        seen[digest] = path
        name = path.absolute().name.encode(errors="replace").decode()
        use = "fitted" if index < len(fitted) else "held_out"
        listed.append(Recording.model_validate({"name": name, "sha256": digest, "use": use}))
    return listed


def _sha256(path: Path) -> str:
    """Of a file; or of a bag's messages, whether its folder or one of its files names it."""
    try:
        if path.is_dir() or path.name == "metadata.yaml":
            folder = path if path.is_dir() else path.parent
            digests = [
                _sha256(each)
                for each in sorted(folder.iterdir())
                if {".mcap", ".db3"} & {*each.suffixes}
            ]
            return (
                digests[0]
                if len(digests) == 1
                else hashlib.sha256("".join(digests).encode()).hexdigest()
            )
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from error
