"""How far a cell was from a profile when it was last surveyed."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from hardware_profiles.documents import Document
from hardware_profiles.schema import Profile
from qualification.margins.stored import fingerprints
from skill_executor.packs.records import Hex32, encoded
from skill_executor.packs.suspensions import timestamp
from twinloop_io.files import home, writable_folder, write_atomically

_MOST_ANCESTORS = 100


class Surveyed(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    format: int = 1
    time: str
    errors: dict[str, tuple[float, float]]
    """By kind of error: its amount, and that amount's standard deviation."""
    ancestors: tuple[Hex32, ...] = ()
    """The profiles that surveys made this one from, the latest first."""


def remember_survey(
    profile: Profile, errors: Mapping[str, tuple[float, float]], made_from: Profile | None = None
) -> None:
    """`errors` are the cell's against this `profile`: in one that a survey wrote, what is left."""
    earlier = last_survey(made_from or profile)
    ancestors = [fingerprints(made_from)[0]] if made_from else []
    ancestors += earlier.ancestors if earlier else ()
    surveyed = Surveyed(
        time=timestamp(time.time()), errors=dict(errors), ancestors=(*ancestors[:_MOST_ANCESTORS],)
    )
    writable_folder((path := _path(profile)).parent)
    write_atomically(path, encoded(surveyed.model_dump(mode="json")))


def last_survey(profile: Profile) -> Surveyed | None:
    """One that cannot be read is as good as none: the next survey replaces it."""
    with suppress(OSError, ValueError):
        surveyed = Surveyed.model_validate_json(_path(profile).read_bytes())
        return surveyed if surveyed.format == Surveyed.NEWEST_FORMAT else None
    return None


def _path(profile: Profile) -> Path:
    return home() / "surveys" / f"{fingerprints(profile)[0]}.json"
