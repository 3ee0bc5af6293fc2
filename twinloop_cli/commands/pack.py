"""`twinloop pack`: builds, checks and installs skill packs, and keeps the site's keys."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import Force, Skill, chosen_skill
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from skill_executor.packs.bundle import Bundle

app = Commands("Build, check, share and install skill packs.")

Out = Annotated[Path, typer.Option(metavar="ZIP", help="The pack to write.")]


@app.command()
def build(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It holds a pack.yaml.")],
    out: Out,
    key: Annotated[Path | None, typer.Option(help="Sign it with this private key.")] = None,
    profile: Annotated[
        str | None, typer.Option(help="Try its scene on this cell, and not on the shipped ones.")
    ] = None,
    force: Force = False,
) -> Answer:
    """Make a pack's zip from a folder. The same files always give the same bytes."""
    from hardware_profiles.loading import load_profile, shipped_profiles
    from qualification.tasks.part_vetting import doubts
    from qualification.tasks.vetting import vet
    from skill_executor.packs import bundle
    from skill_executor.packs.keys import read_private_key
    from skill_executor.packs.members import PACK_FILE, read_file, read_folder

    read_file(folder / PACK_FILE)  # The likeliest mistake, before any other file is looked at.
    built = bundle.build(str(folder), read_folder(folder), read_private_key(key) if key else None)
    names = [profile] if profile else sorted(shipped_profiles(), key=DEFAULT_PROFILE.__ne__)
    vet(built, [*map(load_profile, names)])
    for doubt in doubts(built.pack, built.entities):
        note(doubt)
    return _write(built, out, force, [key] if key else [])


@app.command()
def export(skill: Skill, out: Out, force: Force = False) -> Answer:
    """Write a skill's zip. An installed pack comes out exactly as it went in."""
    from skill_executor.packs.library import open_bundle

    return _write(open_bundle(chosen_skill(skill)), out, force, [])


@app.command()
def verify(file: Annotated[Path, typer.Argument(metavar="ZIP", help="A pack.")]) -> Answer:
    """Check every byte of a pack, its signature, and that its steps exist here."""
    from skill_executor.packs import bundle
    from skill_executor.packs.members import read_file

    verified = bundle.verify(str(file), read_file(file))
    return _report(verified, f"{file} is intact.", path=str(file))


@app.command()
def inspect(skill: Skill) -> Answer:
    """Show what a pack does, needs and holds, and its evidence."""
    import yaml

    from skill_executor.packs.evidence import Dossier
    from skill_executor.packs.library import open_bundle

    bundle = open_bundle(chosen_skill(skill))
    dossier, task = Dossier(bundle), bundle.pack.named_task
    shown = {"goal", "aliases", "parameters", "requires", "limits", "policies", "scene", "success"}
    document = {
        **_summary(bundle),
        **bundle.pack.model_dump(mode="json", include=shown, exclude_none=True),
        "task": task,
        "files": bundle.manifest.files,
        "dependencies": [each.model_dump() for each in bundle.manifest.dependencies],
        "evidence": [
            {
                "file": exhibit.file,
                **(exhibit.certificate.shown() if exhibit.certificate else {}),
                "signer": exhibit.signer or None,
                "flaws": dossier.flaws(exhibit),
            }
            for exhibit in dossier.exhibits
        ],
    }
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return Answer(document, text.rstrip())


