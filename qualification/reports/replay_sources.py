"""One trial's replay, from whatever names it: a bag, a trial's record, or a campaign's attempt."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import bag_of, run_trial
from qualification.campaigns.campaign import frozen_profile, intact_recording
from qualification.campaigns.record import Record
from qualification.ledger.chain import Ledger
from qualification.ledger.files import PROFILE_FILE
from qualification.reports.page import render
from qualification.reports.replay import packed_replay
from qualification.trial import RECORD_FORMAT, TrialSpec
from sim_bridge.plant.faults import injected_fault
from twinloop_types.errors import InputError
from twinloop_types.files import read_start
from twinloop_types.seeds import MAX_SEED

_MAX_RECORD_BYTES = 64 * 2**20
_OF_ATTEMPT = (
    *("number", "seed", "evidence", "outcome", "fault", "message", "recoveries"),
    *("judged_success", "judge_objection", "note"),
)


def of_bag(path: Path, profile: Profile | None = None, about: Mapping[str, Any] = {}) -> bytes:
    """The profile is otherwise the one that was kept with it."""
    if not path.exists():
        raise InputError(
            f"{path}: no such recording. Give a bag, a trial's JSON, or CAMPAIGN:NUMBER."
        )
    folder = path if path.is_dir() else path.parent
    kept = [
        each for each in (folder / PROFILE_FILE, folder.parent / PROFILE_FILE) if each.is_file()
    ]
    if not (profile or kept):
        raise InputError(f"{path}: no {PROFILE_FILE} was kept with it. Give --profile.")
    profile = profile or load_profile(str(kept[0]))
    replay, ending = packed_replay(path, profile, about)
    return render("replay.html", plays=True, t=ending, profile=profile.name, replay=replay)


def of_attempt(ledger: Ledger, record: Record, number: int) -> bytes:
    attempt = record.attempt(number)
    about = {name: getattr(attempt, name) for name in _OF_ATTEMPT}
    about |= {
        "campaign": record.frozen.name,
        "skill": record.frozen.skill,
        "injected_fault": record.frozen.protocol.fault,
    }
    return of_bag(intact_recording(ledger, record, attempt), frozen_profile(ledger, record), about)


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
            injected_fault(record["injected_fault"]),
            {str(name): str(value) for name, value in record["parameters"].items()},
        )
        if not 0 <= spec.seed <= MAX_SEED:
            raise ValueError
        name, truth, outcome = str(record["profile"]), record["truth"], record["outcome"]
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
    with tempfile.TemporaryDirectory() as scratch:
        again = run_trial(profile, spec, bags=Path(scratch))
        same = (again["truth"], again["outcome"]) == (truth, outcome)
        how = (
            "ended exactly as its record says"
            if same
            else f"DIFFERS from its record, which says {outcome}"
        )
        remark = f"It was run again from its seed for this page, and {how}."
        return of_bag(bag_of(spec, Path(scratch)), profile, {"remark": remark})
