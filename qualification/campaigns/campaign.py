"""A campaign that is open for trials. Each is on disk before it starts and before it is told."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import EvidenceLevel
from qualification.campaigns import setbacks
from qualification.campaigns.attestation import Standing
from qualification.campaigns.copies import check_profile, frozen_bundle, frozen_profile, frozen_spec
from qualification.campaigns.protocol import Specimen
from qualification.campaigns.record import (
    Record,
)
from qualification.campaigns.scoring import Scoring
from qualification.ledger.chain import Ledger
from qualification.ledger.files import (
    campaign_folder,
    recording_folder,
    sealed,
)
from qualification.portable import write_files
from qualification.recording import Recorder
from qualification.trial import PlantTrial, TrialSpec
from skill_executor.packs.certificate import rank, same_serial
from skill_executor.policies.addresses import Servers
from skill_executor.software.stamp import Installed
from twinloop_types.errors import CellError, InputError
from twinloop_types.faults import FaultCode
from twinloop_types.outcomes import Outcome, SkillResult
from twinloop_workers.software import versions

LEAST_FREE_BYTES = 16 << 20
TRIAL_FILE = "trial.json"


@dataclass(frozen=True)
class Draw:
    """The next start."""

    spec: TrialSpec
    specimen: Specimen | None


@dataclass(frozen=True)
class Played:
    """What a worker made of a start: the end row, and the recording's files."""

    ending: Mapping[str, Any]
    files: Mapping[str, bytes]

    @classmethod
    def refused(cls, cause: str) -> "Played":
        """A refused start is in no slice."""
        ending = {"outcome": "refused", "message": cause.rstrip("."), "slices": {}}
        return cls(ending, {})


@dataclass
class OpenTrial:
    """It is recorded as aborted unless it is concluded."""

    folder: Path
    recorder: Recorder
    ending: dict[str, Any] = field(default_factory=dict)

    def conclude(self, result: SkillResult, passed: bool, objection: str | None) -> None:
        """Raises if the cell would not take the goal, which is no fault of this start."""
        fault = result.fault
        declined = fault and fault.code is FaultCode.PRECONDITION_UNMET
        if result.outcome is Outcome.REJECTED and not declined:
            raise CellError(f"The executor rejected the trial ({fault}).")
        claim = result.to_json()
        ending = {key: claim[key] for key in ("outcome", "fault", "message", "recoveries")}
        ending |= {"policy_runs": claim["policy_runs"]} if result.policy_runs else {}
        ending |= {"judged_success": passed, "judge_objection": objection}
        ending["completion_s"] = round(result.elapsed_s, 3)
        self.ending |= ending  # First, so that a full disk cannot unsay the result.
        self.recorder.event("result", **ending)

    def conclude_judged(self, trial: PlantTrial, wall_s: float) -> None:
        assert trial.result
        self.conclude(trial.result, trial.judge.success, trial.judge.objection)
        trial.save(self.folder / TRIAL_FILE, wall_s)


