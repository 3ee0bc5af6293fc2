"""Turns a finished campaign into a signed certificate in its pack, and finds those that lapse."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.campaigns.copies import frozen_bundle, frozen_profile
from qualification.campaigns.opening import reopen
from qualification.campaigns.record import Record, record_of, records
from qualification.campaigns.setbacks import suspended
from qualification.campaigns.status import status, summary
from qualification.ledger.audit import audit
from qualification.ledger.chain import Ledger
from qualification.tasks.loading import task_for
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.faults import NO_FAULT
from skill_executor.packs import library
from skill_executor.packs.bundle import Bundle, with_evidence
from skill_executor.packs.certificate import Certificate, sign_certificate
from skill_executor.packs.evidence import exhibits, read_exhibit, shortfalls
from skill_executor.packs.keys import trusted_keys
from skill_executor.packs.library import open_bundle
from skill_executor.packs.members import EVIDENCE_FOLDER
from skill_executor.software.stamp import Installed
from twinloop_types.errors import InputError

_MOST_LISTED = 20


def certify(ledger: Ledger, name: str, key: Ed25519PrivateKey) -> tuple[Bundle, dict[str, Any]]:
    """The pack with the certificate added, and what the ledger now says of that."""
    with reopen(ledger, name) as campaign:
        report = status(ledger, name)
        if report["imported"]:
            raise InputError(
                f"{name} was imported, so nothing shows that its protocol came first or that every "
                "attempt is there. Run a campaign to get a certificate."
            )
        if comparison := report["comparison"]:
            raise InputError(
                f"{name} is part of the comparison {comparison}, whose results chose when it "
                "stopped, so its rate has no bound. Run a campaign of its own."
            )
        if report["state"] != "finished" or not report["counted"]:
            raise InputError(f"{name} has no verdict yet: {report['reasons'][-1]}. Resume it.")
        if problems := audit(ledger)["problems"]:
            raise InputError(f"{ledger.path}: {problems[0]}. Run `twinloop ledger verify`.")
        record, file = campaign.record, f"{EVIDENCE_FOLDER}{name}.json"
        carrier = frozen_bundle(ledger, record)
        ranges = _ranges(record, carrier, frozen_profile(ledger, record), campaign.spec.plant)
        content = sign_certificate(_claim(record, report, ranges), key)
        if not (exhibit := read_exhibit(file, content)).certificate:
            raise InputError(
                f"The certificate of {name}: {exhibit.problem}. Shorten its parameters."
            )
        with suppress(InputError):  # The pack in use may have gained other evidence since.
            if (in_use := open_bundle(report["skill"])).pack_hash == carrier.pack_hash:
                carrier = with_evidence(carrier, _evidence_of(in_use))
        certified = with_evidence(carrier, {file: content})
        issued = {"file": file, "signer": exhibit.signer, **exhibit.certificate.shown()}
        ledger.append(name, [("certificate", issued)])
    return certified, issued


def install(certified: Bundle) -> Path:
    """Only in place of the same pack, with less evidence."""
    skill = certified.pack.name
    if skill in library.library() and open_bundle(skill).pack_hash != certified.pack_hash:
        raise InputError(
            f"Another {skill} is in use here. Write this one with --out, and then "
            "`pack install --replace` it."
        )
    return library.install(certified, replace=True)


def caveats(ledger: Ledger, name: str, certified: Bundle, key: Path) -> Iterator[str]:
    """What would keep a campaign's new certificate from counting at this site."""
    record = record_of(ledger, name)
    if record.certificates[-1]["signer"] not in trusted_keys():
        yield f"This site does not trust that key. `twinloop pack trust {key}.pub` makes it count."
    if (claim := record.certificate) and claim.verdict == "qualified":
        found = suspended(ledger, record)
        if lapse := Installed(certified).lapse(claim.software):
            found.append(f"it has lapsed, as {lapse}")
        with suppress(InputError):  # The status says so if the profile no longer loads.
            given = record.frozen.protocol.profile
            profile = load_profile(given) if given else frozen_profile(ledger, record)
            found += shortfalls(claim, profile.admission)
        yield from (f"It admits nothing here: {each}." for each in found)
    if claim and not claim.margins:
        yield "It has no margins, as none were measured. Run `twinloop margins`, and certify again."
    for policy, known in claim.policies.items() if claim else ():
        yield from [f"The policy {policy} is served. {known.statement}"] * bool(known.statement)
    if claim and claim.serial:
        yield f"It admits only on a cell that is started with the serial {claim.serial}."


