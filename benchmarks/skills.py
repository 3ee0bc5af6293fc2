"""A skill's success on held-out seeds: python -m benchmarks.skills SKILL --seeds A:B

With --without, the faults take the seeds in turn, each seed is run with and without that, and the
pairs are tested exactly.
Seeds below 100000 are for development and tests, and must not be reported.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.stats import binomtest

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import run_trials_on
from qualification.host import LocalCell
from qualification.plants import load_plant
from qualification.statistics.comparison import compare
from qualification.trial import TrialSpec
from sim_bridge.planning.paths import Path as ArmPath
from sim_bridge.plant.errors import WORKSHOP
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.planner import Planner
from skill_executor.packs.library import shipped_pack, shipped_skills
from twinloop_types.geometry import Array
from twinloop_types.motion import PushAgainst, Rehearse, TwinState
from twinloop_types.seeds import seed_range
from twinloop_workers.pool import open_pool

Trial = dict[str, Any]


class _Credulous(Planner):
    def rehearse(
        self, path: ArmPath, finger_position: float, after: Travel | None = None
    ) -> Iterator[None]:
        return iter(())

    def rehearse_push(
        self, path: ArmPath, finger_position: float, push: PushAgainst
    ) -> Iterator[None]:
        return iter(())

    def rehearse_grip(self, finger_position: float) -> None:
        pass

    def rehearse_route(self, start_rad: Array, asked: Rehearse, fingers: float) -> Iterator[None]:
        return iter(())


class WithoutForesight(LocalCell):
    """The twin still leads and supervises, but rehearses nothing and shows nobody its rope."""

    def simulate_twin(self) -> TwinState:
        self.twin.planner.__class__ = _Credulous
        return replace(super().simulate_twin(), rope_points_m=np.empty((0, 3)))


def without_recoveries(skill: str, folder: Path) -> str:
    pack = yaml.safe_load((shipped_pack(skill) / "pack.yaml").read_text())
    (folder / "pack.yaml").write_text(yaml.safe_dump(pack | {"recoveries": [], "retry_budget": 0}))
    return str(folder)


def succeeded(trial: Trial) -> bool:
    """By the skill's word and by the judge's."""
    return trial["outcome"] == "succeeded" and bool(trial["judged_success"])


def summarize(trials: list[Trial]) -> dict[str, Any]:
    successes = sum(map(succeeded, trials))
    interval = binomtest(successes, len(trials), alternative="greater").proportion_ci(0.95)
    return {
        "trials": len(trials),
        "successes": successes,
        "lower_bound_95": round(interval.low, 3),
        "false_successes": sum(t["outcome"] == "succeeded" and not succeeded(t) for t in trials),
        "met_but_not_claimed": sum(t["judged_success"] and not succeeded(t) for t in trials),
        "failures": {t["seed"]: t["fault"] or "judge" for t in trials if not succeeded(t)},
        "recoveries": Counter(each["fault"] for trial in trials for each in trial["recoveries"]),
        "greatest_peak_contact_n": round(max(t["truth"]["peak_contact_n"] for t in trials), 1),
        "median_sim_s": float(np.median([trial["sim_s"] for trial in trials])),
    }


def logged_trials(
    options: argparse.Namespace,
    arm: list[Any],
    profile: Profile,
    skill: str,
    fault: str,
    host: type[LocalCell] = LocalCell,
) -> list[Trial]:
    """One for each seed. Those that the log has under `arm` and this plant are not run again."""
    plant, arm = load_plant(options.plant, profile), [*arm, options.plant]
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    done = {trial["seed"]: trial for trial in map(json.loads, lines) if trial["arm"] == arm}
    specs = [
        TrialSpec(skill, seed, fault, plant=plant) for seed in options.seeds if seed not in done
    ]
    with open_pool(min(options.workers, len(specs))) as pool:
        for trial in run_trials_on(pool, profile, specs, host=host):
            done[trial["seed"]] = trial
            if options.log:
                with options.log.open("a") as log:
                    log.write(json.dumps({"arm": arm, **trial}) + "\n")
    return [done[seed] for seed in options.seeds]


def add_plant_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plant", default=WORKSHOP.name, metavar="ideal|workshop|FILE")


def measure(
    options: argparse.Namespace, skill: str, fault: str, without: str | None = None
) -> list[Trial]:
    arm = [options.skill, options.profile.name, fault, without]
    host = WithoutForesight if without == "foresight" else LocalCell
    return logged_trials(options, arm, options.profile, skill, fault, host)


def paired(whole: list[Trial], lacking: list[Trial]) -> dict[str, Any]:
    """The exact two-sided sign test, on the pairs in which only one of the two succeeded."""
    found = compare(*(dict(enumerate(map(succeeded, each))) for each in (whole, lacking)))
    return {
        "pairs": found.pairs,
        "both": found.both,
        "neither": found.neither,
        "only_with": found.only_a,
        "only_without": found.only_b,
        "p_value": float(f"{found.p_value:.3g}"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skill", choices=shipped_skills())
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85", type=load_profile)
    add_plant_option(parser)
    parser.add_argument("--faults", default=["none"], nargs="+")
    parser.add_argument("--without", choices=["recoveries", "foresight"])
    parser.add_argument("--log", type=Path, help="Keeps each trial, and resumes from them.")
    options, arms = parser.parse_args(), (list[Trial](), list[Trial]())
    with tempfile.TemporaryDirectory() as folder:
        lesser = options.skill
        if options.without == "recoveries":
            lesser = without_recoveries(lesser, Path(folder))
        # Each fault has seeds of its own, so that the pairs of all of them are independent.
        seeds, count = options.seeds, len(options.faults) if options.without else 1
        if len(seeds) < count:
            parser.error("with --without, the faults share out the seeds; give more seeds")
        for number, fault in enumerate(options.faults):
            options.seeds = seeds[number % count :: count]
            whole = measure(options, options.skill, fault)
            figures = summarize(whole)
            if options.without:
                lacking = measure(options, lesser, fault, options.without)
                figures = {"with": figures, "without": summarize(lacking)} | paired(whole, lacking)
                arms[0].extend(whole)
                arms[1].extend(lacking)
            print(json.dumps({"fault": fault, "plant": options.plant, **figures}), flush=True)
    if count > 1:
        print(json.dumps({"fault": "all", "plant": options.plant, **paired(*arms)}))


if __name__ == "__main__":
    main()
