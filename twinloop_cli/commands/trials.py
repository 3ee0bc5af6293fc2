"""`twinloop trials`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.arguments import (
    FaultName,
    Json,
    Parameters,
    ProfileName,
    RayAddress,
    Skill,
    Workers,
    checked_goal,
    seed_range,
)
from twinloop_cli.output import answer, describe, note
from twinloop_cli.table import DEFAULT_PROFILE
from twinloop_types.files import writable_folder


def trials(
    skill: Skill,
    profile: ProfileName = DEFAULT_PROFILE,
    seeds: Annotated[str, typer.Option(metavar="A:B", help="Seeds A to B-1.")] = "0:10",
    fault: FaultName = "none",
    workers: Workers = 1,
    ray: RayAddress = None,
    param: Parameters = None,
    out: Annotated[Path | None, typer.Option(help="Keep each trial's record here.")] = None,
    record: Annotated[Path | None, typer.Option(help="Keep each trial's bag here.")] = None,
    as_json: Json = False,
) -> None:
    """Run seeded, simulated trials without ROS. The same seed gives the same trial."""
    started_s, chosen = time.monotonic(), seed_range(seeds)
    from hardware_profiles.loading import load_profile
    from qualification.batch import run_trials_on
    from qualification.trial import TrialSpec
    from sim_bridge.plant.faults import injected_fault
    from twinloop_types.workers.pool import open_pool

    skill, parameters = checked_goal(skill, param, partly=True)
    specs = [TrialSpec(skill, seed, injected_fault(fault), parameters) for seed in chosen]
    done = []
    folder, loaded = out and writable_folder(out), load_profile(profile)
    with open_pool(min(workers, len(specs)), ray) as pool:
        for trial in run_trials_on(pool, loaded, specs, folder, bags=record):
            done.append(trial)
            note(f"[{len(done)}/{len(specs)}] seed {trial['seed']}: {describe(trial)}")
    successes = sum(trial["judged_success"] for trial in done)
    false = sum(trial["outcome"] == "succeeded" and not trial["judged_success"] for trial in done)
    wall_s = round(time.monotonic() - started_s, 3)
    answer(
        {"trials": done, "judged_successes": successes, "false_successes": false, "wall_s": wall_s},
        f"{successes} of {len(done)} succeeded in simulation, with {false} false claims of success "
        f"({wall_s:.0f} s).",
        as_json=as_json,
    )
