"""What a campaign keeps beside its rows, checked against them as it is read."""

from pathlib import Path

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.campaigns.record import (
    Attempt,
    Record,
    frozen_plant_reference,
)
from qualification.ledger.chain import Ledger
from qualification.ledger.files import (
    PACK_FILE,
    PROFILE_FILE,
    campaign_folder,
    file_hash,
    recording_folder,
)
from qualification.plants import NAMED_PLANTS
from qualification.tasks.loading import LoadedSkill, load_skill
from qualification.trial import TrialSpec
from sim_bridge.plant.errors import PlantSpec
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.library import open_bundle
from twinloop_types.errors import InputError


def frozen_bundle(ledger: Ledger, record: Record) -> Bundle:
    frozen = record.frozen
    path = campaign_folder(ledger, frozen.name) / PACK_FILE
    if not path.is_file():
        raise InputError(f"{path}: it is missing. Restore it from a copy.")
    bundle = open_bundle(str(path))
    if bundle.pack_hash != frozen.pack_hash:
        changed = [each.name for each in bundle.dependencies if each not in frozen.steps]
        cause = f"the steps {', '.join(changed)} have" if changed else f"{path} has"
        raise InputError(f"{cause} changed since {frozen.name} was frozen. Start a new campaign.")
    return bundle


def frozen_skill(ledger: Ledger, record: Record) -> LoadedSkill:
    return load_skill(str(campaign_folder(ledger, record.frozen.name) / PACK_FILE))


def frozen_spec(ledger: Ledger, record: Record, seed: int) -> TrialSpec:
    path, protocol = campaign_folder(ledger, record.frozen.name) / PACK_FILE, record.frozen.protocol
    return TrialSpec(
        str(path),
        seed,
        protocol.fault,
        protocol.given,
        plant=_plant(ledger, record),
        policies=record.frozen.policies,
    )


def _plant(ledger: Ledger, record: Record) -> PlantSpec:
    frozen = record.frozen
    reference = frozen_plant_reference(ledger, frozen)
    if not frozen.plant_fingerprint:
        return NAMED_PLANTS[reference]
    built = load_profile(reference)
    if fingerprint(built) != frozen.plant_fingerprint:
        raise InputError(
            f"{reference}: it or its model has changed since {frozen.name} was frozen. Restore "
            "them, or start a new campaign."
        )
    return PlantSpec(str(frozen.plant), profile=built)


def frozen_profile(ledger: Ledger, record: Record) -> Profile:
    profile = load_profile(str(campaign_folder(ledger, record.frozen.name) / PROFILE_FILE))
    check_profile(record, profile)
    return profile


def intact_recording(ledger: Ledger, record: Record, attempt: Attempt) -> Path:
    if not attempt.recording_complete:
        raise InputError(
            f"Attempt {attempt.number} was not recorded to its end. Give one that was."
        )
    for name, digest in attempt.files.items():
        if not (ledger.folder / name).is_file() or file_hash(ledger.folder / name) != digest:
            raise InputError(f"{ledger.folder / name}: missing or changed. Run `ledger verify`.")
    return recording_folder(ledger, record.frozen.name, attempt.number)


def check_profile(record: Record, profile: Profile) -> None:
    frozen = record.frozen
    if (found := fingerprint(profile)) != frozen.profile_fingerprint:
        raise InputError(
            f"{frozen.name} was frozen on the profile {frozen.profile_fingerprint[:12]}, and this "
            f"is {found[:12]}. Go back to that profile and its model, or start a new campaign."
        )
