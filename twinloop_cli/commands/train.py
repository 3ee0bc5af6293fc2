"""`twinloop train`."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    ProfileName,
    RayAddress,
    WorkersOrAll,
    chosen_skill,
    require_extra,
    require_suffix,
)
from twinloop_io.files import writable_folder
from twinloop_io.output import note
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError
from twinloop_types.seeds import seed_range

_TRIALS = 30


def _count(least: int, most: int, what: str) -> Any:
    return typer.Option(min=least, max=most, help=f"{what} [default: the skill's]")


def train(
    skill: Annotated[str, typer.Argument(help="A task with a recipe, such as cable_reach.")],
    out: Annotated[Path, typer.Option(help="The pack's zip. The run is kept beside it.")],
    profile: ProfileName = DEFAULT_PROFILE,
    rounds: Annotated[int | None, _count(0, 9999, "Of practice.")] = None,
    starts: Annotated[int | None, _count(1, 1000, "In a round.")] = None,
    worlds: Annotated[int | None, _count(2, 4096, "Episodes from each start.")] = None,
    practice: Annotated[
        Literal["targeted", "uniform"], typer.Option(help="Whether to revisit hard starts.")
    ] = "targeted",
    seeds: Annotated[str, typer.Option(metavar="A:B", help="To practise on.")] = "20000:100000",
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="To evaluate on.")] = _TRIALS,
    eval_seeds: Annotated[
        str | None, typer.Option(metavar="A:B", help="In place of --trials drawn at random.")
    ] = None,
    recordings: Annotated[
        list[Path] | None,
        typer.Option(
            "--demonstrations", "--episodes", help="Bags or multiplied demonstrations to clone."
        ),
    ] = None,
    earlier: Annotated[
        str | None, typer.Option("--from", metavar="PACK", help="Fine-tune this pack's policy.")
    ] = None,
    backend: Annotated[Literal["native", "warp"], typer.Option(help="For practice.")] = "native",
    workers: WorkersOrAll = None,
    ray: RayAddress = None,
) -> Answer:
    """Train a policy in simulation, evaluate it once, and write its pack. Run again to resume."""
    started_s, practised = time.monotonic(), seed_range(seeds)
    held = seed_range(eval_seeds, "--eval-seeds") if eval_seeds else None
    require_suffix("--out", out, ".zip")
    require_extra("learn", "torch")
    if backend == "warp":
        require_extra("gpu", "mujoco_warp")
    from hardware_profiles.loading import load_profile
    from skill_executor.packs.library import open_bundle
    from twinloop_learning.recipes import recipe_for
    from twinloop_learning.training import training
    from twinloop_workers.pool import open_pool

    recipe = recipe_for(skill)
    if rounds is None:
        rounds = 0 if earlier and recordings else recipe.rounds
    recipe = replace(
        recipe, rounds=rounds, starts=starts or recipe.starts, worlds=worlds or recipe.worlds
    )
    if not (rounds or recordings):
        raise InputError("With --rounds 0 there is nothing to learn from. Give --demonstrations.")
    if len(practised) < rounds * recipe.starts:
        raise InputError(
            f"--seeds has {len(practised)} seeds. Give {rounds * recipe.starts} or more."
        )
    plan = training.Training(
        profile=load_profile(profile),
        recipe=recipe,
        seeds=practised,
        trials=len(held) if held else trials,
        eval_seeds=held,
        targeted=practice == "targeted",
        backend=backend,
        earlier=open_bundle(chosen_skill(earlier)) if earlier else None,
    )
    if recordings:
        plan = training.with_recordings(plan, recordings)
    writable_folder(out.parent)
    with open_pool(workers or len(os.sched_getaffinity(0)), ray) as pool:
        result = training.train(plan, out, pool, note)
    result["wall_s"] = round(time.monotonic() - started_s, 1)
    return Answer(result, _described(result))


def _described(result: dict[str, Any]) -> str:
    trials = len(result["eval_seeds"])
    audits = f"{result['audits_agreeing']} of {result['audits']} finer-step audits agreed.\n"
    return (
        f"{result['name']} succeeded in {result['eval_success_rate']:.0%} of {trials} held-out "
        f"trials on the ideal plant (at least {result['eval_lower_bound']:.0%}), and the "
        f"{result['baseline']} one in {result['baseline_success_rate']:.0%}.\n"
        f"{audits if result['audits'] else ''}"
        f"Pack: {result['file']}. It has no certificate until `twinloop qualify` gives it one."
    )
