"""`twinloop sweep`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.arguments import (
    FaultName,
    IgnoreGates,
    Json,
    Parameters,
    Plot,
    ProfileName,
    RayAddress,
    Skill,
    Workers,
    checked_goal,
)
from twinloop_cli.commands.stats import Confidence, sweep_answer
from twinloop_cli.printing import gates_caveat
from twinloop_io.files import writable_folder
from twinloop_io.output import answer, note
from twinloop_io.writing import Output
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_TRIALS, seed_range


def sweep(
    skill: Skill,
    factor: Annotated[
        str, typer.Option(help="A parameter of the skill, `fault`, or a dotted key of the profile.")
    ],
    values: Annotated[str, typer.Option(metavar="A,B,C", help="The first is the baseline.")],
    seeds: Annotated[str, typer.Option(metavar="A:B", help="Seeds A to B-1.")] = "0:10",
    profile: ProfileName = DEFAULT_PROFILE,
    fault: FaultName = "none",
    param: Parameters = None,
    workers: Workers = 1,
    ray: RayAddress = None,
    out: Annotated[Path | None, typer.Option(help="A CSV file, with a row a trial.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace that file, and the plot.")
    ] = False,
    confidence: Confidence = 0.95,
    plot: Plot = None,
    ignore_gates: IgnoreGates = False,
    as_json: Json = False,
) -> None:
    """Run simulated trials on the same seeds for each value of one factor."""
    chosen, given = seed_range(seeds), [value.strip() for value in values.split(",")]
    if (total := len(chosen) * len(given)) > MAX_TRIALS:
        raise InputError(f"That is {total} trials. Run at most {MAX_TRIALS} at once.")
    if out and os.path.exists(out) and not (force and out.is_file()):
        raise InputError(f"{out} exists. Choose another name, or replace a file with --force.")
    if out:
        Output(out, force=force, inputs=(profile, skill))
    picture = Output(plot, force=force) if plot else None
    from hardware_profiles.loading import load_profile
    from qualification.statistics.bounds import check_confidence
    from qualification.sweep import run_sweep, settings_for, write_rows
    from qualification.trial import TrialSpec
    from twinloop_workers.pool import open_pool

    check_confidence(confidence)
    skill, parameters = checked_goal(skill, param, partly=True)
    base = TrialSpec(skill, chosen[0], fault, parameters)
    settings = settings_for(load_profile(profile), base, factor, given, ignore_gates=ignore_gates)
    failed = [
        f"{factor}={each.value}: {gate}" for each in settings for gate in each.spec.failed_gates
    ]
    if out:
        writable_folder(out.parent)
    rows = []
    outcomes: dict[str, dict[int, bool]] = {value: {} for value in given}
    with open_pool(workers, ray) as pool:
        for row in run_sweep(settings, chosen, pool):
            rows.append(row)
            outcomes[row["value"]][row["seed"]] = row["success"]
            if out:  # An interrupted sweep keeps what it has run.
                write_rows(out, rows)
            verdict = "success" if row["success"] else f"failure ({row['fault'] or 'the judge'})"
            note(f"[{len(rows)}/{total}] {factor}={row['value']}, seed {row['seed']}: {verdict}")
    title = f"{factor} (physics gates fail)" if failed else factor
    document, text = sweep_answer(outcomes, confidence, title, picture)
    answer(
        {
            "factor": factor,
            "evidence": "simulation",
            "failed_gates": failed,
            **document,
            "trials": rows,
        },
        f"{factor}, in simulation:\n{text}{gates_caveat(failed)}",
        as_json=as_json,
    )
