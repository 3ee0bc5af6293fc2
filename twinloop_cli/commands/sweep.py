"""`twinloop sweep`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Confidence, Plot, Seeds, Skill, chosen_skill, parameter_pairs
from twinloop_cli.commands.stats import sweep_answer
from twinloop_cli.commands.trials import TrialOptions
from twinloop_cli.printing import gates_caveat
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_types.errors import InputError
from twinloop_types.seeds import seed_range


def sweep(
    skill: Skill,
    factor: Annotated[
        str,
        typer.Option(
            help="A parameter of the skill, `fault`, or a key of the profile or the scene."
        ),
    ],
    values: Annotated[str, typer.Option(metavar="A,B,C", help="The first is the baseline.")],
    options: TrialOptions,
    seeds: Seeds = "0:10",
    out: Annotated[Path | None, typer.Option(help="A CSV file, with a row a trial.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace that file, and the plot.")
    ] = False,
    confidence: Confidence = 0.95,
    plot: Plot = None,
) -> Answer:
    """Run simulated trials on the same seeds for each value of one factor."""
    chosen, given = seed_range(seeds), [value.strip() for value in values.split(",")]
    if out and os.path.exists(out) and not (force and out.is_file()):
        raise InputError(f"{out} exists. Choose another name, or replace a file with --force.")
    if out:
        Output(out, force=force, inputs=(options.profile, options.plant, skill))
    picture = Output(plot, force=force) if plot else None
    from hardware_profiles.loading import load_profile
    from qualification.plants import load_plant
    from qualification.statistics.bounds import check_confidence
    from qualification.sweep import run_sweep, settings_for
    from qualification.trial import TrialSpec
    from skill_executor.packs.library import load_pack, require_policies
    from skill_executor.policies.addresses import servers_from
    from twinloop_workers.pool import open_pool

    check_confidence(confidence)
    skill, parameters = chosen_skill(skill), parameter_pairs(options.param)
    plant = load_plant(options.plant, profile := load_profile(options.profile))
    servers = servers_from(options.policy_server or ())
    require_policies(skill, load_pack(skill), profile, servers)
    base = TrialSpec(skill, chosen[0], options.fault, parameters, plant=plant, servers=servers)
    settings = settings_for(profile, base, factor, given, ignore_gates=options.ignore_gates)
    failed = [
        f"{factor}={each.value}: {gate}" for each in settings for gate in each.spec.failed_gates
    ]
    rows, total = [], len(chosen) * len(given)
    outcomes: dict[str, dict[int, bool]] = {value: {} for value in given}
    with open_pool(options.workers, options.ray) as pool:
        for row in run_sweep(settings, chosen, pool, out):
            rows.append(row)
            outcomes[row["value"]][row["seed"]] = row["success"]
            verdict = "success" if row["success"] else f"failure ({row['fault'] or 'the judge'})"
            note(f"[{len(rows)}/{total}] {factor}={row['value']}, seed {row['seed']}: {verdict}")
    title = f"{factor} (physics gates fail)" if failed else factor
    document, text = sweep_answer(outcomes, confidence, title, picture)
    return Answer(
        {
            "factor": factor,
            "evidence": "simulation",
            "plant": plant.name,
            "failed_gates": failed,
            **document,
            "trials": rows,
        },
        f"{factor}, in simulation, on the plant {plant.name}:\n{text}{gates_caveat(failed)}",
    )
