"""The `twinloop qualify` commands that work on a campaign's record."""

from pathlib import Path
from typing import Annotated, Any

import typer

from skill_executor.policies.addresses import servers_from
from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force, PolicyServers, ProfileName, chosen_skill, require_suffix
from twinloop_io.files import writable_folder
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

Name = Annotated[str, typer.Argument(help="A campaign's name.")]


def conclude(document: dict[str, Any]) -> Answer:
    from qualification.reports.wording import comparison, overview

    if "compared" in document:
        return Answer(document, comparison(document), 0 if document["best"] else 1)
    return Answer(document, overview(document), 0 if document["verdict"] == "qualified" else 1)


def status(name: Name) -> Answer:
    """Show a campaign's verdict so far. Exit 0 only if it is qualified."""
    return conclude(_status(name, whole=True))


def list_campaigns() -> Answer:
    """List every campaign in the ledger, oldest first."""
    from qualification.campaigns.comparing import arms_of, comparison_status
    from qualification.campaigns.record import records
    from qualification.campaigns.status import summary
    from qualification.ledger.chain import Ledger
    from qualification.reports.wording import comparison, headline

    ledger = Ledger()
    known = records(ledger.read())
    rows = [summary(ledger, each) for each in known.values() if not each.frozen.comparison]
    names = dict.fromkeys(each.frozen.comparison for each in known.values())
    compared = [comparison_status(arms_of(known, name)) for name in names if name]
    lines = [*(f"{headline(row)}." for row in rows), *map(comparison, compared)]
    text = "\n".join(lines) or "The ledger has no campaigns."
    return Answer({"campaigns": rows, "comparisons": compared}, text)


def report(
    name: Name,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    force: Force = False,
) -> Answer:
    """Write a campaign's report, as one HTML file."""
    from qualification.ledger.chain import Ledger
    from qualification.reports.campaign import as_html

    require_suffix("--out", out, ".html", ".htm")
    return _write(Output(out, force=force), as_html(Ledger(), document := _status(name)), document)


def export(
    name: Name,
    out: Annotated[Path, typer.Option(help="A .csv, a .json, or a .xml for JUnit.")],
    force: Force = False,
) -> Answer:
    """Write every attempt of a campaign, for a spreadsheet, a program or CI."""
    from qualification.reports.exports import EXPORTS

    render = EXPORTS[require_suffix("--out", out, *EXPORTS)]
    return _write(Output(out, force=force), render(document := _status(name)), document)


def import_csv(
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="With a `success` column.")],
    name: Annotated[str, typer.Option(help="For the campaign.")],
    skill: Annotated[str, typer.Option(help="The pack that was tried.")],
    profile: ProfileName = DEFAULT_PROFILE,
    threshold: Annotated[float, typer.Option(help="The success rate to be shown.")] = 0.9,
) -> Answer:
    """Take trials from a spreadsheet into the ledger, marked as imported."""
    from hardware_profiles.loading import load_profile
    from qualification.campaigns.importing import import_trials
    from qualification.ledger.chain import Ledger
    from qualification.reports.wording import overview

    import_trials(Ledger(), file, name, chosen_skill(skill), load_profile(profile), threshold)
    return Answer(document := _status(name), overview(document))


def certify(
    name: Name,
    key: Annotated[Path, typer.Option(help="The private key that signs it.")],
    out: Annotated[Path | None, typer.Option(metavar="ZIP", help="Write the pack here.")] = None,
    install: Annotated[bool, typer.Option("--install", help="Use the pack at this site.")] = False,
    force: Force = False,
) -> Answer:
    """Sign a finished campaign's verdict, whatever it is, and put it in the pack."""
    from qualification.campaigns import certificates
    from qualification.ledger.chain import Ledger
    from skill_executor.packs.keys import read_private_key

    if not (out or install):
        raise InputError("Say where the certified pack goes: --out ZIP, --install or both.")
    if out:
        require_suffix("--out", out, ".zip")
        writable_folder(out.parent)
    file = Output(out, force=force, inputs=[key]) if out else None
    bundle, issued = certificates.certify(Ledger(), name, read_private_key(key))
    paths = []
    if file:
        file.write(bundle.archive)
        paths.append(str(out))
    if install:
        paths.append(str(certificates.install(bundle)))
    for caveat in certificates.caveats(Ledger(), name, bundle, key):
        note(caveat)
    level = issued["level"] + (f", plant {issued['plant']}" if issued["plant"] else "")
    text = f"Signed {name} as {issued['verdict']} ({level}), in {' and '.join(paths)}."
    text += f"\n{issued['campaign']['statement']}" if issued["bridge"] else ""
    return Answer({"certificate": issued, "paths": paths}, text)


def replay(
    name: Name,
    number: Annotated[int, typer.Argument(help="An attempt's number, from 1.")],
    policy_server: PolicyServers = None,
) -> Answer:
    """Run a simulated trial again from its seed, and compare it with its recording."""
    from qualification.campaigns import local
    from qualification.campaigns.record import record_of
    from qualification.ledger.chain import Ledger

    ledger = Ledger()
    found = local.replay(ledger, record_of(ledger, name), number, servers_from(policy_server or ()))
    text = f"Seed {found['seed']} {found['outcome']} again, and every message is identical."
    if not found["identical"]:
        why = "Over ROS that is usual." if found["host"] == "cell" else "Has the software changed?"
        text = (
            f"Seed {found['seed']} has {'the same' if found['same_outcome'] else 'another'} "
            f"outcome, and differs from its recording in {found['first_difference']}. {why}"
        )
    return Answer(found, text, 0 if found["identical"] else 1)


def _status(name: str, *, whole: bool = False) -> dict[str, Any]:
    from qualification.campaigns.status import status as status_of
    from qualification.ledger.chain import Ledger

    if "compared" in (document := status_of(Ledger(), name)) and not whole:
        arms = ", ".join(each["campaign"] for each in document["compared"])
        raise InputError(f"{name} is a comparison. Give one of its campaigns: {arms}.")
    return document


def _write(out: Output, content: bytes, document: dict[str, Any]) -> Answer:
    out.write(content)
    shown = {key: document[key] for key in ("name", "verdict", "evidence", "plant")}
    return Answer({**shown, "file": str(out.path)}, f"Wrote {out.path}.")
