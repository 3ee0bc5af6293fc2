"""`twinloop profile`: make, inspect and compare profiles."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import Overwrite, ProfileArgument, ProfileOut, numbers
from twinloop_cli.commands.profile_import import import_files
from twinloop_io.output import note
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.description.joining import Seat

app = Commands("Make, inspect and compare hardware profiles.")


@app.command("list")
def list_profiles() -> Answer:
    """List the shipped profiles."""
    from hardware_profiles.loading import shipped_profiles

    shipped = shipped_profiles()
    rows = [{"name": name, "file": str(path)} for name, path in shipped.items()]
    return Answer({"profiles": rows}, "\n".join(shipped))


@app.command()
def show(profile: ProfileArgument) -> Answer:
    """Print a profile with every value filled in."""
    from hardware_profiles.loading import load_profile
    from hardware_profiles.writing import profile_yaml

    loaded = load_profile(profile)
    values = loaded.model_dump(mode="json", exclude_none=True)
    return Answer(values, profile_yaml(loaded).rstrip())


@app.command()
def check(profile: ProfileArgument) -> Answer:
    """Validate a profile, try its home pose and its physics, and list what each skill lacks."""
    from twinloop_runtime.profile_check import check_profile

    document, faults = check_profile(profile)
    valid = "{name} is valid\njoints: {0}\nfingerprint: {fingerprint}"
    lines = faults or [valid.format(", ".join(document["joints"]), **document)]
    return Answer(document, "\n".join([*lines, *_lacking(document["lacks"])]), 1 if faults else 0)


@app.command()
def diff(a: ProfileArgument, b: ProfileArgument) -> Answer:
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
    return Answer(document, "\n".join(lines))


@app.command()
def schema() -> Answer:
    """Print the JSON Schema of a profile."""
    from hardware_profiles.json_schema import profile_schema

    document = profile_schema()
    return Answer(document, json.dumps(document, indent=1))


@app.command()
def new(
    model: Annotated[Path, typer.Option(help="A URDF, xacro or MJCF.")],
    tool_frame: Annotated[
        str, typer.Option(help="A link, body or site on the hand; with --gripper, the flange.")
    ],
    out: ProfileOut,
    arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of the xacro.")
    ] = None,
    package: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FOLDER", help="Where a ROS package is.")
    ] = None,
    gripper: Annotated[
        Path | None, typer.Option(help="A gripper's description, to mount at the tool frame.")
    ] = None,
    gripper_arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of its xacro.")
    ] = None,
    gripper_pose: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z[,R,P,Y]", help="Its base in the tool frame, in m and rad."),
    ] = None,
    cell_from: Annotated[
        str | None,
        typer.Option(metavar="PROFILE", help="Stand it in this cell, with its camera and sensors."),
    ] = None,
    force: Overwrite = False,
) -> Answer:
    """Make a profile from a robot's description."""
    from hardware_profiles.description.reading import DescriptionFile
    from hardware_profiles.fingerprint import fingerprint
    from hardware_profiles.loading import load_profile
    from hardware_profiles.scaffold import new_profile
    from sim_bridge.gates.remedies import with_steady_grasp

    packages = {name: Path(folder) for name, folder in _pairs("--package", package).items()}
    for name, folder in packages.items():
        if not folder.is_dir():
            raise InputError(f"--package {name}: there is no folder {folder}. Check the path.")
    if not gripper and (gripper_arg or gripper_pose):
        raise InputError("--gripper-arg and --gripper-pose are for --gripper FILE. Give that too.")
    mounted = None
    if gripper:
        file = DescriptionFile(gripper, _pairs("--gripper-arg", gripper_arg))
        mounted = file, _seat(gripper_pose or "0,0,0")
    made, notes = new_profile(
        model,
        tool_frame,
        out,
        packages,
        force=force,
        arguments=_pairs("--arg", arg),
        gripper=mounted,
        cell_from=load_profile(cell_from) if cell_from else None,
        steadied=with_steady_grasp,
    )
    return Answer(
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
                "Its drivers and topics are guesses, which `twinloop profile import` can replace.",
                f"Next: twinloop profile check {out}",
            ]
        ),
    )


def _pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """NAME:=VALUE too, as xacro itself takes it."""
    pairs: dict[str, str] = {}
    for pair in given or []:
        name, equals, value = pair.partition("=")
        if not (name and equals) or pairs.setdefault(name.removesuffix(":"), value) != value:
            raise InputError(f"{flag} is {pair!r}. Write NAME=VALUE, and each name once.")
    return pairs


def _seat(text: str) -> "Seat":
    from hardware_profiles.description.joining import Seat

    values = numbers(text)
    if len(values) not in (3, 6) or not all(abs(value) < 7 for value in values):
        raise InputError(
            f"--gripper-pose is {text!r}. Write X,Y,Z in metres, then any R,P,Y in radians."
        )
    return Seat(tuple(values[:3]), tuple(values[3:]) or None)


def _lacking(by_skill: dict[str, list[str]]) -> list[str]:
    """Each lack once, with the skills that it stops."""
    stopped: dict[str, list[str]] = {}
    for skill, lacks in by_skill.items():
        for lack in lacks:
            stopped.setdefault(lack, []).append(skill)
    lines = [
        f"  {'every skill' if len(skills) == len(by_skill) else ', '.join(skills)}: {lack}."
        for lack, skills in stopped.items()
    ]
    ready = [skill for skill, lacks in by_skill.items() if not lacks]
    return [
        *([f"has all that these need: {', '.join(ready)}"] if ready else []),
        *(["still lacks:", *lines] if lines else []),
    ]


app.command("import")(import_files)
