"""`twinloop compare`."""

import math
from typing import TYPE_CHECKING, Annotated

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
from twinloop_cli.commands.stats import Confidence
from twinloop_cli.printing import describe, gates_caveat, trial_lines
from twinloop_io.output import answer
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.seeds import seed_range

if TYPE_CHECKING:
    from twinloop_runtime.trials import Comparison

_MOST_SHOWN = 20


def compare(
    old: Skill,
    new: Skill,
    profile: ProfileName = DEFAULT_PROFILE,
    seeds: Annotated[str, typer.Option(metavar="A:B", help="Seeds A to B-1.")] = "0:30",
    confidence: Confidence = 0.95,
    max_lost: Annotated[
        int | None, typer.Option(min=0, help="More lost seeds than this are a regression too.")
    ] = None,
    fault: FaultName = "none",
    param: Parameters = None,
    workers: Workers = 1,
    ray: RayAddress = None,
    ignore_gates: IgnoreGates = False,
    as_json: Json = False,
) -> None:
    """Run two versions of a skill on the same seeds. Exit 1 if the new one is a regression."""
    chosen = seed_range(seeds)
    from twinloop_runtime import trials

    found = trials.compare(
        chosen_skill(old),
        chosen_skill(new),
        chosen,
        profile=profile,
        parameters=parameter_pairs(param),
        fault=fault,
        confidence=confidence,
        max_lost=max_lost,
        workers=workers,
        ray=ray,
        ignore_gates=ignore_gates,
        on_trial=trial_lines(2 * len(chosen), ("old, ", "new, ")),
    )
    failed = found.old[0].summary["failed_gates"]
    document = {
        "regression": found.regression,
        "evidence": "simulation",
        "failed_gates": failed,
        **vars(found),
        "old": [trial.summary for trial in found.old],
        "new": [trial.summary for trial in found.new],
    }
    answer(document, "\n".join(_lines(found)) + gates_caveat(failed), as_json=as_json)
    raise typer.Exit(int(found.regression))


def _lines(found: "Comparison") -> list[str]:
    verdict = (
        f"REGRESSION: {'; '.join(found.reasons)}." if found.reasons else "No regression found."
    )
    lines = [
        verdict,
        f"Of {found.pairs} seeds in simulation, the old version succeeded on {found.old_successes} "
        f"and the new on {found.new_successes}: {len(found.lost)} lost and {len(found.gained)} "
        f"gained. Exact one-sided sign test: p = {found.p_value:.3g}.",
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
