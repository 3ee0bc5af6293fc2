"""A tray of five mixed parts is emptied into a tote: python -m benchmarks.tray --seeds A:B

`heaped` counts the parts that start on or against another. Seeds below 100000 are for development,
and must not be reported.
"""

import argparse
import json
import os
from pathlib import Path

from benchmarks.skills import add_plant_option, logged_trials, summarize
from hardware_profiles.loading import load_profile
from qualification.tasks.loading import task_of
from qualification.tasks.vetting import first_look
from twinloop_types.seeds import seed_range

TRAY = Path(__file__).parents[1] / "examples" / "empty_tray"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85")
    add_plant_option(parser)
    parser.add_argument("--pack", default=TRAY, type=Path, help="One with parts of your own.")
    parser.add_argument("--log", type=Path, help="Keeps each trial, and resumes from them.")
    options = parser.parse_args()
    profile, pack = load_profile(options.profile), str(options.pack)
    trials = logged_trials(options, [options.pack.name, options.profile], profile, pack, "none")
    task, heaped = task_of(pack), list[bool]()
    for seed in options.seeds:
        scene = task.stage(profile, seed, {})
        parts = {name for name, each in scene.entities.items() if each.heap}
        start = first_look(task, profile, scene)[0]
        heaped += [bool(start.entities[name].touching & parts) for name in parts]
    figures = summarize(trials) | {"parts": len(heaped), "heaped": sum(heaped)}
    print(json.dumps({"pack": options.pack.name, "plant": options.plant, **figures}))


if __name__ == "__main__":
    main()
