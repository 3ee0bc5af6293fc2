"""Simulated trials on shared seeds, while one factor varies."""

import atexit
import csv
import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import read_source, validated
from hardware_profiles.schema import Profile
from qualification.batch import jobs_for, run_jobs
from qualification.gating import waived_gates
from qualification.plants import load_plant
from qualification.tasks.loading import load_for_plant
from qualification.trial import TrialSpec
from sim_bridge.plant.faults import NO_FAULT
from skill_executor.packs.bundle import build
from skill_executor.packs.library import open_bundle
from skill_executor.packs.members import PACK_FILE, SIGNATURE_FILE
from skill_executor.packs.schema import Pack
from twinloop_io.files import writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_TRIALS
from twinloop_workers.pool import IN_PROCESS, Pool

FAULT = "fault"
MAX_VALUES = 100
_OF_PACK = ("scene", "surfaces", "task_ranges")
COLUMNS = (
    *("factor", "value", "seed", "success", "outcome", "fault", "judged_success", "evidence"),
    *("gates_passed", "plant"),
)


@dataclass(frozen=True)
class Setting:
    """All that one value's trials share. The spec's seed is replaced for each."""

    factor: str
    value: str
    profile: Profile
    spec: TrialSpec


def settings_for(
    profile: Profile,
    base: TrialSpec,
    factor: str,
    values: Sequence[str],
    *,
    ignore_gates: bool = False,
) -> list[Setting]:
    """Checks every value, so that none is refused after hours of trials."""
    if not (2 <= len(values) <= MAX_VALUES and all(values)):
        raise InputError(f"--values needs 2 to {MAX_VALUES} values between commas, none empty.")
    _, pack, _, task = skill = load_for_plant(base.skill, profile)
    if factor in base.parameters or (factor == FAULT and base.fault != NO_FAULT):
        raise InputError(f"{factor} is both swept and fixed. Give it only in --values.")
    if not (factor in pack.parameters or factor == FAULT or "." in factor):
        raise InputError(
            f"--factor is {factor!r}. Give a dotted key of the profile or of the scene, or one of: "
            f"{', '.join([FAULT, *pack.parameters])}."
        )
    settings, seen = [], []
    for value in values:
        own, spec = profile, base
        if factor == FAULT:
            spec = replace(base, fault=task.fault(value))
        elif factor.partition(".")[0] in _OF_PACK:
            spec = replace(base, skill=_with_pack_key(base.skill, factor, value))
            skill = load_for_plant(spec.skill, profile)
        elif "." in factor:
            own = _with_key(profile, factor, value)
            if built := base.plant.profile:  # It stays as it is, so it may no longer suit.
                spec = replace(base, plant=load_plant(built, own))
        else:
            spec = replace(base, parameters={**base.parameters, factor: value})
        meaning = own, skill.pack, spec.fault, pack.bind(spec.parameters, partly=True)
        if meaning in seen:
            raise InputError(f"--values has {value} twice. Give each value once.")
        seen.append(meaning)
        skill.task.fault(spec.fault)
        skill.task.stage(own, spec.seed, spec.parameters, spec.plant)
        settings.append(Setting(factor, value, own, spec))
    return [_gated(each, ignore=ignore_gates) for each in settings]


def _gated(setting: Setting, *, ignore: bool) -> Setting:
    place = f"{setting.profile.name}, with {setting.factor}={setting.value}"
    failed = waived_gates(setting.profile, place, setting.spec.plant, ignore=ignore)
    return replace(setting, spec=replace(setting.spec, failed_gates=failed))


def run_sweep(
    settings: Sequence[Setting],
    seeds: Sequence[int],
    pool: Pool = IN_PROCESS,
    out: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """A row for each trial. A success takes both the skill's claim and the judge's."""
    if (total := len(settings) * len(seeds)) > MAX_TRIALS:
        raise InputError(f"That is {total} trials. Run at most {MAX_TRIALS} at once.")
    if out:
        writable_folder(out.parent)
    rows = []
    jobs = [
        job
        for each in settings
        for job in jobs_for(each.profile, [replace(each.spec, seed=seed) for seed in seeds])
    ]
    for index, trial in enumerate(run_jobs(pool, jobs)):
        setting = settings[index // len(seeds)]
        success = trial["outcome"] == "succeeded" and trial["judged_success"]
        row = trial | {"factor": setting.factor, "value": setting.value, "success": success}
        row |= {"gates_passed": not setting.spec.failed_gates, "plant": setting.spec.plant.name}
        rows.append({column: row[column] for column in COLUMNS})
        if out:  # An interrupted sweep keeps what it has run.
            write_rows(out, rows)
        yield rows[-1]


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS, *([_cell(row[key]) for key in COLUMNS] for row in rows)])
    write_atomically(path, text.getvalue().encode())


def _cell(value: object) -> object:
    """A pack names its own choices, and a spreadsheet must not run one as a formula."""
    if isinstance(value, str) and re.match(r"(?![+-][\d.]+$)[=+\-@]", value):
        return f"'{value}"
    return int(value) if isinstance(value, bool) else value


def _with_pack_key(skill: str, key: str, value: str) -> str:
    """A copy of the pack, which lasts as long as this process. A number may replace a range."""
    files = open_bundle(skill).files
    written = read_source(Path(skill, PACK_FILE), files[PACK_FILE]).content
    # Through JSON, so that what a YAML alias shares with another entity is left as it was.
    content = json.loads(json.dumps(written, default=str))
    holder, name = _find(content, key, "pack")
    holder[name], content["format"] = value, Pack.NEWEST_FORMAT
    changed = {
        **{k: v for k, v in files.items() if k != SIGNATURE_FILE},
        PACK_FILE: yaml.safe_dump(content, sort_keys=False).encode(),
    }
    archive = build(f"with {key}={value}", changed).archive
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="twinloop-"), True)
    write_atomically(path := Path(folder, "pack.zip"), archive)
    return str(path)


def _with_key(profile: Profile, key: str, value: str) -> Profile:
    content = profile.model_dump(mode="json", by_alias=True)
    holder, name = _find(content, key, "profile")
    if isinstance(holder[name], dict | list):
        raise InputError(f"--factor is {key!r}, which holds several values. Add a key or an index.")
    holder[name] = value
    return validated(content, Profile, lambda _: f"--values has {value!r}")


def _find(node: Any, key: str, whose: str) -> tuple[Any, Any]:
    """What holds a dotted key, and its name there. A number picks from a list, counting from 0."""
    for part in key.split("."):
        if whose == "pack" and isinstance(node, dict):  # Its file leaves out what has a default.
            node.setdefault(part, {})
        keys = (
            range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ()
        )
        names = {str(name): name for name in keys}
        if part not in names:
            remedy = f"Use one of: {', '.join(names)}" if names else "Nothing is declared there"
            raise InputError(f"--factor is {key!r}, but the {whose} has no {part!r}. {remedy}.")
        holder, name = node, names[part]
        node = holder[name]
    return holder, name
