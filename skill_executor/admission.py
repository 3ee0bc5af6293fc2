"""Decides whether a skill may run on this cell, and gives every reason why not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from hardware_profiles.entities import as_declared
from hardware_profiles.examples import examples
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import EvidenceLevel
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.certificate import Certificate
from skill_executor.packs.evidence import Demand, Dossier
from skill_executor.packs.fit import misfits, missing_devices, unguarded
from skill_executor.packs.library import load_entities, load_pack, open_bundle
from skill_executor.packs.parameters import Values
from skill_executor.packs.plan import Plan
from skill_executor.packs.policies import Identities
from skill_executor.packs.schema import Pack
from skill_executor.policies.addresses import Servers
from skill_executor.policies.inference import LoadedPolicy
from skill_executor.software.stamp import Installed, Setting, prepare
from skill_executor.surrogates import read_surrogates
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.outcomes import Purpose

if TYPE_CHECKING:
    from sim_bridge.surrogate.files import Surrogate


@dataclass(frozen=True)
class Admitted:
    pack: Pack
    plan: Plan
    speed_scale: float
    certificate: Certificate | None = None
    """That it was admitted on."""
    policies: Mapping[str, LoadedPolicy] = field(default_factory=dict)
    surrogates: Mapping[str, "Surrogate"] = field(default_factory=dict)
    entities: Sequence[Entity] = ()


class Admission:
    def __init__(self, profile: Profile, *, external: bool, known_fingerprint: str = "") -> None:
        self._profile, self._external = profile, external
        self._known_fingerprint = known_fingerprint
        self.open_trial = ""
        """The hash of the pack that a campaign is about to try on this cell."""
        self.trial_policies: Identities = {}
        """As that campaign froze them."""
        self.serial = ""
        """The robot's, as the cell was told it. A profile is copied, and so cannot say."""
        self.servers: Servers = {}
        self._made_up: dict[str, str] = {}
        self._setting = Setting.of(profile, on_cell=True, with_plant=not external)
        self._demanded: EvidenceLevel = profile.cell.evidence or (
            "hardware" if external else "none"
        )

    def attach(self, *, real: bool, serial: str) -> None:
        """To a cell that is starting. The software is noted now, if a goal is going to ask."""
        self.serial = serial
        self._made_up = examples(self._profile) if real else {}
        if self._external or self._demanded != "none":
            prepare(self._setting)

    def decide(
        self, skill: str, parameters: Mapping[str, str], purpose: Purpose
    ) -> Admitted | list[Fault]:
        pack = plan = bundle = certificate = None
        values: Values = {}
        surrogates, entities = {}, {}
        reasons = []
        needs_evidence = purpose is Purpose.SERVICE and self._demanded != "none"
        needs_trial = purpose is Purpose.CAMPAIGN and self._external
        try:
            # Evidence must be for the very bytes that will run, so they are read only once.
            if needs_evidence or needs_trial:
                bundle = open_bundle(skill)
            pack = bundle.pack if bundle else load_pack(skill)
            if not bundle and (pack.policies_run() or pack.surrogates()):
                pack = (bundle := open_bundle(skill)).pack
            plan = pack.plan(values := pack.bind(parameters))
            entities = bundle.entities if bundle else load_entities(skill, pack)
            if bundle:
                surrogates = read_surrogates(bundle, plan, self._profile)
        except InputError as error:
            reasons.append(Fault(FaultCode.BAD_GOAL, str(error)))
        lacking = pack and missing_devices(pack, self._profile)
        unfit = FaultCode.BAD_GOAL if lacking else FaultCode.PROFILE_UNFIT
        if pack:
            reasons += [Fault(unfit, why) for why in misfits(pack, self._profile)]
        if pack and self._external:
            reasons += [Fault(unfit, why) for why in unguarded(pack, self._profile)]
        if self._external and not self._profile.cell.confirmed:
            remedy = "check the profile's cell section against the real cell"
            reasons.append(
                Fault(FaultCode.CELL_UNCONFIRMED, f"{remedy}, then set cell.confirmed to true")
            )
        reasons += [
            Fault(FaultCode.CELL_UNCONFIRMED, f"{key} is a shipped example; {remedy}")
            for key, remedy in self._made_up.items()
        ]
        if bundle and needs_evidence:
            found = self._evidence(bundle, values)
            if isinstance(found, Fault):
                reasons.append(found)
            else:
                certificate = found
        if bundle and needs_trial and bundle.pack_hash != self.open_trial:
            message = "no campaign has a trial of this pack open; use `twinloop qualify --cell`"
            reasons.append(Fault(FaultCode.EVIDENCE_MISSING, message))
        if bundle and needs_trial and (stale := Installed(bundle).staleness(self._setting)):
            reasons.append(Fault(FaultCode.EVIDENCE_MISSING, stale))
        policies = {}
        if bundle and not reasons:
            reasons += [Fault(unfit, why) for why in bundle.policies.misfits(self._profile)]
            try:
                known = certificate.policies if certificate else self.trial_policies
                policies = bundle.policies.loaded(self.servers, self._profile, known)
            except InputError as error:
                reasons.append(Fault(FaultCode.PROFILE_UNFIT, str(error)))
        if reasons or not (pack and plan):
            return reasons
        if needs_trial:
            self.open_trial = ""
        slowed = purpose is Purpose.COMMISSIONING
        speed_scale = self._profile.control.commissioning_speed if slowed else 1.0
        scene = as_declared(pack.scene, entities, self._profile.cell.table_height_m)
        return Admitted(pack, plan, speed_scale, certificate, policies, surrogates, scene)

    @cached_property
    def _fingerprint(self) -> str:
        return self._known_fingerprint or fingerprint(self._profile)

    def _evidence(self, bundle: Bundle, values: Values) -> Certificate | Fault:
        demand = Demand(self._fingerprint, self._demanded, self._profile.admission, self.serial)
        if isinstance(found := Dossier(bundle).best(demand, values), Certificate):
            return found
        message = (
            f"this cell demands {self._demanded} evidence, which {bundle.pack.name} lacks "
            f"({found}); qualify it, which after a change of software alone is a short "
            "`qualify start --bridge`, or try it slowly with `run --commission`"
        )
        return Fault(FaultCode.EVIDENCE_MISSING, message)
