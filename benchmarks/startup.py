"""How long `twinloop --help` takes, beside an empty Python: python -m benchmarks.startup"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

_RUNS = 15


def main() -> None:
    # As from a shell, where the ROS wheels restart Python once.
    fresh = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in fresh}
    commands = {
        "help": [str(Path(sys.executable).with_name("twinloop")), "--help"],
        "python": [sys.executable, "-c", ""],
    }
    times_s: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(_RUNS):
        for name, command in commands.items():
            started_s = time.perf_counter()
            subprocess.run(command, env=environment, capture_output=True, check=True, timeout=60)
            times_s[name].append(time.perf_counter() - started_s)
    help_s, python_s = map(statistics.median, times_s.values())
    print(
        json.dumps({"help_s": help_s, "worst_s": max(times_s["help"]), "ratio": help_s / python_s})
    )


if __name__ == "__main__":
    main()
