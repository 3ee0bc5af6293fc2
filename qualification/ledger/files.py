"""The files that rows vouch for: a campaign's pack and profile, and its trials' recordings."""

import hashlib
import os
from pathlib import Path

from qualification.ledger.chain import Ledger
from twinloop_io.files import sync_folder
from twinloop_types.errors import InputError

PACK_FILE, PROFILE_FILE, PLANT_FILE = "pack.zip", "profile.yaml", "plant.yaml"


def campaign_folder(ledger: Ledger, name: str) -> Path:
    return ledger.folder / "campaigns" / name


def recording_folder(ledger: Ledger, name: str, number: int) -> Path:
    return campaign_folder(ledger, name) / f"{number:06}"


def file_hash(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sealed(ledger: Ledger, paths: list[Path]) -> dict[str, str]:
    """Their hashes, by their paths in the ledger's folder, once they are safely on disk."""
    try:
        for path in paths:
            with path.open("rb") as file:
                os.fsync(file.fileno())
        for folder in {parent for path in paths for parent in path.parents[:2]}:
            sync_folder(folder)
        return {path.relative_to(ledger.folder).as_posix(): file_hash(path) for path in paths}
    except OSError as error:
        raise InputError(
            f"{error.filename or ledger.folder}: cannot keep it ({error.strerror}). "
            "Free some space, and resume the campaign."
        ) from error
