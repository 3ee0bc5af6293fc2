"""`twinloop margins`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    Force,
    Parameters,
    Plot,
    ProfileName,
    RayAddress,
    Skill,
    WorkersOrAll,
    chosen_skill,
    parameter_pairs,
)
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.seeds import seed_range


def margins(
    skill: Skill,
    profile: ProfileName = DEFAULT_PROFILE,
    kinds: Annotated[
        str, typer.Option(metavar="A,B", help="Of error. [default: all that can matter]")
    ] = "",
    seeds: Annotated[
        str | None,
        typer.Option(metavar="A:B", help="Each bound must hold on all. [default: one that works]"),
    ] = None,
    limit: Annotated[float, typer.Option(help="Search to this many times a workshop's.")] = 4.0,
    resolution: Annotated[
        float, typer.Option(help="The gap from a bound to its first failure, as a share.")
    ] = 0.25,
    max_contact: Annotated[
        float, typer.Option(metavar="NEWTONS", help="To press harder is to fail.")
    ] = 20.0,
    param: Parameters = None,
    workers: WorkersOrAll = None,
    ray: RayAddress = None,
    plot: Plot = None,
    force: Force = False,
) -> Answer:
    """Find how wrong the cell may be before a skill fails, and plot it. Run again to resume."""
    chosen = None if seeds is None else seed_range(seeds)
    picture = Output(plot, force=force, inputs=(skill, profile)) if plot else None
    from twinloop_runtime.margins import find_margins

    asked = [kind.strip() for kind in kinds.split(",")] if kinds else []
    found = find_margins(
        chosen_skill(skill),
        profile=profile,
        kinds=asked,
        seeds=chosen,
        limit=limit,
        resolution=resolution,
        max_contact_n=max_contact,
        parameters=parameter_pairs(param),
        workers=workers or len(os.sched_getaffinity(0)),
        ray=ray,
        log=note,
    )
    found["plot"] = None
    if found["margins"]:
        from qualification.reports.margins import margins_plot

        picture = picture or Output(Path(found["file"]).with_suffix(".png"), force=True)
        picture.write(margins_plot(found, picture.path.suffix))
        found["plot"] = str(picture.path)
    return Answer(found, "\n".join(_lines(found, asked)), 0 if found["seeds"] else 1)


def _lines(found: dict[str, Any], asked: list[str]) -> list[str]:
    from qualification.margins import wording

    aside = [
        f"Seed {each['seed']} fails on the ideal plant, and is left out: {each['how']}."
        for each in found["failed_on_ideal"]
    ]
    if not found["seeds"]:
        return [*aside, "No seed is left, so there are no margins. Mend it, or give other --seeds."]
    lines = [f"Margins of {found['skill']} on {found['profile']}, from {found['trials']} trials:"]
    for margin in found["margins"]:
        grounds = f"\n{'':40}".join(wording.grounds(margin))
        lines.append(f"  {margin['name']:16}{wording.span(margin):21} {grounds}")
    skipped = {kind: why for kind, why in found["skipped"].items() if not asked or kind in asked}
    for why in dict.fromkeys(skipped.values()):
        lines.append(f"Not tried, as {why}: {', '.join(k for k in skipped if skipped[k] == why)}.")
    lines += [*aside, wording.caveat(found), "More --seeds add to these trials."]
    return lines + [f"Plot: {found['plot']}"] * bool(found["plot"])
