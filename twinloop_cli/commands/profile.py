"""`twinloop profile`: make, inspect and compare profiles."""

import json
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.arguments import Json
from twinloop_cli.commands.profile_import import import_files
from twinloop_cli.output import answer, note
from twinloop_types.errors import InputError

app = typer.Typer(
    help="Make, inspect and compare hardware profiles.", no_args_is_help=True, rich_markup_mode=None
)

Named = Annotated[str, typer.Argument(help="A shipped name or a YAML file.")]
Out = Annotated[Path, typer.Option(help="The profile to write.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite what is there.")]


@app.command("list")
def list_profiles(as_json: Json = False) -> None:
    """List the shipped profiles."""
    from hardware_profiles.loading import shipped_profiles

    shipped = shipped_profiles()
    rows = [{"name": name, "file": str(path)} for name, path in shipped.items()]
    answer({"profiles": rows}, "\n".join(shipped), as_json=as_json)


@app.command()
def show(profile: Named, as_json: Json = False) -> None:
    """Print a profile with every value filled in."""
    from hardware_profiles.loading import load_profile
    from hardware_profiles.writing import profile_yaml

    loaded = load_profile(profile)
    values = loaded.model_dump(mode="json", exclude_none=True)
    answer(values, profile_yaml(loaded).rstrip(), as_json=as_json)


@app.command()
def check(profile: Named, as_json: Json = False) -> None:
    """Validate a profile, compile its model, and try its home pose and its physics."""
    from hardware_profiles.collisions import home_overlaps
    from hardware_profiles.fingerprint import fingerprint
    from hardware_profiles.importers.kinematics import misplaced_links
    from hardware_profiles.loading import load_profile
    from sim_bridge.gates.check import failed_gates
    from sim_bridge.world.robot import robot_spec

    loaded = load_profile(profile)
    digest = fingerprint(loaded)
    try:
        pairs = home_overlaps(loaded, robot_spec(loaded))
    except ValueError as error:
        raise InputError(
            f"{loaded.model}: MuJoCo cannot compile it for {profile}: {error}. "
            "`twinloop profile new` converts a model."
        ) from error
    text = f"{loaded.name} is valid\njoints: {', '.join(loaded.arm.names)}\nfingerprint: {digest}"
    failed = failed_gates(loaded)
    faults = [f"{profile}: {each}" for each in (*misplaced_links(loaded), *failed)]
    if pairs:
        touching = "; ".join(" and ".join(pair) for pair in pairs)
        faults.insert(
            0, f"{profile}: the home pose collides: {touching}. Change home_rad or `cell`."
        )
    document = {
        "name": loaded.name,
        "passed": not faults,
        "fingerprint": digest,
        "joints": loaded.arm.names,
        "collisions": pairs,
        "failed_gates": failed,
    }
    answer(document, "\n".join(faults) or text, as_json=as_json)
    raise typer.Exit(1 if faults else 0)


@app.command()
def diff(a: Named, b: Named, as_json: Json = False) -> None:
    """Say what differs between two profiles, and which evidence a change from A to B voids."""
    from hardware_profiles.fingerprint import differences, fingerprint
    from hardware_profiles.loading import load_profile
    from qualification.campaigns.certificates import resting_on
    from qualification.ledger.chain import Ledger
    from qualification.reports.wording import headline

    first, second = load_profile(a), load_profile(b)
    rows, changes = differences(first, second), fingerprint(first) != fingerprint(second)
    lines = [f"{row['key']}: {json.dumps(row['a'])} -> {json.dumps(row['b'])}" for row in rows]
    lines.append(f"The fingerprint {'changes' if changes else 'is the same'}.")
    lost = resting_on(Ledger(), fingerprint(first) if changes else "", note)
    lines += [
        "Voids the certificate {file} of {skill} ({level}, {verdict}).".format(**each)
        for each in lost["voided_certificates"]
    ]
    lines += [f"Lapses {headline(each)}." for each in lost["lapsed_campaigns"]]
    document = {"differences": rows, "fingerprint_changes": changes, **lost}
    answer(document, "\n".join(lines), as_json=as_json)


@app.command()
def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of a profile."""
    from hardware_profiles.json_schema import profile_schema

    document = profile_schema()
    answer(document, json.dumps(document, indent=1), as_json=as_json)


@app.command()
def new(
    model: Annotated[Path, typer.Option(help="An MJCF or URDF.")],
    tool_frame: Annotated[str, typer.Option(help="The link, body or site at the tool.")],
    out: Out,
    package: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FOLDER", help="Where package://NAME is.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Start a profile from a robot's model."""
    from hardware_profiles.fingerprint import fingerprint
    from hardware_profiles.scaffold import new_profile

    packages = {}
    for pair in package or []:
        name, _, folder = pair.partition("=")
        if not folder or not Path(folder).is_dir():
            raise InputError(
                f"--package is {pair!r}. Write NAME=FOLDER, with a folder that exists."
            )
        packages[name] = Path(folder)
    made, notes = new_profile(model, tool_frame, out, packages, force=force)
    answer(
        {
            "file": str(out),
            "joints": made.arm.names,
            "fingerprint": fingerprint(made),
            "notes": notes,
        },
        "\n".join(
            [
                f"Wrote {out} and {made.model}.",
                *notes,
                "Check its limits, home pose, topics and `cell`.",
            ]
        ),
        as_json=as_json,
    )


app.command("import")(import_files)
