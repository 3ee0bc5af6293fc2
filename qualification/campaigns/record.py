"""A campaign as the ledger has it: what was frozen, and every attempt since."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, model_validator

from hardware_profiles.documents import Section
from hardware_profiles.schema.cell import EvidenceLevel
from qualification.campaigns.protocol import Protocol
from qualification.ledger.chain import Entry, Ledger
from qualification.ledger.files import PLANT_FILE, campaign_folder
from sim_bridge.plant.errors import IDEAL
from skill_executor.packs.certificate import Bridge, Certificate, rank
from skill_executor.packs.manifest import Dependency
from skill_executor.packs.parameters import Value
from skill_executor.policies.identity import Identity
from skill_executor.software.stamp import Software
from twinloop_types.errors import InputError

Host = Literal["process", "cell", "imported"]


class Frozen(Section):
    name: str
    host: Host
    protocol: Protocol
    """With its seeds and its judge settled."""
    seeds_drawn: bool
    """At random, so that nobody could have tried them first."""
    skill: str
    task: str
    """Its scenes are the distribution of starts. The pack's own name, if it writes them as data."""
    pack_hash: str
    steps: tuple[Dependency, ...]
    profile: str
    profile_fingerprint: str
    plant: str | None
    """Its name. None for a real robot, and for trials that were imported."""
    plant_fingerprint: str | None = None
    """Of the profile that it is built from, if that is its own."""
    parameters: dict[str, Value]
    """Those that no start varies, whether given or by default."""
    slices: dict[str, tuple[str, ...]]
    files: dict[str, str]
    software: Software | None = None
    """That acts in its trials. Unknown if they were imported, or ran before it was recorded."""
    bridge: Bridge | None = None
    policies: dict[str, Identity] = Field(default_factory=dict)
    comparison: str | None = None
    """The name of the one that it is part of."""

    @model_validator(mode="before")
    @classmethod
    def _names_its_plant(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A row that names none is from when every plant was ideal."""
        judge = dict(values["protocol"]).get("judge")
        return {"plant": IDEAL.name if judge == "plant" else None} | values


@dataclass(slots=True, kw_only=True)
class Attempt:
    """Its fields are those of a start row and an end row. With no end row, it was aborted."""

    number: int
    seed: int | None
    started: str
    specimen: str | None = None
    slices: dict[str, str] = field(default_factory=dict)
    evidence: EvidenceLevel = "simulation"
    ended: str | None = None
    outcome: str = "aborted"
    """The skill's own claim; or aborted, or refused for a start that was."""
    claimed: str | None = None
    """How the skill ended, noted before an operator was asked."""
    ran_ahead: bool = False
    """A worker was given its seed, and may have ended the trial before its turn."""
    asked_again: bool = False
    """Its start was set up wrongly, so the next attempt has the same seed."""
    fault: str | None = None
    message: str | None = None
    recoveries: list[dict[str, Any]] = field(default_factory=list)
    policy_runs: list[dict[str, Any]] = field(default_factory=list)
    judged_success: bool = False
    judge_objection: str | None = None
    operator: str | None = None
    note: str | None = None
    completion_s: float | None = None
    peak_force_n: float | None = None
    files: dict[str, str] = field(default_factory=dict)

    @property
    def recording_complete(self) -> bool:
        """A kill or a full disk leaves a bag without its index."""
        return any(name.endswith("/metadata.yaml") for name in self.files)

    @property
    def false_success(self) -> bool:
        return self.outcome == "succeeded" and not self.judged_success


@dataclass
class Record:
    frozen: Frozen
    frozen_at: str
    protocol_hash: str
    """Of the row that froze it."""
    last_hash: str
    """Of its latest row that is not a certificate."""
    attempts: list[Attempt] = field(default_factory=list)
    sittings: list[dict[str, Any]] = field(default_factory=list)
    certificates: list[dict[str, Any]] = field(default_factory=list)
    handed_out: set[int] = field(default_factory=set)
    """The seeds that workers were given, whether or not their turn came."""

    @classmethod
    def begun(cls, entry: Entry) -> "Record":
        return cls(Frozen.model_validate_json(entry.body), entry.time, entry.hash, entry.hash)

    def take(self, entry: Entry) -> None:
        body = json.loads(entry.body)
        if entry.kind == "certificate":
            self.certificates.append({"issued": entry.time, **body})
            return
        self.last_hash = entry.hash
        if entry.kind == "sitting":
            self.sittings.append({"began": entry.time, **body})
        elif entry.kind == "handed_out":
            self.handed_out.add(body["seed"])
        elif entry.kind == "start":
            self.attempts.append(attempt := Attempt(started=entry.time, **body))
            attempt.ran_ahead = attempt.seed in self.handed_out
        elif entry.kind == "claim":
            self.attempts[-1].claimed = body["claimed"]
        elif entry.kind == "end":
            for name, value in {**body, "ended": entry.time}.items():
                setattr(self.attempts[-1], name, value)

    def attempt(self, number: int) -> Attempt:
        if not 1 <= number <= len(self.attempts):
            raise InputError(
                f"{self.frozen.name} has attempts 1 to {len(self.attempts)}. Give one."
            )
        return self.attempts[number - 1]

    @property
    def evidence(self) -> EvidenceLevel:
        """That of its weakest trial."""
        levels = {each.evidence for each in self.attempts if each.outcome != "refused"}
        weakest: EvidenceLevel = min(levels, key=rank, default="simulation")
        return min(weakest, bridge.level, key=rank) if (bridge := self.frozen.bridge) else weakest

    @property
    def serial(self) -> str:
        """Of the robot, if an operator has attested it."""
        serials = (each["attestation"].get("serial") for each in self.sittings)
        return next(filter(None, serials), "")

    @property
    def certificate(self) -> Certificate | None:
        """The latest that was issued."""
        if not self.certificates:
            return None
        claim = {k: v for k, v in self.certificates[-1].items() if k in Certificate.model_fields}
        return Certificate.model_validate(claim | {"software": self.frozen.software})


def records(entries: Iterable[Entry]) -> dict[str, Record]:
    """By name, oldest first."""
    found: dict[str, Record] = {}
    for entry in entries:
        if entry.kind == "campaign":
            found[entry.campaign] = Record.begun(entry)
        elif entry.campaign:
            found[entry.campaign].take(entry)
    return found


def record_of(ledger: Ledger, name: str) -> Record:
    return named(records(ledger.read()), name, ledger)


def named(known: dict[str, Record], name: str, ledger: Ledger) -> Record:
    if name not in known:
        latest = ", ".join([*known][-10:]) or "none"
        raise InputError(f"{ledger.path}: no campaign {name!r:.80}. The latest are: {latest}.")
    return known[name]


def frozen_plant_reference(ledger: Ledger, frozen: Frozen) -> str:
    """Its name, or its copy. An operator's starts are drawn as if nothing differed."""
    if frozen.plant_fingerprint:
        return str((campaign_folder(ledger, frozen.name) / PLANT_FILE).absolute())
    return frozen.protocol.plant or IDEAL.name
