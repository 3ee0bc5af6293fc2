"""Trains and judges policies: python -m benchmarks.learning WHAT

reach      `train cable_reach` with its defaults, timed; then its pack with an arm that is deaf
insertion  `train thread_rope`, whose evaluation pairs the learned insertion with the scripted
practice   targeted against uniform practice at an equal budget, on the same fresh starts

The last two take --demonstrations, as `train` does. A student that begins with the teacher hardly
ever fails, which leaves nothing to target; one that begins as their clone does.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hardware_profiles.loading import load_profile
from qualification.ledger.chain import Ledger
from qualification.statistics.comparison import sign_test
from twinloop_learning.demonstrations.cloning import Samples, samples_from
from twinloop_learning.network import Network
from twinloop_learning.practice.play import Job, Player, play_on
from twinloop_learning.practice.scheduler import Scheduler
from twinloop_learning.recipes import recipe_for
from twinloop_learning.training.trainer import Trainer, initial_learner
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_workers.pool import Pool, open_pool

Json = dict[str, Any]

_RECIPE = recipe_for("thread_rope")
_FIRST_SEEDS = (30_000, 40_000, 50_000)
_JUDGED_ON = range(621_000, 621_080)
_ROUNDS, _STARTS = 4, 6
"""A quarter of the default budget."""


def _twinloop(*words: object) -> Json:
    command = [sys.executable, "-m", "twinloop_cli.main", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _trained(skill: str, out: Path, *words: object) -> Json:
    started_s = time.monotonic()
    result = _twinloop("train", skill, "--out", out, *words)
    result["wall_s"] = round(time.monotonic() - started_s)
    for name in ("train_seeds", "eval_seeds"):
        result[name] = f"{result[name][0]}:{result[name][-1] + 1}"
    for name in ("eval_trials", "baseline_trials"):
        trials = result[name]
        result[name] = {
            "first_attempt": sum(each["success"] and not each["recoveries"] for each in trials),
            "false": sum(each["outcome"] == "succeeded" and not each["success"] for each in trials),
            "median_sim_s": statistics.median(each["sim_s"] for each in trials),
            "faults": [each["fault"] for each in trials if each["fault"]],
        }
    return result


def reach(folder: Path) -> Json:
    result = _trained("cable_reach", out := folder / "reach.zip")
    seeds = result["eval_seeds"]
    still = _twinloop("trials", out, "--seeds", seeds, "--fault", "no_motion", "--workers", 2)
    return result | {"no_motion": f"{still['judged_successes']} of {len(still['trials'])}"}


def _student(
    first_seed: int, targeted: bool, samples: list[Samples], pool: Pool
) -> tuple[Network, Json]:
    recipe = replace(_RECIPE, rounds=_ROUNDS, starts=_STARTS)
    scheduler = Scheduler(range(first_seed, first_seed + 1000), targeted)
    learner = initial_learner(recipe, first_seed, None, samples)
    trainer = Trainer(load_profile(DEFAULT_PROFILE), recipe, learner, scheduler, first_seed)
    rounds = [trainer.practise(number + 1, pool).record for number in range(recipe.rounds)]
    starts = [each for record in rounds for each in record["starts"]]
    episodes = [each for start in starts for each in start["episodes"]]
    return trainer.learner.network, {
        "episodes": len(episodes),
        "actions": sum(each["actions"] for each in episodes),
        "revisits": sum(each["kind"] != "fresh" for each in starts),
    }


def practice(paths: list[Path]) -> Json:
    profile = load_profile(DEFAULT_PROFILE)
    samples = samples_from(paths, profile, _RECIPE, Ledger()) if paths else []
    ways = [(seed, targeted) for seed in _FIRST_SEEDS for targeted in (True, False)]
    with open_pool(2) as pool:
        students = [_student(*way, samples, pool) for way in ways]
        jobs = [
            Job(_RECIPE.practice, seed, tuple(Player(network, seed) for network, _ in students))
            for seed in _JUDGED_ON
        ]
        results = play_on(pool, profile, jobs)
    scores = [[each.success for each in result.episodes] for result in results if result.start]
    # A start is the unit: its episodes are not independent of each other.
    leads = [sum(row[::2]) - sum(row[1::2]) for row in scores]
    better, worse = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
    return {
        "starts": len(scores),
        "students": [
            {"seed": seed, "targeted": targeted, "successes": sum(column), **spent}
            for (seed, targeted), (_, spent), column in zip(
                ways, students, zip(*scores, strict=True), strict=True
            )
        ],
        "starts_where_targeted_is": {"better": better, "worse": worse},
        "p_value": sign_test(better, worse),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["reach", "insertion", "practice"])
    parser.add_argument("--keep", type=Path, help="A new folder for the pack and its run.")
    parser.add_argument("--demonstrations", type=Path, action="append", default=[])
    options = parser.parse_args()
    for_train = [f"--demonstrations={path}" for path in options.demonstrations]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        measures = {
            "reach": partial(reach, folder),
            "insertion": partial(_trained, "thread_rope", folder / "insertion.zip", *for_train),
            "practice": partial(practice, options.demonstrations),
        }
        print(json.dumps(measures[options.what]()))


if __name__ == "__main__":
    main()