def resting_on(
    ledger: Ledger, fingerprint: str, warn: Callable[[str], None]
) -> dict[str, list[dict[str, Any]]]:
    """The certificates, in the library or issued here, and the campaigns that are for a profile."""
    found: dict[tuple[str, str], dict[str, Any]] = {}

    def add(skill: str, file: str, claim: dict[str, Any]) -> None:
        if claim["profile_fingerprint"] == fingerprint:
            shown = {key: claim[key] for key in ("level", "verdict", "lower_bound", "pack_hash")}
            found[claim["pack_hash"], file] = {"skill": skill, "file": file, **shown}

    for skill in library.library():
        with suppress(InputError):
            for exhibit in exhibits(bundle := open_bundle(skill)):
                if exhibit.certificate and exhibit.certificate.pack_hash == bundle.pack_hash:
                    add(skill, exhibit.file, exhibit.certificate.model_dump())
    try:
        known = [*records(ledger.read()).values()]
    except InputError as error:
        warn(f"The ledger's campaigns are not listed. {error}")
        known = []
    campaigns = [each for each in known if each.frozen.profile_fingerprint == fingerprint]
    for record in campaigns:
        for issued in record.certificates:
            add(record.frozen.skill, issued["file"], issued)
    return {
        "voided_certificates": [*found.values()],
        "lapsed_campaigns": [summary(ledger, record) for record in campaigns],
    }


def _ranges(
    record: Record, bundle: Bundle, profile: Profile, plant: PlantSpec
) -> dict[str, tuple[float, float]]:
    """Of the numbers that scenes draw. If the task states none for one, what its trials drew."""
    task, given = task_for(bundle.pack, bundle.entities), record.frozen.protocol.given
    ranges = task.drawn_ranges(profile.cell)
    numbers = {name for name, each in bundle.pack.parameters.items() if each.range}
    unstated = sorted((task.drawn_parameters() & numbers) - {*ranges, *given})
    seeds = [each.seed or 0 for each in record.attempts if each.outcome != "refused"]
    goals = [task.stage(profile, seed, given, plant).goal for seed in seeds] if unstated else []
    drawn = {name: [float(goal[name]) for goal in goals if name in goal] for name in unstated}
    return ranges | {name: (min(each), max(each)) for name, each in drawn.items() if each}


def _claim(
    record: Record, report: dict[str, Any], ranges: dict[str, tuple[float, float]]
) -> Certificate:
    protocol = report["protocol"]
    attested = [each["attestation"] for each in report["sittings"] if each["attestation"]]
    others = report["earlier_campaigns"] + report["later_campaigns"]
    stated = ("trials", "sequential", "confidence", "thresholds", "seeds", "judge", "aborted")
    told = (
        "name",
        "skill",
        "task",
        "profile",
        "plant_fingerprint",
        "host",
        "seeds_drawn",
        "reasons",
        "rates",
        "aborted",
    )
    measured = ("excluded", "peak_force_n", "completion_s", "protocol_hash", "ledger_hash")
    return Certificate(
        pack_hash=report["pack_hash"],
        profile_fingerprint=report["profile_fingerprint"],
        plant=record.frozen.plant,
        software=record.frozen.software,
        policies=record.frozen.policies,
        level=report["evidence"],
        serial=record.serial if report["evidence"] == "hardware" else "",
        verdict=report["verdict"],
        trials=report["counted"],
        successes=report["successes"],
        lower_bound=report["lower_bound"],
        confidence=protocol["confidence"],
        bridge=record.frozen.bridge,
        margins=report["margins"],
        parameters=report["parameters"],
        ranges={
            name: (round(low, 4), round(high, 4))
            for name, (low, high) in ranges.items()
            if name not in report["parameters"]
        },
        threshold=protocol["thresholds"]["success"],
        fault="" if protocol["fault"] == NO_FAULT else protocol["fault"],
        began=record.frozen_at,
        ended=report["trials"][-1]["ended"],
        campaign={
            **{key: report[key] for key in (*told, *measured)},
            "protocol": {key: protocol[key] for key in (*stated, "max_excluded")},
            "attested": {key: attested[-1][key] for key in ("operator", "serial") if attested},
            "software": report["sittings"][-1]["software"],
            **({"statement": report["bridge"]["statement"]} if report["bridge"] else {}),
            "other_campaigns": len(others),
            "latest_others": [
                "{name}: {verdict}, {successes} of {counted}, {state}".format(**each)
                for each in others[-_MOST_LISTED:]
            ],
        },
    )


def _evidence_of(bundle: Bundle) -> dict[str, bytes]:
    return {name: data for name, data in bundle.files.items() if name.startswith(EVIDENCE_FOLDER)}
