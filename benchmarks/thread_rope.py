"""Success of thread_rope on held-out seeds: python -m benchmarks.thread_rope [--seeds A:B]

Seeds below 100000 are for development and tests, and must not be reported.
"""

import argparse
import json
import os
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import binomtest

from hardware_profiles.loading import load_profile
from qualification.batch import run_trials
from qualification.trial import TrialSpec
from sim_bridge.plant.faults import InjectedFault
from twinloop_cli.arguments import seed_range
from twinloop_types import polyline

_REPEATED = 2


def summarize(trials: list[dict[str, Any]]) -> dict[str, Any]:
    successes = sum(trial["judged_success"] for trial in trials)
    interval = binomtest(successes, len(trials), alternative="greater").proportion_ci(0.95)
    starts_m = [np.array(trial["truth"]["start_rope_points_m"]) for trial in trials]
    spans = [np.linalg.norm(rope[0] - rope[-1]) / polyline.length_m(rope) for rope in starts_m]
    return {
        "trials": len(trials),
        "judged_successes": successes,
        "lower_bound_95": round(interval.low, 3),
        "false_successes": sum(
            trial["outcome"] == "succeeded" and not trial["judged_success"] for trial in trials
        ),
        "faults": Counter(trial["fault"] for trial in trials if trial["fault"]),
        "recoveries": Counter(each["fault"] for trial in trials for each in trial["recoveries"]),
        "peak_tension_n": round(max(trial["truth"]["peak_tension_n"] for trial in trials), 2),
        "median_sim_s": float(np.median([trial["sim_s"] for trial in trials])),
        "sim_over_wall": round(
            sum(t["sim_s"] for t in trials) / sum(t["wall_s"] for t in trials), 2
        ),
        "median_end_to_end_over_length": round(float(np.median(spans)), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="200300:200330", type=seed_range)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85", type=load_profile)
    parser.add_argument("--faults", default=list(InjectedFault), type=InjectedFault, nargs="+")
    options = parser.parse_args()
    profile = options.profile
    for fault in options.faults:
        specs = [TrialSpec("thread_rope", seed, fault) for seed in options.seeds]
        trials = list(run_trials(profile, specs, options.workers))
        summary = {"fault": fault.value, **summarize(trials)}
        if fault is InjectedFault.NONE:
            pairs = zip(trials, run_trials(profile, specs[:_REPEATED]), strict=False)
            same = [{**first, "wall_s": 0} == {**again, "wall_s": 0} for first, again in pairs]
            summary["identical_when_repeated"] = f"{sum(same)} of {len(same)}"
        print(json.dumps(summary), flush=True)


if __name__ == "__main__":
    main()
