"""Certificates: signed claims of how often one pack succeeded on one profile."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Self, get_args

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field, JsonValue, ValidationError, field_validator, model_validator

from hardware_profiles.documents import Document, validated
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.keys import Signature, sign
from skill_executor.packs.members import EVIDENCE_FOLDER
from skill_executor.packs.parameters import Value, Values
from skill_executor.packs.records import Hex32, decoded, encoded
from twinloop_types.errors import InputError

MAX_CERTIFICATE_BYTES = 16 * 1024
_RISING = get_args(EvidenceLevel)


class Certificate(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    format: int = 1
    pack_hash: Hex32
    profile_fingerprint: Hex32
    level: EvidenceLevel
    verdict: str = Field(max_length=40)
    """Only `qualified` counts."""
    trials: int = Field(ge=1)
    successes: int = Field(ge=0)
    lower_bound: float = Field(ge=0, le=1)
    parameters: dict[str, Value] = Field(default_factory=dict)
    """Those that had one value in every trial. It says nothing of other values."""
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Of those that its starts varied. It says nothing of values outside."""
    threshold: float = Field(0.0, ge=0, le=1)
    """The rate that its campaign set out to show."""
    fault: str = Field("", max_length=40)
    """One that was injected into every trial. Then it says nothing of ordinary starts."""
    ended: str = Field("", max_length=40)
    """When its last trial ended, in ISO 8601 and UTC."""
    campaign: dict[str, JsonValue] = Field(default_factory=dict)
    """For the reader: the protocol, the counts and where in its ledger the campaign is."""

    @field_validator("level", mode="before")
    @classmethod
    def _fails_closed(cls, level: object) -> object:
        return level if level in _RISING else "simulation"

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not self.lower_bound <= self.successes / self.trials <= 1:
            raise ValueError("successes over trials must lie between lower_bound and 1")
        return self


@dataclass(frozen=True)
class Exhibit:
    """One JSON file under evidence/. It has a certificate only if the signature holds."""

    file: str
    certificate: Certificate | None = None
    signer: str = ""
    problem: str = ""

    def flaws(self, pack_hash: str, trusted: Collection[str]) -> list[str]:
        """Why it counts on no cell of this site."""
        if not (certificate := self.certificate):
            return [self.problem]
        flaws = {
            f"its verdict is {certificate.verdict!r}": certificate.verdict != "qualified",
            "it has lapsed, as the pack or its steps changed": certificate.pack_hash != pack_hash,
            f"this site does not trust its key {self.signer[:12]}": self.signer not in trusted,
        }
        return [flaw for flaw, present in flaws.items() if present]

    def misfits(self, fingerprint: str, demanded: EvidenceLevel, values: Values) -> list[str]:
        """Why it does not count for one goal on one cell."""
        if not (certificate := self.certificate):
            return []
        misfits = [
            f"it holds only for {name}={value}"
            for name, value in certificate.parameters.items()
            if values.get(name, value) != value
        ]
        misfits += [
            f"it holds only for {name} from {low:g} to {high:g}"
            for name, (low, high) in certificate.ranges.items()
            if not (isinstance(value := values.get(name, low), str) or low <= value <= high)
        ]
        if certificate.fault:
            misfits.append(f"its trials had the fault {certificate.fault} injected")
        if certificate.profile_fingerprint != fingerprint:
            misfits.append("it is for another profile")
        if rank(certificate.level) < rank(demanded):
            misfits.append(f"its level is only {certificate.level}")
        return misfits


def rank(level: EvidenceLevel) -> int:
    return _RISING.index(level)


def sign_certificate(certificate: Certificate, key: Ed25519PrivateKey) -> bytes:
    """The content of a file to put in a pack as evidence/NAME.json."""
    claim = certificate.model_dump()
    return encoded({**claim, "signature": sign(key, "certificate", encoded(claim)).model_dump()})


def exhibits(bundle: Bundle) -> list[Exhibit]:
    return [
        read_exhibit(name, content)
        for name, content in sorted(bundle.files.items())
        if name.startswith(EVIDENCE_FOLDER) and name.endswith(".json")
    ]


def best_certificate(
    bundle: Bundle,
    fingerprint: str,
    demanded: EvidenceLevel,
    values: Values,
    trusted: Collection[str],
) -> Certificate | str:
    """The latest certificate that counts; or why none does."""
    causes, fitting, pack_hash = [], [], bundle.pack_hash
    for exhibit in exhibits(bundle):
        misfits = exhibit.misfits(fingerprint, demanded, values)
        if against := exhibit.flaws(pack_hash, trusted) + misfits:
            causes.append(f"{exhibit.file}: {', and '.join(against)}")
        claim = exhibit.certificate
        if claim and claim.pack_hash == pack_hash and exhibit.signer in trusted and not misfits:
            fitting.append(claim)
    refutations = [claim for claim in fitting if claim.verdict == "not_qualified"]

    def stands(claim: Certificate) -> bool:
        """Only a later campaign that shows as much can answer a refutation."""
        return claim.verdict == "qualified" and all(
            claim.ended > other.ended and claim.lower_bound >= other.threshold
            for other in refutations
        )

    if standing := [*filter(stands, fitting)]:
        return max(standing, key=lambda claim: claim.ended)
    return "; ".join([*causes, *bundle.changed_steps]) if causes else "it has no certificate"


def read_exhibit(file: str, content: bytes) -> Exhibit:
    if len(content) > MAX_CERTIFICATE_BYTES:
        return Exhibit(file, problem="it is too large to be a certificate")
    try:
        claim = decoded(file, content, Certificate.NEWEST_FORMAT)
        signature = Signature.model_validate(claim.pop("signature", None))
        certificate = validated(claim, Certificate, lambda _: file)
        intact = signature.covers("certificate", encoded(claim))
    except (ValidationError, RecursionError):
        return Exhibit(file, problem="it has no signature that can be checked")
    except InputError as error:
        return Exhibit(file, problem=str(error).replace(f"{file}: ", "").rstrip("."))
    if not intact:
        return Exhibit(file, problem="it was altered since it was signed")
    return Exhibit(file, certificate, signature.key)
