"""A skill's margins as they are kept, with the trials that they rest on."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, field_validator

from hardware_profiles.documents import Document, Section, validated
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from sim_bridge.plant.errors import ERROR_KINDS
from skill_executor.packs.parameters import Value
from skill_executor.packs.records import Hex32, decoded, encoded, sha256
from skill_executor.software.stamp import Software
from twinloop_io.files import home, read_start, writable_folder, write_atomically
from twinloop_types.errors import InputError

NO_ERROR = "none"
"""The kind of a probe on the ideal plant."""
_MOST_BYTES = 64 << 20
_NAMED_BY = 16


class Probe(Section):
    """One trial, on a plant that is ideal but for one error."""

    kind: str
    amount: float
    seed: int
    failure: str | None
    """By the skill's word, or else by the judge's."""
    peak_contact_n: float

    def fault(self, max_contact_n: float) -> str | None:
        pressed = [f"it pressed with {self.peak_contact_n:.1f} N"]
        causes = (*pressed * (self.peak_contact_n > max_contact_n), self.failure)
        return "; ".join(filter(None, causes)) or None


class Failure(Section):
    amount: float
    seed: int
    how: str


class Bound(Section):
    """One end of a margin."""

    amount: float
    seeds: tuple[int, ...]
    """That succeeded at that amount."""
    first_failure: Failure | None
    """The smallest error that failed. With none, `amount` is only the limit of the search."""
    held_at: tuple[float, ...]
    """The amounts up to it that were tried. Those between them were not."""


class Margin(Section):
    name: str
    unit: str
    low: float
    high: float
    below: Bound | None
    """None if the error has no such direction."""
    above: Bound | None

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in ERROR_KINDS:
            raise ValueError("it is no kind of error that this twinloop knows")
        return name


class Margins(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    format: int = 1
    skill: str
    source: str
    """The pack's name or its path."""
    pack_hash: Hex32
    profile: str
    profile_fingerprint: Hex32
    applies_to: tuple[Hex32, ...]
    """The profile's fingerprints, before and after its cell is confirmed."""
    software: Software
    parameters: dict[str, Value]
    """Those that no start varies."""
    max_contact_n: float
    measured: str = ""
    margins: tuple[Margin, ...] = ()
    skipped: dict[str, str] = Field(default_factory=dict)
    """Why each other kind of error cannot matter."""
    probes: tuple[Probe, ...] = ()

    @property
    def path(self) -> Path:
        setting = sha256(encoded([self.applies_to, self.software.digest, self.parameters]))
        return _folder() / f"{self.pack_hash[:_NAMED_BY]}-{setting[:_NAMED_BY]}.json"

    def save(self) -> None:
        writable_folder(self.path.parent)
        write_atomically(self.path, encoded(self.model_dump(mode="json")))

    def shown(self) -> dict[str, Any]:
        """Without its trials, this machine's paths, or the digest of every file."""
        values = self.model_dump(
            mode="json", exclude={"source", "applies_to", "probes", "software"}
        )
        return values | {"evidence": "simulation", "software": self.software.brief()}


def fingerprints(profile: Profile) -> tuple[str, str]:
    """Unconfirmed, and confirmed: that changes nothing in a simulated trial."""
    cells = (profile.cell.model_copy(update={"confirmed": each}) for each in (False, True))
    before, after = (fingerprint(profile.model_copy(update={"cell": cell})) for cell in cells)
    return before, after


def read_margins(path: Path) -> Margins:
    try:
        content = decoded(str(path), read_start(path, _MOST_BYTES), Margins.NEWEST_FORMAT)
        return validated(content, Margins, lambda _: str(path))
    except InputError as error:
        raise InputError(
            f"{path}: these margins are damaged, or from a newer twinloop. Delete the file, and "
            "measure them again."
        ) from error


def stored_margins(pack_hash: str = "") -> list[Margins]:
    """Of one pack or of all, the latest first. A file that cannot be read is warned of."""

    def readable() -> Iterator[Margins]:
        for path in sorted(_folder().glob(f"{pack_hash[:_NAMED_BY]}*.json")):
            try:
                yield read_margins(path)
            except InputError as error:
                logging.getLogger(__name__).warning("%s", error)

    found = (each for each in readable() if each.margins and each.pack_hash.startswith(pack_hash))
    return sorted(found, key=lambda each: each.measured, reverse=True)


def margins_for(
    pack_hash: str, profile_fingerprint: str, software: Software, parameters: Mapping[str, object]
) -> Margins | None:
    """Those that are about the same pack, profile and code, and goals that include these."""
    for each in stored_margins(pack_hash):
        if (
            profile_fingerprint in each.applies_to
            and each.software.agrees(software)
            and each.parameters.items() <= parameters.items()
        ):
            return each
    return None


def _folder() -> Path:
    return home() / "margins"
