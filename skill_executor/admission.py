"""Decides whether a skill may run on this cell, and gives every reason why not."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.evidence import shortfall
from skill_executor.packs.fit import misfits
from skill_executor.packs.keys import trusted_keys
from skill_executor.packs.library import load_pack, open_bundle
from skill_executor.packs.plan import Plan
from skill_executor.packs.schema import Pack
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.outcomes import Purpose


@dataclass(frozen=True)
class Admitted:
    pack: Pack
    plan: Plan
    speed_scale: float


class Admission:
    def __init__(self, profile: Profile, *, external: bool, known_fingerprint: str = "") -> None:
        self._profile, self._external = profile, external
        self._known_fingerprint = known_fingerprint
        self._demanded: EvidenceLevel = profile.cell.evidence or (
            "hardware" if external else "none"
        )

    def decide(
        self, skill: str, parameters: Mapping[str, str], purpose: Purpose
    ) -> Admitted | list[Fault]:
        pack = plan = bundle = None
        reasons = []
        try:
            # Evidence must be for the very bytes that will run, so they are read only once.
            if purpose is Purpose.SERVICE and self._demanded != "none":
                bundle = open_bundle(skill)
            pack = bundle.pack if bundle else load_pack(skill)
            plan = pack.plan(pack.bind(parameters))
        except InputError as error:
            reasons.append(Fault(FaultCode.BAD_GOAL, str(error)))
        if pack:
            reasons += [Fault(self._unfit, why) for why in misfits(pack, self._profile)]
        if self._external and not self._profile.cell.confirmed:
            remedy = "check the profile's cell section against the real cell"
            reasons.append(
                Fault(FaultCode.CELL_UNCONFIRMED, f"{remedy}, then set cell.confirmed to true")
            )
        if bundle:
            reasons += self._missing_evidence(bundle)
        if reasons or not (pack and plan):
            return reasons
        slowed = purpose is Purpose.COMMISSIONING
        return Admitted(pack, plan, self._profile.control.commissioning_speed if slowed else 1.0)

    @property
    def _unfit(self) -> FaultCode:
        """Programs rely on `bad_goal` from a cell that lacks the basic equipment."""
        try:
            self._profile.require_equipment()
        except InputError:
            return FaultCode.BAD_GOAL
        return FaultCode.PROFILE_UNFIT

    @cached_property
    def _fingerprint(self) -> str:
        return self._known_fingerprint or fingerprint(self._profile)

    def _missing_evidence(self, bundle: Bundle) -> list[Fault]:
        if not (cause := shortfall(bundle, self._fingerprint, self._demanded, trusted_keys())):
            return []
        message = (
            f"this cell demands {self._demanded} evidence, which {bundle.pack.name} lacks "
            f"({cause}); install a pack that has it, or try it slowly with `run --commission`"
        )
        return [Fault(FaultCode.EVIDENCE_MISSING, message)]
