"""A `hil` campaign under real ros2_control controllers: python -m benchmarks.hil_campaign

It needs the packages that docs/hil.md lists. Everything runs in a private domain on loopback.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from skill_executor.packs.keys import generate_key, trust
from twinloop_cli.isolation import private_graph

COMMAND = [sys.executable, "-m", "twinloop_cli.main"]
LAUNCH_FILE = Path(__file__).parents[1] / "launch/hil.launch.py"
_START_S = 180.0


def await_controllers(log: Path) -> None:
    deadline_s = time.monotonic() + _START_S
    while log.read_text().count("Configured and activated") < 3:
        if time.monotonic() > deadline_s:
            raise SystemExit(f"Waited {_START_S:g} s for the controllers:\n{log.read_text()}")
        time.sleep(0.5)


def run(folder: Path, skill: str, trials: int) -> str:
    (profile := folder / "cell.yaml").write_text(
        "format: 1\nextends: ur5e_2f85\nname: hil_cell\ncell: {confirmed: true}\n"
    )
    (protocol := folder / "protocol.yaml").write_text(
        f"format: 1\ntrials: {trials}\njudge: plant\n"
    )
    generate_key(key := folder / "key", folder / "key.pub")
    trust(folder / "key.pub")
    cell = [*COMMAND, "up", "--robot=external", "--use-sim-time", f"--profile={profile}"]
    start = [*COMMAND, "qualify", "start", skill, f"--protocol={protocol}", "--name=hil", "--cell"]
    start += ["--attest=hil", "--operator=benchmarks.hil_campaign", f"--key={key}", "--json"]
    with (folder / "rig.log").open("w") as log:
        rig = ["ros2", "launch", str(LAUNCH_FILE), "use_sim_time:=true"]
        started = [subprocess.Popen(rig, stdout=log, stderr=log)]
    try:
        await_controllers(folder / "rig.log")
        started.append(subprocess.Popen(cell, stdout=sys.stderr))
        return subprocess.run(start, stdout=subprocess.PIPE, text=True, check=False).stdout
    finally:
        for process in reversed(started):
            process.send_signal(signal.SIGINT)
            process.wait(60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skill", default="thread_rope")
    parser.add_argument("--trials", default=5, type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, private_graph():
        os.environ["TWINLOOP_HOME"] = folder
        found = json.loads(run(Path(folder), options.skill, options.trials))
    if "error" in found:
        raise SystemExit(found["error"])
    shown = ("verdict", "evidence", "successes", "counted", "lower_bound", "failures")
    more = {"seeds": found["protocol"]["seeds"], "false": found["rates"]["false_success"]["count"]}
    print(json.dumps({key: found[key] for key in (*shown, "peak_force_n", "completion_s")} | more))


if __name__ == "__main__":
    main()
