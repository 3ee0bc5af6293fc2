"""`twinloop trials`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.arguments import (
    FaultName,
    IgnoreGates,
    Json,
    Parameters,
    ProfileName,
    RayAddress,
    Skill,
    Workers,
    checked_goal,
    seed_range,
)
from twinloop_io.files import writable_folder
from twinloop_io.output import answer, describe, gates_caveat, note
from twinloop_runtime.table import DEFAULT_PROFILE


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
    ignore_gates: IgnoreGates = False,
    as_json: Json = False,
) -> None:
    """Run seeded, simulated trials without ROS. The same seed gives the same trial."""
    started_s, chosen = time.monotonic(), seed_range(seeds)
    from hardware_profiles.loading import load_profile
    from qualification.batch import run_trials_on
    from qualification.gating import waived_gates
    from qualification.trial import TrialSpec
    from sim_bridge.plant.faults import injected_fault
    from twinloop_workers.pool import open_pool

    skill, parameters = checked_goal(skill, param, partly=True)
    injected, loaded = injected_fault(fault), load_profile(profile)
    folder = out and writable_folder(out)
    loaded.require_equipment()
    failed = waived_gates(loaded, profile, ignore=ignore_gates)
    specs = [TrialSpec(skill, seed, injected, parameters, failed) for seed in chosen]
    done = []
    with open_pool(min(workers, len(specs)), ray) as pool:
        for trial in run_trials_on(pool, loaded, specs, folder, bags=record):
            done.append(trial)
            note(f"[{len(done)}/{len(specs)}] seed {trial['seed']}: {describe(trial)}")
    successes = sum(trial["judged_success"] for trial in done)
    false = sum(trial["outcome"] == "succeeded" and not trial["judged_success"] for trial in done)
    wall_s = round(time.monotonic() - started_s, 3)
    answer(
        {
            "trials": done,
            "judged_successes": successes,
            "false_successes": false,
            "failed_gates": failed,
            "wall_s": wall_s,
        },
        f"{successes} of {len(done)} succeeded in simulation, with {false} false claims of success "
        f"({wall_s:.0f} s).{gates_caveat(failed)}",
        as_json=as_json,
    )