class Campaign:
    """Made by `begin` or `reopen`, which hold its lock."""

    def __init__(self, ledger: Ledger, record: Record, servers: Servers | None = None) -> None:
        self.ledger, self.record, self._servers = ledger, record, servers or {}
        self.frozen, self.protocol = record.frozen, record.frozen.protocol
        self.folder = campaign_folder(ledger, self.frozen.name)
        ended = [each for each in record.attempts if each.ended]
        self.scoring = Scoring(self.frozen, ended)
        self._evidence: EvidenceLevel = "simulation"
        if len(ended) < len(record.attempts):
            self._end({"message": "its process ended in mid-trial"})
        setbacks.post(ledger, record, self.scoring)  # A kill may have come just before it.

    def start_or_resume(self, standing: Standing, profile: Profile) -> None:
        """Before trials, each time that the campaign is started or resumed."""
        name, record = self.frozen.name, self.record
        check_profile(record, profile)
        self._check_software()
        tried = self.scoring.starts_used > 0
        if tried and rank(standing.evidence) < rank(record.evidence):
            raise InputError(
                f"{name} is {record.evidence} evidence so far, and these trials would make it "
                f"{standing.evidence}, since {standing.reason}. Put that right, and resume it."
            )
        bridge = self.frozen.bridge
        if bridge and rank(standing.evidence) < rank(bridge.level):
            raise InputError(
                f"{name} bridges {bridge.level} evidence, and these trials would be "
                f"{standing.evidence}, since {standing.reason}. Put that right, and resume it."
            )
        serial = record.serial or (bridge.serial if bridge else "")
        if serial and not same_serial(serial, standing.attestation.get("serial") or ""):
            raise InputError(f"{name} began on the robot {serial}. Resume it on that one.")
        self._evidence = standing.evidence
        self._append(("sitting", {**standing.to_json(), "software": versions()}))

    @cached_property
    def spec(self) -> TrialSpec:
        """Of every trial, but for its seed."""
        return replace(frozen_spec(self.ledger, self.record, 0), servers=self._servers)

    def next_draw(self) -> Draw | None:
        """None once the campaign is over."""
        if (seed := self.scoring.next_seed) is None:
            return None
        if (free := shutil.disk_usage(self.folder).free) < LEAST_FREE_BYTES:
            raise InputError(
                f"{self.folder}: the disk is full ({free >> 20} MiB free). Free "
                f"{LEAST_FREE_BYTES >> 20} MiB or more, and `qualify resume {self.frozen.name}`."
            )
        number = len(self.record.attempts) + 1
        if (stray := recording_folder(self.ledger, self.frozen.name, number)).exists():
            raise InputError(
                f"{stray}: it is the recording of a trial that has no row, so the ledger is older "
                "than its folder. Restore the whole folder from one copy."
            )
        self._check_software()
        self._check_servers()
        spec, specimens = replace(self.spec, seed=seed), self.protocol.specimens
        turn = self.scoring.starts_used
        return Draw(spec, specimens[turn % len(specimens)] if specimens else None)

    def refuse(self, draw: Draw, cause: str, *, ask_again: bool = False) -> None:
        start = self._start(draw, {})
        end = {"number": start["number"], "outcome": "refused", "message": cause.rstrip(".")}
        self._append(("start", start), ("end", end | {"asked_again": ask_again}))
        self.scoring.add(self.record.attempts[-1])

    @contextmanager
    def attempt(
        self, draw: Draw, slices: Mapping[str, str], profile: Profile
    ) -> Iterator[OpenTrial]:
        self._append(("start", self._start(draw, slices)))
        trial, folder = None, self._recording
        try:
            trial = OpenTrial(folder, Recorder(folder, profile))
            yield trial
            trial.recorder.close()
        except BaseException as error:
            ending = _aborted_by(error)
            with suppress(InputError):  # With no end row it is aborted all the same.
                if trial:
                    with suppress(InputError):
                        trial.recorder.close()
                    ending |= {**trial.ending, "peak_force_n": trial.recorder.peak_force_n}
                self._end(ending)
            raise
        self._end({**trial.ending, "peak_force_n": trial.recorder.peak_force_n})

    def hand_out(self, seed: int) -> None:
        """Before a worker is given it, so that no trial runs which the ledger does not name."""
        if seed not in self.record.handed_out:
            self._append(("handed_out", {"seed": seed}))

    def receive(self, draw: Draw, slices: Mapping[str, str], wait: Callable[[], Played]) -> None:
        """A worker's attempt. Its start is on disk before its result is asked for."""
        self.hand_out(draw.spec.seed)
        self._append(("start", self._start(draw, slices)))
        played = Played({}, {})
        try:
            if (played := wait()).files:
                write_files(self._recording, played.files)
        except BaseException as error:
            with suppress(InputError):  # A full disk cannot unsay the result.
                self._end({**_aborted_by(error), **played.ending})
            raise
        self._end(played.ending)

    def note_claim(self, result: SkillResult) -> None:
        """While the judge is awaited, so that an interruption then cannot hide how it ended."""
        number = len(self.record.attempts)
        self._append(("claim", {"number": number, "claimed": result.outcome.value}))

    @property
    def _recording(self) -> Path:
        return recording_folder(self.ledger, self.frozen.name, len(self.record.attempts))

    def _check_software(self) -> None:
        if lapse := Installed(frozen_bundle(self.ledger, self.record)).lapse(self.frozen.software):
            raise InputError(
                f"{self.frozen.name} cannot go on, as {lapse}. Its trials must all be of one "
                "software: go back to that, or start a new campaign."
            )

    def _check_servers(self) -> None:
        if not any(each.metadata_sha256 for each in self.frozen.policies.values()):
            return
        policies, profile = (
            frozen_bundle(self.ledger, self.record).policies,
            frozen_profile(self.ledger, self.record),
        )
        if lapse := policies.lapse(self._servers, profile, self.frozen.policies):
            raise InputError(
                f"{self.frozen.comparison or self.frozen.name} cannot go on: {lapse}. Serve the "
                "policy that it began with, and resume it; or start a new campaign."
            )

    def _start(self, draw: Draw, slices: Mapping[str, str]) -> dict[str, Any]:
        return {
            "number": len(self.record.attempts) + 1,
            "seed": draw.spec.seed,
            "specimen": draw.specimen.name if draw.specimen else None,
            "slices": dict(slices),
            "evidence": self._evidence,
        }

    def _end(self, ending: Mapping[str, Any]) -> None:
        files = sealed(self.ledger, sorted(self._recording.glob("*")))
        self._append(("end", {"number": len(self.record.attempts), **ending, "files": files}))
        self.scoring.add(self.record.attempts[-1])
        setbacks.post(self.ledger, self.record, self.scoring)

    def _append(self, *rows: tuple[str, Mapping[str, Any]]) -> None:
        for entry in self.ledger.append(self.frozen.name, rows):
            self.record.take(entry)


def _aborted_by(error: BaseException) -> dict[str, Any]:
    return {"message": str(error).rstrip(".") or "it was interrupted"}
