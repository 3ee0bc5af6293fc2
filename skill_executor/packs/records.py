"""The JSON files in a pack, which programs write: one spelling for each value."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import Field

from twinloop_types.errors import InputError

Hex32 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encoded(record: object) -> bytes:
    return json.dumps(record, sort_keys=True, indent=1).encode() + b"\n"


def decoded(place: str, content: bytes, newest_format: int) -> dict[str, Any]:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not valid JSON. Fetch the pack again.") from error
    version = record.get("format") if isinstance(record, dict) else None
    if version not in range(1, newest_format + 1):
        raise InputError(
            f"{place}: format is {version!r:.20}; this twinloop reads formats 1 to "
            f"{newest_format}. Upgrade twinloop if the file is newer."
        )
    return record
