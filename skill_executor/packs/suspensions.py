"""Setbacks: failures since a campaign, which suspend its certificate until later trials answer."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from hardware_profiles.documents import Section
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.certificate import Certificate, rank, same_serial
from skill_executor.packs.parameters import Value, Values
from skill_executor.packs.records import encoded
from skill_executor.software.stamp import Software
from twinloop_io.files import home, sync_folder, writable_folder, write_atomically
from twinloop_types.errors import InputError

_UNWRITTEN: dict[Path, bytes] = {}
"""What a full disk would not take still holds while this process lives."""


class Setback(Section):
    """What it leaves unset, it holds for whatever the value."""

    format: int = 1
    cause: str
    time: str
    pack_hash: str
    profile_fingerprint: str = ""
    parameters: dict[str, Value] = Field(default_factory=dict)
    level: EvidenceLevel = "hardware"
    """It says nothing to a cell that demands more."""
    serial: str = ""
    software: Software | None = None
    upper_bound: float | None = None
    """It spares a certificate that claims no more."""
    in_service: bool = False
    """Then a bridging campaign answers it."""

    def suspends(self, claim: Certificate, demanded: EvidenceLevel, values: Values) -> bool:
        """The certificate's pack is taken to be this one."""
        since = claim.bridge.ended if claim.bridge and not self.in_service else claim.began
        return (
            self.time >= since
            and self.profile_fingerprint in ("", claim.profile_fingerprint)
            and all(values.get(name, value) == value for name, value in self.parameters.items())
            and rank(self.level) >= rank(demanded)
            and (not (self.serial and claim.serial) or same_serial(self.serial, claim.serial))
            and (not (self.software and claim.software) or self.software.agrees(claim.software))
            and (self.upper_bound is None or self.upper_bound < claim.rate)
        )

    def explained(self, claim: Certificate) -> str:
        full = claim.bridge.campaign if claim.bridge else claim.campaign.get("name", "NAME")
        way_back = f"`qualify start --bridge {full}`" if self.in_service else "a new full campaign"
        return f"it is suspended, as {self.cause}: put the cause right, then certify {way_back}"


def refutation(claim: Certificate, file: str) -> Setback:
    """Of a certificate that is `not_qualified`, which may come from another ledger."""
    shared = {"pack_hash", "profile_fingerprint", "parameters", "level", "serial", "software"}
    cause = f"{file} is later, and not_qualified"
    return Setback(cause=cause, time=claim.ended, **claim.model_dump(include=shared))


def setbacks(pack_hash: str, ledger_folder: Path | None = None) -> list[Setback]:
    folder = _folder(ledger_folder)
    paths = {path for path in _UNWRITTEN if path.parent == folder}
    with suppress(FileNotFoundError, NotADirectoryError):
        paths |= {folder / name for name in os.listdir(folder)}
    return [_read(path, pack_hash) for path in sorted(paths) if path.name.startswith(pack_hash)]


def record(name: str, setback: Setback, ledger_folder: Path | None = None) -> None:
    """In place of any earlier one of that name."""
    path = _folder(ledger_folder) / f"{setback.pack_hash}-{name}.json"
    keep(path, encoded(setback.model_dump(mode="json")))


def keep(path: Path, content: bytes) -> None:
    """It never fails: a full disk must not change how a goal or a trial ends."""
    _UNWRITTEN[path] = content
    with suppress(InputError, OSError):
        writable_folder(path.parent)
        write_atomically(path, content)
        sync_folder(path.parent)
        del _UNWRITTEN[path]


def kept(path: Path) -> bytes:
    return _UNWRITTEN.get(path) or path.read_bytes()


def timestamp(epoch_s: float) -> str:
    """As the ledger spells it, so that the two compare."""
    return datetime.fromtimestamp(epoch_s, UTC).isoformat(timespec="milliseconds")


def _folder(ledger_folder: Path | None) -> Path:
    """Beside the ledger, so that a copy of it has them."""
    return (ledger_folder or home() / "ledger") / "suspensions"


def _read(path: Path, pack_hash: str) -> Setback:
    try:
        return Setback.model_validate_json(kept(path))
    except (OSError, ValueError):
        time = timestamp(path.lstat().st_mtime)
        return Setback(cause=f"{path} cannot be read", time=time, pack_hash=pack_hash)
