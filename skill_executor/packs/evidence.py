"""Which of a pack's certificates counts for a goal on a cell, and why the others do not."""

import math
from dataclasses import dataclass

from pydantic import ValidationError

from hardware_profiles.documents import validated
from hardware_profiles.schema.admission import AdmissionRules
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.certificate import Certificate, rank, same_serial
from skill_executor.packs.keys import Signature, trusted_keys
from skill_executor.packs.members import EVIDENCE_FOLDER
from skill_executor.packs.parameters import Values
from skill_executor.packs.records import decoded, encoded
from skill_executor.packs.suspensions import refutation, setbacks
from skill_executor.software.stamp import Installed
from twinloop_types.errors import InputError

MAX_CERTIFICATE_BYTES = 256 * 1024
_MOST_EXPLAINED = 5


@dataclass(frozen=True)
class Exhibit:
    """One JSON file under evidence/. It has a certificate only if the signature holds."""

    file: str
    certificate: Certificate | None = None
    signer: str = ""
    problem: str = ""


@dataclass(frozen=True)
class Demand:
    """What one cell asks of evidence."""

    fingerprint: str
    level: EvidenceLevel
    rules: AdmissionRules
    serial: str


class Dossier:
    """A pack's certificates, with all that this site knows against them."""

    def __init__(self, bundle: Bundle) -> None:
        self.exhibits = exhibits(bundle)
        self._bundle, self._installed, self._trusted = bundle, Installed(bundle), trusted_keys()
        self._setbacks = setbacks(bundle.pack_hash) + [
            refutation(claim, each.file)
            for each in self.exhibits
            if (claim := each.certificate)
            and (claim.verdict, claim.pack_hash) == ("not_qualified", bundle.pack_hash)
            and each.signer in self._trusted
            and not claim.fault
        ]

    def best(self, demand: Demand, values: Values) -> Certificate | str:
        """The latest certificate that counts; or why none does."""
        causes = []
        for exhibit in sorted(self.exhibits, key=_ended, reverse=True):
            against = self.flaws(exhibit, demand.level, values)
            if claim := exhibit.certificate:
                against += _misfits(claim, demand, values)
                if not against:
                    return claim
            causes.append(f"{exhibit.file}: {', and '.join(against)}")
        if (older := len(causes) - _MOST_EXPLAINED) > 0:
            causes[_MOST_EXPLAINED:] = [f"`pack inspect` shows {older} older"]
        changed = self._bundle.changed_steps
        return "; ".join([*causes, *changed]) if causes else "it has no certificate"

    def flaws(
        self, exhibit: Exhibit, demanded: EvidenceLevel | None = None, values: Values | None = None
    ) -> list[str]:
        """Why it does not count at this site; by default, even for its own level and goals."""
        if not (claim := exhibit.certificate):
            return [exhibit.problem]
        flaws = []
        if claim.verdict != "qualified":
            flaws.append(f"its verdict is {claim.verdict!r}")
        if exhibit.signer not in self._trusted:
            flaws.append(f"this site does not trust its key {exhibit.signer[:12]}")
        if lapse := self._installed.lapse(claim.software):
            flaws.append(f"it has lapsed, as {lapse}")
        elif claim.pack_hash != self._bundle.pack_hash:
            flaws.append("it has lapsed, as the pack or its steps changed")
        goal = demanded or claim.level, claim.parameters if values is None else values
        against = [each for each in self._setbacks if each.suspends(claim, *goal)]
        if against and claim.verdict == "qualified":
            flaws.append(min(against, key=lambda each: each.in_service).explained(claim))
        return flaws


def shortfalls(claim: Certificate, rules: AdmissionRules) -> list[str]:
    """How it falls short of what a profile's `admission` asks."""
    found = []
    if claim.rate < rules.min_success_rate:
        found.append(
            f"it shows a rate of only {math.floor(claim.rate * 1000) / 1000:g}, and "
            f"admission.min_success_rate is {rules.min_success_rate:g}"
        )
    if claim.software and (claim.confidence or 0) < rules.min_confidence:
        found.append(
            f"its confidence is only {claim.confidence or 0:g}, and "
            f"admission.min_confidence is {rules.min_confidence:g}"
        )
    if claim.bridge and not rules.bridges:
        found.append("it is a bridge, and admission.bridges is false")
    return found


def exhibits(bundle: Bundle) -> list[Exhibit]:
    return [
        read_exhibit(name, content)
        for name, content in sorted(bundle.files.items())
        if name.startswith(EVIDENCE_FOLDER) and name.endswith(".json")
    ]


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


def _ended(exhibit: Exhibit) -> str:
    return exhibit.certificate.ended if exhibit.certificate else ""


def _misfits(claim: Certificate, demand: Demand, values: Values) -> list[str]:
    """Why it does not count for one goal on one cell."""
    misfits = [
        f"it holds only for {name}={value}"
        for name, value in claim.parameters.items()
        if values.get(name, value) != value
    ]
    misfits += [
        f"it holds only for {name} from {low:g} to {high:g}"
        for name, (low, high) in claim.ranges.items()
        if not (isinstance(value := values.get(name, low), str) or low <= value <= high)
    ]
    if claim.fault:
        misfits.append(f"its trials had the fault {claim.fault} injected")
    if claim.profile_fingerprint != demand.fingerprint:
        misfits.append("it is for another profile")
    if rank(claim.level) < rank(demand.level):
        misfits.append(f"its level is only {claim.level}")
    if claim.level == "hardware" and not (
        demand.serial and same_serial(claim.serial, demand.serial)
    ):
        this = f"this is {demand.serial}" if demand.serial else "this cell was given no `serial`"
        misfits.append(f"it holds only for the robot {claim.serial or 'that ran it'}, and {this}")
    return misfits + shortfalls(claim, demand.rules)
