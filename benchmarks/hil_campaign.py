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
from twinloop_cli.isolation import private_graph

_CONTROLLERS = 5


def run(folder: Path, skill: str, trials: int) -> Any:
    (profile := folder / "cell.yaml").write_text(
        "format: 1\nextends: ur5e_2f85\nname: hil_cell\ncell: {confirmed: true}\n"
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
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, private_graph():
        os.environ["TWINLOOP_HOME"] = folder
        found = run(Path(folder), options.skill, options.trials)
    shown = ("verdict", "evidence", "successes", "counted", "lower_bound", "failures")
    more = {"seeds": found["protocol"]["seeds"], "false": found["rates"]["false_success"]["count"]}
    print(json.dumps({key: found[key] for key in (*shown, "peak_force_n", "completion_s")} | more))


if __name__ == "__main__":
    main()
