"""`twinloop trials` and `twinloop compare`."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skill_executor.policies.addresses import servers_from
from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    Confidence,
    EveryImage,
    FaultName,
    Parameters,
    PlantName,
    PolicyServers,
    ProfileName,
    RayAddress,
    Seeds,
    Skill,
    Workers,
    chosen_skill,
    parameter_pairs,
)
from twinloop_cli.printing import describe, gates_caveat, trial_lines
from twinloop_runtime.table import DEFAULT_PLANT, DEFAULT_PROFILE
from twinloop_types.seeds import seed_range

if TYPE_CHECKING:
    from twinloop_runtime.trials import Comparison

_MOST_SHOWN = 20


@dataclass(frozen=True)
class TrialOptions:
    """What every command that runs simulated trials takes."""

    profile: ProfileName = DEFAULT_PROFILE
    plant: PlantName = DEFAULT_PLANT
    fault: FaultName = "none"
    param: Parameters = None
    workers: Workers = 1
    ray: RayAddress = None
    policy_server: PolicyServers = None
    ignore_gates: Annotated[
        bool,
        typer.Option(
            "--ignore-gates", help="Run physics that fails its gates. The results say so."
        ),
    ] = False

    def keywords(self) -> dict[str, Any]:
        """As the API names them."""
        given = dict(vars(self))
        given["parameters"] = parameter_pairs(given.pop("param"))
        given["policy_servers"] = servers_from(given.pop("policy_server") or ())
        return given


def trials(
    skill: Skill,
    options: TrialOptions,
    seeds: Seeds = "0:10",
    out: Annotated[Path | None, typer.Option(help="Keep each trial's record here.")] = None,
    record: Annotated[Path | None, typer.Option(help="Keep each trial's bag here.")] = None,
    every_image: EveryImage = False,
) -> Answer:
    """Run seeded, simulated trials without ROS. The same seed gives the same trial."""
    started_s, chosen = time.monotonic(), seed_range(seeds)
    from twinloop_runtime.trials import run_trials

    skill, show = chosen_skill(skill), trial_lines(len(chosen))
    done = run_trials(
        skill,
        chosen,
        out=out,
        record=record,
        every_image=every_image,
        on_trial=show,
        **options.keywords(),
    )
    successes = sum(trial.judged_success for trial in done)
    false = sum(trial.false_success for trial in done)
    failed, plant = done[0].summary["failed_gates"], done[0].summary["plant"]
    wall_s = round(time.monotonic() - started_s, 3)
    return Answer(
        {
            "trials": [trial.summary for trial in done],
            "plant": plant,
            "judged_successes": successes,
            "false_successes": false,
            "failed_gates": failed,
            "wall_s": wall_s,
        },
        f"{successes} of {len(done)} succeeded in simulation, on the plant {plant}, with {false} "
        f"false claims of success ({wall_s:.0f} s).{gates_caveat(failed)}",
    )


def compare(
    old: Skill,
    new: Skill,
    options: TrialOptions,
    seeds: Seeds = "0:30",
    confidence: Confidence = 0.95,
    max_lost: Annotated[
        int | None, typer.Option(min=0, help="More lost seeds than this are a regression too.")
    ] = None,
) -> Answer:
    """Run two versions of a skill on the same seeds. Exit 1 if the new one is a regression."""
    chosen = seed_range(seeds)
    from twinloop_runtime import trials as api

    found = api.compare(
        chosen_skill(old),
        chosen_skill(new),
        chosen,
        confidence=confidence,
        max_lost=max_lost,
        on_trial=trial_lines(2 * len(chosen), ("old, ", "new, ")),
        **options.keywords(),
    )
    failed = found.old[0].summary["failed_gates"]
    document = {
        "regression": found.regression,
        "evidence": "simulation",
        "plant": found.old[0].summary["plant"],
        "failed_gates": failed,
        **vars(found),
        "old": [trial.summary for trial in found.old],
        "new": [trial.summary for trial in found.new],
    }
    return Answer(
        document, "\n".join(_lines(found)) + gates_caveat(failed), 1 if found.regression else 0
    )


def _lines(found: "Comparison") -> list[str]:
    verdict = (
        f"REGRESSION: {'; '.join(found.reasons)}." if found.reasons else "No regression found."
    )
    lines = [
        verdict,
        f"Of {found.pairs} seeds in simulation, on the plant {found.old[0].summary['plant']}, the "
        f"old version succeeded on {found.old_successes} and the new on {found.new_successes}: "
        f"{len(found.lost)} lost and {len(found.gained)} gained. "
        f"Exact one-sided sign test: p = {found.p_value:.3g}.",
    ]
    differing = {*found.lost, *found.gained, *found.new_false_successes}
    pairs = [pair for pair in zip(found.old, found.new, strict=True) if pair[0].seed in differing]
    for old, new in pairs[:_MOST_SHOWN]:
        lines += [f"  seed {old.seed}", f"    old {describe(old.summary)}"]
        lines.append(f"    new {describe(new.summary)}")
    if len(pairs) > _MOST_SHOWN:
        lines.append(f"  and {len(pairs) - _MOST_SHOWN} more, which --json lists")
    if found.detectable_loss is None:
        lines.append(
            f"These seeds are too few for the test to find any loss: it needs {found.least_lost} "
            "lost seeds. Give more with --seeds, or set --max-lost."
        )
    else:
        lines.append(
            f"The test needs {found.least_lost} lost seeds with none gained. It would usually find "
            f"a loss of {math.ceil(100 * found.detectable_loss)}% of all scenes, and may miss less."
        )
    lines.append(
        f"With {100 * found.confidence:g}% confidence, the new version loses at most "
        f"{math.ceil(100 * found.loss_upper_bound)}% of all scenes."
    )
    return lines