@app.command()
def install(
    source: Annotated[str, typer.Argument(metavar="ZIP|URL", help="A file or an HTTP(S) link.")],
    sha256: Annotated[str | None, typer.Option(help="Refuse any other zip than this.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Refuse links.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Use it in place of another pack of its name.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=1, max=3600, help="Seconds for a download.")] = 120,
) -> Answer:
    """Verify a pack and keep its exact bytes, so that it runs by name with no network."""
    from skill_executor.packs import library
    from skill_executor.packs.download import fetch

    verified = fetch(source, sha256, timeout, offline=offline)
    path = library.install(verified, replace=replace)
    return _report(verified, f"Installed {verified.pack.name}.", path=str(path))


@app.command("list")
def list_packs() -> Answer:
    """List the shipped and the installed skills."""
    from skill_executor.packs.library import installed_skills, library, open_bundle

    packs, lines = [], []
    for name, path in library().items():
        source = "installed" if name in installed_skills() else "shipped"
        row: dict[str, Any] = {"name": name, "source": source, "path": str(path), "error": None}
        try:
            bundle = open_bundle(name)
            row |= {**_summary(bundle), "goal": bundle.pack.goal, "aliases": bundle.pack.aliases}
        except InputError as error:
            row["error"] = str(error)
        packs.append(row)
        about = f"UNUSABLE: {row['error']}" if row["error"] else row["goal"]
        lines.append(f"{name:20} {source:10} {' '.join(about.split())}")
    return Answer({"packs": packs}, "\n".join(lines))


@app.command()
def remove(name: Annotated[str, typer.Argument(help="An installed pack's name.")]) -> Answer:
    """Remove an installed pack. A shipped skill of the same name is used again."""
    from skill_executor.packs import library

    library.remove(name)
    return Answer({"removed": name}, f"Removed {name}.")


@app.command()
def keygen(
    out: Annotated[Path, typer.Option(help="The private key. The public one gets .pub added.")],
) -> Answer:
    """Make an Ed25519 key pair, for signing packs and evidence."""
    from skill_executor.packs.keys import generate_key

    public = Path(f"{out}.pub")
    key = generate_key(out, public)
    text = f"Made the key {key}.\nKeep {out} secret, and share {public}."
    return Answer({"key": key, "private": str(out), "public": str(public)}, text)


@app.command()
def trust(public_key: Annotated[Path | None, typer.Argument(help="A .pub file.")] = None) -> Answer:
    """Let evidence that a key has signed count at this site. With no key, list those trusted."""
    from skill_executor.packs import keys

    return _report_trust(keys.trust(public_key) if public_key else None)


@app.command()
def untrust(key: Annotated[str, typer.Argument(help="A key's id, or its first digits.")]) -> Answer:
    """Stop trusting a key, from the next goal on."""
    from skill_executor.packs import keys

    return _report_trust(keys.untrust(key))


def _report_trust(key: str | None) -> Answer:
    from skill_executor.packs.keys import trusted_keys

    trusted = trusted_keys()
    text = "\n".join(["This site trusts:", *trusted]) if trusted else "This site trusts no key."
    return Answer({"key": key, "trusted": trusted}, text)


def _write(bundle: "Bundle", out: Path, force: bool, inputs: list[Path]) -> Answer:
    if out.suffix.lower() != ".zip":
        raise InputError(f"--out is {out}. Give a name that ends in .zip.")
    Output(out, force=force, inputs=inputs).write(bundle.archive)
    return _report(bundle, f"Wrote {out}.", path=str(out))


def _summary(bundle: "Bundle") -> dict[str, Any]:
    from skill_executor.packs.keys import trusted_keys
    from skill_executor.packs.records import sha256

    return {
        "name": bundle.pack.name,
        "sha256": sha256(bundle.archive),
        "pack_hash": bundle.pack_hash,
        "signer": bundle.signer,
        "signer_trusted": bundle.signer in trusted_keys(),
        "changed_steps": bundle.changed_steps,
    }


def _report(bundle: "Bundle", headline: str, *, path: str) -> Answer:
    summary = _summary(bundle)
    for change in bundle.changed_steps:
        note(f"Evidence from where it was built has lapsed: {change}.")
    standing = "trusted" if summary["signer_trusted"] else "not trusted here"
    lines = [
        headline,
        f"SHA-256    {summary['sha256']}",
        f"pack hash  {summary['pack_hash']}",
        f"signed by  {f'{bundle.signer} ({standing})' if bundle.signer else 'nobody'}",
    ]
    return Answer({**summary, "path": path}, "\n".join(lines))
