"""A `hil` campaign under UR's own controllers: python -m benchmarks.hil_campaign

It needs the packages that docs/hil.md lists. Everything runs in a private domain on loopback.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.launching import launched, launched_cell, trusted_key, twinloop
from twinloop_runtime.isolation import private_graph

_CONTROLLERS = 5
_ACTION = {
    "driver": "trajectory_action",
    "command_topic": "/scaled_joint_trajectory_controller/follow_joint_trajectory",
}


def run(folder: Path, skill: str, trials: int, action: bool) -> Any:
    stock = {"format": 1, "extends": "ur5e_2f85", "touch": None, "cell": {"confirmed": True}}
    (profile := folder / "cell.yaml").write_text(
        json.dumps(stock | {"arm": _ACTION} if action else stock)
    )
    (protocol := folder / "protocol.yaml").write_text(
        f"format: 1\ntrials: {trials}\njudge: plant\n"
    )
    site, ready = (f"profile:={profile}", "use_sim_time:=true"), "Configured and activated"
    with (
        launched("hil.launch.py", *site, log=folder / "rig.log", ready=ready, times=_CONTROLLERS),
        launched_cell(*site, "robot:=plant", log=folder / "cell.log"),
    ):
        return twinloop(
            *("qualify", "start", skill, f"--protocol={protocol}", "--name=hil", "--cell"),
            *("--attest=hil", "--operator=benchmarks.hil_campaign", f"--key={trusted_key(folder)}"),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skill", default="thread_rope")
    parser.add_argument("--trials", default=5, type=int)
    parser.add_argument("--action", action="store_true", help="Not the controller's topic.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, private_graph():
        os.environ["TWINLOOP_HOME"] = folder
        found = run(Path(folder), options.skill, options.trials, options.action)
    shown = ("verdict", "evidence", "successes", "counted", "lower_bound", "failures")
    more = {"seeds": found["protocol"]["seeds"], "false": found["rates"]["false_success"]["count"]}
    print(json.dumps({key: found[key] for key in (*shown, "peak_force_n", "completion_s")} | more))


if __name__ == "__main__":
    main()
