"""A certificate: the claim of how often one pack succeeded on one profile, with one software."""

from typing import Any, ClassVar, Self, get_args

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field, JsonValue, field_validator, model_validator

from hardware_profiles.documents import Document, Section
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.keys import sign
from skill_executor.packs.parameters import Value
from skill_executor.packs.records import Hex32, encoded
from skill_executor.policies.identity import Identity
from skill_executor.software.stamp import Software

_RISING = get_args(EvidenceLevel)


class Bridge(Section):
    """The full campaign that a short one leans on."""

    campaign: str
    ledger_hash: Hex32
    level: EvidenceLevel
    serial: str
    trials: int
    successes: int
    lower_bound: float
    ended: str
    changes: str
    """In the software, between the two."""


class Certificate(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    format: int = 1
    pack_hash: Hex32
    profile_fingerprint: Hex32
    plant: str | None = Field(None, max_length=200)
    """That stood in for the robot, if one did."""
    software: Software | None = None
    """That acted. Without it, it has lapsed."""
    policies: dict[str, Identity] = Field(default_factory=dict)
    """Those that its steps ran."""
    level: EvidenceLevel
    serial: str = Field("", max_length=200)
    """Of the robot, at the level `hardware`."""
    verdict: str = Field(max_length=40)
    """Only `qualified` counts."""
    trials: int = Field(ge=1)
    successes: int = Field(ge=0)
    lower_bound: float = Field(ge=0, le=1)
    """From its own trials, even if it is a bridge."""
    confidence: float | None = Field(None, ge=0, le=1)
    bridge: Bridge | None = None
    margins: dict[str, JsonValue] | None = None
    """For the reader: how wrong a simulated cell could be. None if that was not measured."""
    parameters: dict[str, Value] = Field(default_factory=dict)
    """Those that had one value in every trial. It says nothing of other values."""
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Of those that its starts varied. It says nothing of values outside."""
    threshold: float = Field(0.0, ge=0, le=1)
    """The rate that its campaign set out to show, or to carry over."""
    fault: str = Field("", max_length=40)
    """One that was injected into every trial. Then it says nothing of ordinary starts."""
    began: str = Field("", max_length=40)
    ended: str = Field("", max_length=40)
    """When its last trial ended, in ISO 8601 and UTC."""
    campaign: dict[str, JsonValue] = Field(default_factory=dict)
    """For the reader: the protocol, the counts and where in its ledger the campaign is."""

    @model_validator(mode="before")
    @classmethod
    def _names_its_plant(cls, values: Any) -> Any:
        """One that names none is from when every plant was ideal."""
        match values:
            case {"campaign": {"protocol": {"judge": "plant"}}}:
                return {"plant": "ideal"} | values
        return values

    @field_validator("level", mode="before")
    @classmethod
    def _fails_closed(cls, level: object) -> object:
        return level if level in _RISING else "simulation"

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not self.lower_bound <= self.successes / self.trials <= 1:
            raise ValueError("successes over trials must lie between lower_bound and 1")
        return self

    @property
    def rate(self) -> float:
        """That a site relies on."""
        return max(self.lower_bound, self.threshold) if self.bridge else self.lower_bound

    def shown(self) -> dict[str, Any]:
        """Without the digest of every file."""
        return self.model_dump() | {"software": self.software.brief() if self.software else None}


def rank(level: EvidenceLevel) -> int:
    return _RISING.index(level)


def same_serial(a: str, b: str) -> bool:
    return a.strip().casefold() == b.strip().casefold()


def sign_certificate(certificate: Certificate, key: Ed25519PrivateKey) -> bytes:
    """The content of a file to put in a pack as evidence/NAME.json."""
    claim = certificate.model_dump()
    return encoded({**claim, "signature": sign(key, "certificate", encoded(claim)).model_dump()})
