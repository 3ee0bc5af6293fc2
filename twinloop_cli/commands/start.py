"""`twinloop new` and `twinloop scene`: a first pack, and a look at its starts."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    Force,
    Parameters,
    ProfileName,
    Seeds,
    Skill,
    checked_goal,
    require_suffix,
)
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.seeds import seed_range


def new(
    folder: Annotated[Path, typer.Argument(help="A new folder, for the pack. It gives the name.")],
    mesh: Annotated[Path, typer.Option(help="The part: STL, OBJ, PLY, GLB, DAE or STEP.")],
    unit: Annotated[
        str | None, typer.Option(help="m, cm, mm or in. STL, OBJ and PLY need one.")
    ] = None,
    into: Annotated[
        Path | None, typer.Option(metavar="MESH", help="A nest, to put the part into.")
    ] = None,
    mass: Annotated[
        float | None, typer.Option(metavar="KG", help="The part's. [default: a guess]")
    ] = None,
    profile: ProfileName = DEFAULT_PROFILE,
) -> Answer:
    """Write a pack that finds your part, picks it up, and puts it into a nest or on the table."""
    from hardware_profiles.loading import load_profile
    from twinloop_runtime.new_pack.writing import new_pack

    made = new_pack(folder, mesh, unit, load_profile(profile), into, mass)
    pack = os.path.join(".", folder)  # Or a shipped skill of that name would be run.
    given = shlex.join([pack, *["--profile", profile] * (profile != DEFAULT_PROFILE)])
    commands = [
        f"twinloop scene {given} --out starts.png",
        f"twinloop trials {given} --seeds 0:3",
        f"twinloop qualify start {given} --trials 29 --name {made.name}",
    ]
    files = [*map(str, made.files)]
    lines = [f"Wrote {', '.join(files)}.", *made.notes, "Next:", *(f"  {c}" for c in commands)]
    document = {"name": made.name, "files": files, "notes": made.notes, "next": commands}
    return Answer(document, "\n".join(lines))


def scene(
    skill: Skill,
    out: Annotated[Path, typer.Option(help="The picture: a .png, .svg or .pdf.")],
    seeds: Seeds = "0:9",
    profile: ProfileName = DEFAULT_PROFILE,
    param: Parameters = None,
    force: Force = False,
) -> Answer:
    """Draw the start that each seed gives a skill. Nothing runs. Exit 1 if one is unusable."""
    chosen, suffix = seed_range(seeds), require_suffix("--out", out, ".png", ".svg", ".pdf")
    file = Output(out, force=force, inputs=(skill, profile))
    from hardware_profiles.loading import load_profile
    from twinloop_runtime.scenes import picture, starts_of

    skill, parameters = checked_goal(skill, param, partly=True)
    starts = starts_of(skill, loaded := load_profile(profile), chosen, parameters)
    file.write(picture(Path(skill).name, loaded, starts, suffix))
    problems = [start.problem for start in starts if start.problem]
    for problem in problems:
        note(problem)
    return Answer(
        {"file": str(out), "starts": [start.to_json() for start in starts]},
        f"Drew {len(starts)} starts in {out}." + f" {len(problems)} are unusable." * bool(problems),
        1 if problems else 0,
    )
