"""A protocol and an attestation from what a user gives: in flags, a form or a function call."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hardware_profiles.documents import check_format, read_source, validated
from hardware_profiles.loading import profile_reference
from qualification.campaigns import bridging
from qualification.campaigns.attestation import Attestation
from qualification.campaigns.protocol import Protocol
from qualification.ledger.chain import Ledger
from qualification.plants import NAMED_PLANTS, plant_reference
from qualification.statistics.bounds import least_trials
from skill_executor.packs.keys import read_private_key
from skill_executor.packs.library import resolve
from twinloop_types.errors import InputError
from twinloop_types.seeds import seed_range


def protocol_from(
    path: Path | None,
    origin: str,
    *,
    skill: str | None = None,
    profile: str | None = None,
    plant: str | None = None,
    trials: int | None = None,
    seeds: str | None = None,
    threshold: float | None = None,
    parameters: Mapping[str, object] | None = None,
    bridges: str | None = None,
    find_skill: Callable[[str], str] = resolve,
) -> Protocol:
    """The file's values and the options, which may add to it but not contradict it.

    `origin` names where the options came from, in a refusal.
    """
    if trials is None and seeds and not path:
        trials = len(seed_range(seeds))
    options: dict[tuple[str, ...], Any] = {
        ("skill",): skill and find_skill(skill),
        ("profile",): profile and profile_reference(profile),
        ("plant",): plant and plant_reference(plant),
        ("trials",): trials,
        ("seeds",): seeds,
        ("bridges",): bridges,
        ("thresholds", "success"): threshold,
        **{("parameters", name): value for name, value in (parameters or {}).items()},
    }
    source = read_source(path) if path else None
    values: dict[str, Any] = source.content if source else {"format": 1}
    if path and source:
        check_format(source, Protocol)
        finders = {"skill": find_skill, "profile": profile_reference, "plant": plant_reference}
        for key, located in finders.items():
            is_text = isinstance(values.get(key), str)
            if is_text and not (key == "plant" and values[key] in NAMED_PLANTS):
                # A path is from the file's folder.
                beside = path.parent / values[key]
                values[key] = located(str(beside) if beside.exists() else values[key])
    for (*sections, key), given in options.items():
        holder = values.setdefault(sections[0], {}) if sections and given is not None else values
        if given is None or not isinstance(holder, dict):
            continue
        if source and str(holder.get(key, given)) != str(given):
            raise InputError(
                f"{source.place((*sections, key))}: {key} is {holder[key]!r:.80}, and {origin} "
                f"says {given!r:.80}. Keep one."
            )
        holder[key] = given
    if values.get("bridges"):
        values = bridging.completed(Ledger(), values)
    if "trials" not in values or "skill" not in values:
        raise InputError("Give a skill and --trials, or a --protocol that has them.")
    return validated(values, Protocol, source.place if source else lambda _: origin)


def too_few_trials(protocol: Protocol) -> str | None:
    """A warning, if the campaign would not qualify even with no failure."""
    threshold = protocol.thresholds.success
    least = least_trials(threshold, protocol.confidence)
    if protocol.trials >= least or protocol.bridges:
        return None
    return f"It cannot qualify at {threshold:g} in fewer than {least} trials."


class Attester:
    """Signs for an operator, if a level is claimed. The key never leaves this process."""

    def __init__(
        self, level: str | None, operator: str, serial: str | None, key: Path | None
    ) -> None:
        self.operator, self.claim = operator, dict[str, Any]()
        if level or serial or key:
            if not (level and operator and key):
                raise InputError(
                    "An attestation needs --attest, --operator and --key. Give all three."
                )
            self.claim = {"level": level, "operator": operator, "serial": serial}
        self._key = read_private_key(key) if key else None
        self.signed("", "0" * 64)  # Refuse a bad claim now, and not at the first campaign.

    def signed(self, campaign: str, fingerprint: str) -> str:
        if not self._key:
            return ""
        claim = self.claim | {"campaign": campaign, "profile_fingerprint": fingerprint}
        return validated(claim, Attestation, lambda _: "--attest").signed(self._key)
