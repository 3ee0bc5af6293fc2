"""Runs the product as a person at a terminal would, for benchmarks that need `ros2 launch`."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twinloop_runtime.table import TWINLOOP

_LAUNCH_FILES = Path(__file__).parents[1] / "launch"
_START_S = 180.0


def twinloop(*words: object) -> Any:
    command = [*TWINLOOP, *map(str, words), "--json"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if "error" in found:
        raise SystemExit(found["error"])
    return found


@contextmanager
def launched(name: str, *arguments: str, log: Path, ready: str, times: int = 1) -> Iterator[None]:
    """Entered once the log has said `ready` so many times."""
    with log.open("w") as file:
        # A shell's background job ignores SIGINT, and the launch would inherit that.
        command = [
            "env",
            "--default-signal=INT",
            "ros2",
            "launch",
            str(_LAUNCH_FILES / name),
            *arguments,
        ]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        deadline_s = time.monotonic() + _START_S
        while log.read_text().count(ready) < times:
            if process.poll() is not None or time.monotonic() > deadline_s:
                raise SystemExit(f"{name} did not start.")
            time.sleep(0.5)
        yield
    except BaseException:
        print(log.read_text()[-4000:], file=sys.stderr)
        raise
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(60)


def launched_cell(*arguments: str, log: Path) -> Any:
    return launched("cell.launch.py", *arguments, log=log, ready="Synchronized with the robot")


def trusted_key(folder: Path) -> Path:
    twinloop("pack", "keygen", "--out", key := folder / "key")
    twinloop("pack", "trust", folder / "key.pub")
    return key
