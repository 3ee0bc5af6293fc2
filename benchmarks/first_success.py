"""From a mesh to a first simulated success, by commands: python -m benchmarks.first_success

Every cache starts empty. The profile has no fixture of its own.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from twinloop_runtime.table import DEFAULT_PLANT, DEFAULT_PROFILE, TWINLOOP

EXAMPLE = Path(__file__).parents[1] / "examples/load_bracket"
BARE_PROFILE = "format: 1\nextends: {}\ncell: {{eyelet: null}}\n"
_MOST_SEEDS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mesh", type=Path, help="By default, the example's bracket and nest.")
    parser.add_argument("--into", type=Path)
    parser.add_argument("--unit", default="mm")
    parser.add_argument("--profile", default=DEFAULT_PROFILE)
    parser.add_argument("--plant", default=DEFAULT_PLANT, metavar="ideal|workshop|FILE")
    parser.add_argument("--seed", type=int, default=0, help="The first to try.")
    options = parser.parse_args()
    mesh = options.mesh or EXAMPLE / "bracket.stl"
    into = options.into if options.mesh else EXAMPLE / "nest.stl"
    with tempfile.TemporaryDirectory() as folder:
        pack, profile, times_s = Path(folder, "mine"), Path(folder, "cell.yaml"), dict[str, float]()
        profile.write_text(BARE_PROFILE.format(options.profile))

        def run(command: str, *words: object) -> Any:
            started_s = time.perf_counter()
            said = subprocess.check_output(
                [*TWINLOOP, command, str(pack), *map(str, words), f"--profile={profile}", "--json"],
                env=os.environ | {"TWINLOOP_HOME": f"{folder}/state"},
            )
            times_s[command] = round(times_s.get(command, 0) + time.perf_counter() - started_s, 1)
            return json.loads(said)

        run("new", "--mesh", mesh, "--unit", options.unit, *["--into", into] * bool(into))
        run("scene", "--out", f"{folder}/starts.png")
        forces_n = []
        for seed in range(options.seed, options.seed + _MOST_SEEDS):
            (trial,) = run("trials", f"--seeds={seed}:{seed + 1}", "--plant", options.plant)[
                "trials"
            ]
            forces_n.append(trial["truth"]["peak_contact_n"])
            if succeeded := trial["outcome"] == "succeeded" and trial["judged_success"]:
                break
        found = {
            "plant": options.plant,
            "succeeded": succeeded,
            "greatest_peak_contact_n": max(forces_n),
            "trials": seed - options.seed + 1,
            "yaml_lines": len((pack / "pack.yaml").read_text().splitlines()),
            "wall_s": times_s | {"all": round(sum(times_s.values()), 1)},
            "processor_s": round(os.times().children_user + os.times().children_system, 1),
        }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
