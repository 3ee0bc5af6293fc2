"""What a rope trial costs beyond its physics and its images: python -m benchmarks.trial_cost"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import mujoco

from hardware_profiles.loading import load_profile
from perception_bridge.vision import Vision
from qualification.batch import run_trial
from qualification.trial import TrialSpec
from sim_bridge.plant.camera_artefacts import ColorArtefacts, DepthArtefacts
from sim_bridge.world.raycast import RayCaster
from twinloop_types.seeds import seed_range

PARTS = {
    "mujoco": [(mujoco, "mj_step"), (mujoco, "mj_forward"), (mujoco, "mj_collision")],
    "ray_casting": [(RayCaster, "render"), (RayCaster, "__init__")],
    "camera_artefacts": [(ColorArtefacts, "apply"), (DepthArtefacts, "apply")],
    "rope_perception": [(Vision, "observe")],
}
"""None of them calls another."""


def timed(function: Callable[..., Any], part: str, spent_ns: Counter[str]) -> Callable[..., Any]:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        started_ns = time.perf_counter_ns()
        try:
            return function(*arguments, **options)
        finally:
            spent_ns[part] += time.perf_counter_ns() - started_ns

    return wrapper


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skill", default="thread_rope")
    parser.add_argument("--seeds", default="300000:300003", type=seed_range)
    options = parser.parse_args()
    profile, spent_ns = load_profile("ur5e_2f85"), Counter[str]()
    with ExitStack() as patches:
        for part, places in PARTS.items():
            for owner, name in places:
                wrapper = timed(getattr(owner, name), part, spent_ns)
                patches.enter_context(patch.object(owner, name, wrapper))
        for seed in options.seeds:
            timed(run_trial, "trial", spent_ns)(profile, TrialSpec(options.skill, seed))
    total_ns, cast_ns = spent_ns.pop("trial"), spent_ns["mujoco"] + spent_ns["ray_casting"]
    report = {
        "over_mujoco_and_rendering": total_ns / (cast_ns + spent_ns["camera_artefacts"]),
        "if_artefacts_are_not_rendering": total_ns / cast_ns,
        "trials_per_core_hour": 3600e9 * len(options.seeds) / total_ns,
        **{f"share_{part}": part_ns / total_ns for part, part_ns in spent_ns.items()},
    }
    print(json.dumps({name: round(value, 2) for name, value in report.items()}))


if __name__ == "__main__":
    main()
