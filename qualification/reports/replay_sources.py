"""One trial's replay, from whatever names it: a bag, a trial's record, or a campaign's attempt."""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import bag_of, run_trial
from qualification.campaigns.copies import frozen_profile, intact_recording
from qualification.campaigns.record import Record, record_of
from qualification.campaigns.scoring import Scoring
from qualification.gating import failed_gates
from qualification.ledger.chain import Ledger
from qualification.ledger.files import PROFILE_FILE, recording_folder
from qualification.reports.ending import heading, rerun
from qualification.reports.page import render
from qualification.reports.replay import packed_replay
from qualification.trial import RECORD_FORMAT, TrialSpec, recorded_plant
from skill_executor.packs.library import load_pack
from twinloop_io.files import read_start
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED

_MAX_RECORD_BYTES = 64 * 2**20
_OF_ATTEMPT = (
    *("number", "seed", "evidence", "outcome", "fault", "message", "recoveries"),
    *("judged_success", "judge_objection", "note", "claimed", "completion_s", "peak_force_n"),
)


def of_bag(path: Path, profile: Profile | None = None, about: Mapping[str, Any] = {}) -> bytes:
    """The profile is otherwise the one that was kept with it."""
    if not path.exists():
        raise InputError(
            f"{path}: no such recording. Give a bag, a trial's JSON, or CAMPAIGN:NUMBER."
        )
    folder = path if path.is_dir() else path.parent
    about = {**about, **_as_counted(folder)}
    kept = [
        each for each in (folder / PROFILE_FILE, folder.parent / PROFILE_FILE) if each.is_file()
    ]
    if not (profile or kept):
        raise InputError(f"{path}: no {PROFILE_FILE} was kept with it. Give --profile.")
    profile = profile or load_profile(str(kept[0]))
    return _page(path, profile, about)


def of_attempt(ledger: Ledger, record: Record, number: int) -> bytes:
    if record.frozen.host == "imported":
        raise InputError(f"{record.frozen.name} was imported, so it has no recordings.")
    bag = intact_recording(ledger, record, record.attempt(number))
    return _page(bag, frozen_profile(ledger, record), _about(record, number))


def _page(bag: Path, profile: Profile, about: Mapping[str, Any]) -> bytes:
    replay, ending = packed_replay(bag, profile, about)
    try:
        said = heading(ending, profile.name)
    except TypeError as error:
        raise InputError(f"{bag}: its result is damaged. Record it again.") from error
    return render("replay.html", plays=True, heading=said, replay=replay)


def _about(record: Record, number: int) -> dict[str, Any]:
    frozen, attempt = record.frozen, record.attempt(number)
    return {name: getattr(attempt, name) for name in _OF_ATTEMPT} | {
        "campaign": frozen.name,
        "skill": frozen.skill,
        "plant": frozen.plant,
        "injected_fault": frozen.protocol.fault,
        "judge": frozen.protocol.judge,
        "thresholds": frozen.protocol.thresholds.model_dump(),
        "score": Scoring(frozen, record.attempts[:number]).scores[-1],
    }


def _as_counted(folder: Path) -> dict[str, Any]:
    """A bag does not know its score, so one that lies in the ledger is looked up there."""
    folder, ledger = folder.resolve(), Ledger()
    with suppress(InputError, ValueError):
        name, number = folder.parent.name, int(folder.name)
        if recording_folder(ledger, name, number).resolve() == folder:
            return _about(record_of(ledger, name), number)
    return {}


def of_record(path: Path, profile: Profile | None) -> bytes:
    """A record holds too little to draw from, so one with no bag is run again from its seed."""
    try:
        record = json.loads(read_start(path, _MAX_RECORD_BYTES))
        if record["format"] > RECORD_FORMAT:
            raise InputError(f"{path}: its format is {record['format']}. Upgrade twinloop.")
        about = {key: record[key] for key in ("skill", "seed", "injected_fault")}
        spec = TrialSpec(
            str(record["skill"]),
            int(record["seed"]),
            str(record["injected_fault"]),
            {str(name): str(value) for name, value in record["parameters"].items()},
        )
        if not 0 <= spec.seed <= MAX_SEED:
            raise ValueError
        name = str(record["profile"])
        rerun(record, {"sim_s": 0.0, **record})  # Refuse now what could not be compared.
    except (
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path}: not a trial's record. Give one that twinloop wrote.") from error
    for bag in (path.with_suffix(""), path.parent):
        if (bag / "metadata.yaml").is_file():
            return of_bag(bag, profile, about)
    profile = profile or load_profile(name)
    if any(each.protocol for each in load_pack(spec.skill).policies_run().values()):
        raise InputError(
            f"{path}: its policy was served, so it needs its bag. Use `trials --record`."
        )
    try:
        plant = recorded_plant(record, profile)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: its plant is damaged. Give a record that twinloop wrote."
        ) from error
    spec = replace(spec, failed_gates=failed_gates(profile, plant), plant=plant)
    with tempfile.TemporaryDirectory() as scratch:
        again = run_trial(profile, spec, bags=Path(scratch))
        return of_bag(bag_of(spec, Path(scratch)), profile, {"rerun": rerun(record, again)})
