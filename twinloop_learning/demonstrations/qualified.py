"""Keeps qualification trials out of what a policy learns from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from qualification.campaigns.held_out import staged
from qualification.campaigns.record import records
from qualification.ledger.chain import Ledger
from twinloop_types.errors import InputError


class QualificationTrials:
    def __init__(self, ledger: Ledger) -> None:
        self._campaigns = (ledger.folder / "campaigns").resolve()
        campaigns, trial = records(ledger.read()), "attempt {} of the campaign {}".format
        self._by_hash = {
            sha256: trial(attempt.number, name)
            for name, record in campaigns.items()
            for attempt in record.attempts
            for sha256 in attempt.files.values()
        }
        self._by_seed = {seed: trial(number, name) for name, seed, number in staged(campaigns)}

    def refuse_files(self, path: Path | str, hashes: Iterable[str]) -> None:
        """Wherever they were copied to, and whatever they are called."""
        for each in hashes:
            if trial := self._by_hash.get(each):
                _refuse(path, f"it is {trial}")

    def refuse_recording(self, path: Path, events: Mapping[str, Mapping[str, Any]]) -> None:
        """By the last event of each kind, which survives conversion and needs no ledger."""
        if (place := path.resolve()).is_relative_to(self._campaigns):  # Under way, so not sealed.
            _refuse(path, f"it is the trial {place.relative_to(self._campaigns)} in the ledger")
        # Only a campaign notes a claim for its operator, or a completion time in its result.
        if "claim" in events or "completion_s" in events.get("result", {}):
            _refuse(path, "a campaign recorded it")
        seed = events.get("scene", {}).get("seed")
        if isinstance(seed, int) and (trial := self._by_seed.get(seed)):
            _refuse(path, f"its seed, {seed}, repeats {trial}")


def _refuse(path: Path | str, why: str) -> NoReturn:
    raise InputError(
        f"{path}: {why}, and nothing may be learned from a qualification trial. Leave it out, and "
        "record others with `twinloop demos record` or --record."
    )
