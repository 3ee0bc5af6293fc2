"""The evidence level, which fails closed, and the operator's signed word that raises it."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import model_validator

from hardware_profiles.documents import Document, validated
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.certificate import same_serial
from skill_executor.packs.keys import Signature, sign
from skill_executor.packs.records import Hex32, encoded
from skill_executor.packs.tuning import Label
from twinloop_types.errors import InputError

_MAX_CHARACTERS = 4096


class Attestation(Document):
    """That this campaign runs on a cell of this level, which this profile describes."""

    NEWEST_FORMAT: ClassVar[int] = 1

    format: Literal[1] = 1
    campaign: str
    profile_fingerprint: Hex32
    level: Literal["hil", "hardware"]
    operator: Label
    serial: Label | None = None

    @model_validator(mode="after")
    def _names_the_robot(self) -> Self:
        if self.level == "hardware" and not self.serial:
            raise ValueError("hardware evidence needs the robot's serial number; give --serial")
        return self

    def signed(self, key: Ed25519PrivateKey) -> str:
        claim = self.model_dump()
        signature = sign(key, "attestation", encoded(claim))
        return json.dumps({**claim, "signature": signature.model_dump()})


@dataclass(frozen=True)
class Surroundings:
    """What can be seen of a cell from its graph."""

    simulated: bool
    """It was started with robot:=sim."""
    plant: bool
    """A plant has announced itself, in any namespace."""
    sim_time: bool
    driver: bool
    """The arm's commands are taken, and not by a plant."""


@dataclass(frozen=True)
class Standing:
    evidence: EvidenceLevel
    reason: str
    attestation: dict[str, Any] = field(default_factory=dict)
    """With its signature."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


IN_PROCESS = Standing("simulation", "the plant ran in the campaign's own process")


def checked_attestation(
    text: str, campaign: str, fingerprint: str, trusted: Collection[str]
) -> dict[str, Any]:
    """Empty for none. One that does not hold is refused, before trials are spent on it."""
    if not text:
        return {}
    try:
        signed = dict(json.loads(text[:_MAX_CHARACTERS]))
        claim = {key: value for key, value in signed.items() if key != "signature"}
        signature = Signature.model_validate(signed.get("signature"))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("The attestation is malformed. Make it with `--attest`.") from error
    attestation = validated(claim, Attestation, lambda _: "the attestation")
    causes = {
        "it was altered since it was signed": not signature.covers("attestation", encoded(claim)),
        "it is for another campaign": attestation.campaign != campaign,
        "it is for another profile": attestation.profile_fingerprint != fingerprint,
        f"this site does not trust its key {signature.key[:12]} (see `pack trust`)": (
            signature.key not in trusted
        ),
    }
    if found := [cause for cause, present in causes.items() if present]:
        raise InputError(f"The attestation is refused: {', and '.join(found)}.")
    return signed


def check_robot(attestation: dict[str, Any], serial: str) -> None:
    """Against the serial number that the cell was started with, if it was."""
    if serial and (attested := attestation.get("serial")) and not same_serial(attested, serial):
        raise InputError(
            f"The attestation is for the robot {attested}, and this cell was started on {serial}. "
            "Read the number off the robot, and correct the one that is wrong."
        )


def standing(attestation: dict[str, Any], seen: Surroundings) -> Standing:
    """Never above what is attested; and simulation if anything seen contradicts that."""
    hardware = attestation.get("level") == "hardware"
    doubts = {
        "the cell runs with robot:=sim": seen.simulated,
        "nobody has attested what the robot is": not attestation,
        "the plant is on the graph": hardware and seen.plant,
        "the cell runs on simulated time": hardware and seen.sim_time,
        "no driver but the plant takes the arm's commands": not seen.driver,
    }
    for doubt, present in doubts.items():
        if present:
            return Standing("simulation", doubt, attestation)
    return Standing(attestation["level"], f"{attestation['operator']} attests it", attestation)
