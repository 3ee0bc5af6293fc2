"""What a surrogate's file says of its weights. Reading this much needs no torch."""

import json
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hardware_profiles.calibration.contact import ContactCalibration
from hardware_profiles.calibration.document import MAX_RECORDINGS, Recording, Size
from hardware_profiles.documents import NOT_A_FLAG, Document, Section
from twinloop_io.files import read_start

MAX_BYTES = 4 << 20
CARD_KEY = "twinloop_surrogate"
_Count = Annotated[int, Field(ge=0), NOT_A_FLAG]


class Scope(Section):
    """What its scenes were drawn from. A lone number is the greatest."""

    edge_m: tuple[Size, Size]
    edge_ratio: Size
    mass_ratio: Size
    """Both between two free bodies."""
    friction: tuple[Size, Size]
    """Between bodies."""
    speed_m_s: Size
    spin_rad_s: Size
    push_speed_m_s: tuple[Size, Size]


class Training(Section):
    seed: _Count
    trajectories: _Count
    updates: _Count
    backend: str = Field(max_length=40)
    fine_tuned_on: tuple[Recording, ...] = Field(default=(), max_length=MAX_RECORDINGS)


class Card(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    kind: Literal["surrogate"]
    calibration: ContactCalibration
    """Whole, so that the file needs no other."""
    calibration_digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    scope: Scope
    training: Training


def card_text(content: bytes) -> str | None:
    """From the header, if these are a surrogate's bytes."""
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        text = header["__metadata__"][CARD_KEY]
    except (ValueError, RecursionError, LookupError, TypeError):
        return None
    return text if isinstance(text, str) else None


def is_weights(path: Path) -> bool:
    """By how it starts, since a model may have any name. No text has these zeros."""
    return read_start(path, 8)[4:] == b"\0\0\0\0{"
