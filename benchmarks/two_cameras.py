"""What two 640 x 480 cameras at 15 Hz cost the perception node, in a cell over ROS.

    python -m benchmarks.two_cameras [CASE…] [--seed 0]

The cell runs in lockstep, so that no frame is dropped however busy the machine is. The figure is
the node's processor time, over the simulated time of one goal. It includes the messages, the
contact estimate and every look.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.first_success import EXAMPLE
from benchmarks.side_camera import SIDE_CAMERA
from twinloop_runtime.cell import LiveCell
from twinloop_runtime.isolation import private_graph
from twinloop_runtime.ros.client import CellClient, connect
from twinloop_runtime.table import TWINLOOP
from twinloop_types.errors import CellError
from twinloop_types.motion import TwinMode

_RELIABLE = {topic: {"reliability": "reliable"} for topic in ("side/color", "side/depth")}
_SIDE = {"extends": "ur5e_2f85", "cameras": {"side": SIDE_CAMERA}, "qos": _RELIABLE}
CASES: dict[str, tuple[Mapping[str, object], str]] = {
    "one_fixed_rope": ({"extends": "ur5e_2f85"}, "thread_rope"),
    "two_fixed_rope": (_SIDE, "thread_rope"),
    "wrist_rope": ({"extends": "ur5e_2f85_wrist"}, "thread_rope"),
    "wrist_part": ({"extends": "ur5e_2f85_wrist"}, ""),
}


def with_close_look(folder: Path) -> str:
    """The example's bracket, looked at closely before it is picked."""
    shutil.copytree(EXAMPLE, folder)
    pack = yaml.safe_load((folder / "pack.yaml").read_text())
    pack["procedure"][0]["step"] = "look_closely"
    (folder / "pack.yaml").write_text(yaml.safe_dump(pack, sort_keys=False))
    return str(folder)


def measure(case: str, seed: int, folder: Path) -> dict[str, object]:
    (profile := folder / f"{case}.yaml").write_text(yaml.safe_dump({"format": 1, **CASES[case][0]}))
    skill = CASES[case][1] or with_close_look(folder / case)
    options = [f"--profile={profile}", f"--scene={skill}", f"--seed={seed}", "--plant=workshop"]
    up = [*TWINLOOP, "up", *options, "--clock=lockstep"]
    with subprocess.Popen(up, stdout=subprocess.DEVNULL) as cell:
        try:
            with connect("/") as client:
                while cell.poll() is None and not _is_ready(client):
                    pass
                nodes = psutil.Process(cell.pid).children(recursive=True)
                node = next(each for each in nodes if "perception" in each.cmdline())
                before_s, started_s = sum(node.cpu_times()[:2]), client.twin_state().stamp_s
                result = LiveCell(client).run(skill)
                elapsed_s = client.twin_state().stamp_s - started_s
                busy_s = sum(node.cpu_times()[:2]) - before_s
        finally:
            cell.terminate()
    return {
        "case": case,
        "outcome": str(result.fault or result.outcome),
        "simulated_s": round(elapsed_s, 1),
        "share_of_one_core": round(busy_s / elapsed_s, 3),
    }


def _is_ready(client: CellClient) -> bool:
    with suppress(CellError):
        return client.twin_state().mode is TwinMode.READY
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", default=0, type=int)
    options = parser.parse_args()
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder, private_graph():
            os.environ["TWINLOOP_HOME"] = f"{folder}/state"
            print(json.dumps(measure(case, options.seed, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
