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
    chosen_skill,
    parameter_pairs,
)
from twinloop_cli.printing import gates_caveat, trial_lines
from twinloop_io.output import answer
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.seeds import seed_range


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
    from twinloop_runtime.trials import run_trials

    done = run_trials(
        chosen_skill(skill),
        chosen,
        profile=profile,
        parameters=parameter_pairs(param),
        fault=fault,
        workers=workers,
        ray=ray,
        out=out,
        record=record,
        ignore_gates=ignore_gates,
        on_trial=trial_lines(len(chosen)),
    )
    successes = sum(trial.judged_success for trial in done)
    false = sum(trial.false_success for trial in done)
    failed = done[0].summary["failed_gates"]
    wall_s = round(time.monotonic() - started_s, 3)
    answer(
        {
            "trials": [trial.summary for trial in done],
            "judged_successes": successes,
            "false_successes": false,
            "failed_gates": failed,
            "wall_s": wall_s,
        },
        f"{successes} of {len(done)} succeeded in simulation, with {false} false claims of success "
        f"({wall_s:.0f} s).{gates_caveat(failed)}",
        as_json=as_json,
    )
