"""Keeps simulated figures from coming out of physics that fails its gates."""

import hashlib
import json
from contextlib import suppress

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from sim_bridge.gates import check
from sim_bridge.plant.errors import IDEAL, PlantSpec
from twinloop_io.files import home, writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_workers.software import software


def failed_gates(profile: Profile, plant: PlantSpec = IDEAL) -> tuple[str, ...]:
    """The twin's physics are the profile's, and the plant's may be its own."""
    failed = _failed_gates(profile)
    own = _failed_gates(plant.profile) if plant.profile else ()
    return *failed, *(f"in the plant {plant.name}, {each}" for each in own if each not in failed)


def _failed_gates(profile: Profile) -> tuple[str, ...]:
    """The gates take seconds, so their answer is kept for each profile and software."""
    key = hashlib.sha256(json.dumps([fingerprint(profile), software()]).encode()).hexdigest()
    path = home() / "gates" / f"{key}.json"
    with suppress(OSError, ValueError, TypeError, KeyError):
        return tuple(json.loads(path.read_bytes())["failed"])
    failed = check.failed_gates(profile)
    with suppress(InputError):
        writable_folder(path.parent)
        write_atomically(path, json.dumps({"failed": failed}).encode())
    return tuple(failed)


def require_gates(
    profile: Profile, place: str = "", way_out: str = "", plant: PlantSpec = IDEAL
) -> None:
    if failed := failed_gates(profile, plant):
        lines = [f"{place or profile.name}: {each}" for each in failed]
        remedy = f"Results would rest on false physics. Correct the profile{way_out}."
        raise InputError("\n".join([*lines, remedy]))


def waived_gates(
    profile: Profile, place: str, plant: PlantSpec = IDEAL, *, ignore: bool
) -> tuple[str, ...]:
    """The failures that a result must carry, for a command that takes --ignore-gates."""
    if not ignore:
        require_gates(profile, place, ", or pass --ignore-gates", plant)
    return failed_gates(profile, plant)
