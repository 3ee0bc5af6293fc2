"""A campaign that is open for trials. Each is on disk before it starts and before it is told."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import EvidenceLevel
from qualification.campaigns import freezing, setbacks
from qualification.campaigns.attestation import Standing
from qualification.campaigns.locks import locked
from qualification.campaigns.protocol import Protocol, Specimen
from qualification.campaigns.record import (
    Attempt,
    Frozen,
    Host,
    Record,
    frozen_plant_reference,
    record_of,
)
from qualification.campaigns.scoring import Scoring
from qualification.ledger.chain import Ledger
from qualification.ledger.files import (
    PACK_FILE,
    PROFILE_FILE,
    campaign_folder,
    file_hash,
    recording_folder,
    sealed,
)
from qualification.plants import NAMED_PLANTS, load_plant
from qualification.portable import write_files
from qualification.recording import Recorder
from qualification.tasks.loading import LoadedSkill, load_skill
from qualification.trial import PlantTrial, TrialSpec
from sim_bridge.plant.errors import IDEAL, PlantSpec
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.certificate import rank, same_serial
from skill_executor.packs.library import open_bundle, require_used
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
        _check_profile(record, profile)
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


@contextmanager
def begin(
    ledger: Ledger,
    name: str,
    protocol: Protocol,
    profile: Profile,
    host: Host,
    *,
    external: bool = False,
    running_plant: str | None = None,
    servers: Servers | None = None,
    rivals: Sequence[str] = (),
) -> Iterator[list[Campaign]]:
    """Freezes the protocol, which is settled. An operator's trials are on the `running_plant`.

    With `rivals` it is a comparison, of one campaign for each skill. All are frozen, or none.
    """
    if not protocol.skill:
        raise InputError("The protocol names no skill. Give one.")
    skills = [protocol.skill, *rivals]
    names = [f"{name}.{n + 1}" for n in range(len(skills))] if rivals else [name]
    if rivals:
        freezing.require_unused(freezing.checked_name(name), ledger.read())
        freezing.require_comparable(skills, protocol)
    if protocol.judge == "plant":
        plant: PlantSpec | None = load_plant(protocol.plant or IDEAL.name, profile)
    else:
        plant = PlantSpec(running_plant) if running_plant else None
    with ExitStack() as stack:
        bundles, plans = [*map(open_bundle, skills)], list[Frozen]()
        if host != "cell":  # Whose servers may be for other packs.
            require_used(servers or {}, [each.pack for each in bundles])
        for own, skill, bundle in zip(names, skills, bundles, strict=True):
            stack.enter_context(locked(ledger, freezing.checked_name(own)))
            its = (plans[0].protocol if plans else protocol).model_copy(update={"skill": skill})
            plans.append(
                freezing.frozen(
                    own,
                    its,
                    bundle,
                    profile,
                    host,
                    ledger,
                    external=external,
                    plant=plant,
                    servers=servers,
                )
            )
        shared = {"seeds_drawn": plans[0].seeds_drawn, "comparison": name if rivals else None}
        plans = [
            freezing.with_copies(plan.model_copy(update=shared), bundle, profile, ledger, plant)
            for plan, bundle in zip(plans, bundles, strict=True)
        ]
        entries = [
            ledger.append(plan.name, [("campaign", plan.model_dump(mode="json"))])[0]
            for plan in plans
        ]
        yield [Campaign(ledger, Record.begun(entry), servers) for entry in entries]


@contextmanager
def reopen(ledger: Ledger, name: str, servers: Servers | None = None) -> Iterator[Campaign]:
    """A trial that a kill left open is closed as aborted."""
    with locked(ledger, freezing.checked_name(name)):
        yield Campaign(ledger, record_of(ledger, name), servers)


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
    _check_profile(record, profile)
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


def _check_profile(record: Record, profile: Profile) -> None:
    frozen = record.frozen
    if (found := fingerprint(profile)) != frozen.profile_fingerprint:
        raise InputError(
            f"{frozen.name} was frozen on the profile {frozen.profile_fingerprint[:12]}, and this "
            f"is {found[:12]}. Go back to that profile and its model, or start a new campaign."
        )


def _aborted_by(error: BaseException) -> dict[str, Any]:
    return {"message": str(error).rstrip(".") or "it was interrupted"}
