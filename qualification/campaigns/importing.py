"""Takes in trials that were logged in a spreadsheet. They stay marked as imported."""

from pathlib import Path
from typing import Any

from hardware_profiles.documents import validated
from hardware_profiles.schema import Profile
from qualification.campaigns import freezing, held_out, setbacks
from qualification.campaigns.locks import locked
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.record import Attempt, records
from qualification.campaigns.scoring import Scoring
from qualification.ledger.chain import Ledger
from qualification.ledger.files import campaign_folder, sealed
from skill_executor.packs.library import open_bundle
from skill_executor.packs.members import read_file
from twinloop_io.files import write_atomically
from twinloop_io.tables import Row, read_table
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED

_FACTORS = ("material", "start", "specimen")
_OUTCOMES = ("succeeded", "failed", "cancelled", "rejected", "aborted", "refused")
_TEXTS = ("fault", "operator", "note")
_MEASURES = ("completion_s", "peak_force_n")
_MOST_LABELS = 100


def import_trials(
    ledger: Ledger, path: Path, name: str, skill: str, profile: Profile, threshold: float
) -> None:
    """All of them, or none."""
    optional = ("seed", "outcome", "judged_success", *_FACTORS, *_TEXTS, *_MEASURES)
    rows = read_table(path, ("success",), optional)
    attempts, bundle = [_attempt(n, row) for n, row in enumerate(rows, 1)], open_bundle(skill)
    if not (counted := sum(each.outcome != "refused" for each in attempts)):
        raise InputError(f"{path}: it has no trials. Give one in each row under the header.")
    labels = _labels(path, attempts)
    values = {"format": 1, "skill": skill, "trials": counted, "slices": (), "judge": "operator"}
    values["thresholds"] = {"success": threshold}
    protocol = validated(values, Protocol, lambda _: "the command line")
    with locked(ledger, freezing.checked_name(name)):
        _check_held_out(rows, attempts, held_out.uses(bundle.pack, ledger.read()))
        plan = freezing.frozen(name, protocol, bundle, profile, "imported", ledger)
        plan = freezing.with_copies(plan, bundle, profile, ledger)
        write_atomically(copy := campaign_folder(ledger, name) / "source.csv", read_file(path))
        files = plan.files | sealed(ledger, [copy])
        plan = plan.model_copy(update={"slices": labels, "files": files})
        rows_of = (row for attempt in attempts for row in _rows(attempt))
        added = ledger.append(name, [("campaign", plan.model_dump(mode="json")), *rows_of])
        record = records(added)[name]
        setbacks.post(ledger, record, Scoring(record.frozen, record.attempts))


def _attempt(number: int, row: Row) -> Attempt:
    """`success` is the verdict of whoever watched; `outcome`, if it is there, the skill's claim."""
    outcome = row.text("outcome").casefold() if row.has("outcome") else None
    if outcome not in (None, *_OUTCOMES):
        raise row.refusal("outcome", f"Use one of: {', '.join(_OUTCOMES)}")
    verdict = "judged_success" if row.has("judged_success") else "success"
    passed = outcome not in ("aborted", "refused") and row.flag(verdict)
    seed = row.integer("seed") if row.has("seed") else None
    if not 0 <= (seed or 0) <= MAX_SEED:
        raise row.refusal("seed", f"Give one from 0 to {MAX_SEED}")
    given: dict[str, Any] = {name: row.text(name)[:2000] for name in _TEXTS if row.has(name)}
    for name in filter(row.has, _MEASURES):
        given[name] = row.number(name)
        if given[name] < 0:
            raise row.refusal(name, "Give a number from 0 up")
    if passed and outcome in (None, "succeeded") and not row.flag("success"):
        outcome = "failed"  # By some rule of the sheet's own, such as a time limit.
    slices = {factor: row.text(factor)[:80] for factor in _FACTORS if row.has(factor)}
    return Attempt(
        number=number,
        seed=seed,
        started="",
        specimen=slices.get("specimen"),
        slices=slices,
        outcome=outcome or ("succeeded" if passed else "failed"),
        judged_success=passed,
        **given,
    )


def _labels(path: Path, attempts: list[Attempt]) -> dict[str, tuple[str, ...]]:
    """One spelling for each, which the attempts are given too."""
    labels: dict[str, dict[str, str]] = {}
    for attempt in attempts:
        for factor, label in attempt.slices.items():
            spellings = labels.setdefault(factor, {})
            attempt.slices[factor] = spellings.setdefault(label.casefold(), label)
            if len(spellings) > _MOST_LABELS:
                raise InputError(f"{path}: {factor} has over {_MOST_LABELS} values. Group them.")
    return {factor: tuple(spellings.values()) for factor, spellings in labels.items()}


def _check_held_out(rows: list[Row], attempts: list[Attempt], used: held_out.Uses) -> None:
    lines: dict[int, int] = {}
    for row, attempt in zip(rows, attempts, strict=True):
        seed, specimen = attempt.seed, attempt.specimen
        cause = specimen and held_out.spent_specimen(specimen, used)
        if seed is not None and attempt.outcome != "refused":
            cause = cause or held_out.spent_seeds(range(seed, seed + 1), used)
            if lines.setdefault(seed, row.line) != row.line:
                raise row.refusal("seed", f"It is also on line {lines[seed]}. Keep one")
        if cause:
            raise InputError(
                f"{row.place}: {cause}. Give held-out trials, and no `seed` column unless the "
                "starts were drawn from those seeds."
            )


def _rows(attempt: Attempt) -> list[tuple[str, dict[str, Any]]]:
    parts = {
        "start": ("number", "seed", "specimen", "slices"),
        "end": ("number", "outcome", "judged_success", *_TEXTS, *_MEASURES),
    }
    return [(kind, {key: getattr(attempt, key) for key in keys}) for kind, keys in parts.items()]
