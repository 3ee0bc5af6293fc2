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
from pathlib import Path

import psutil
import yaml

from benchmarks.first_success import EXAMPLE
from twinloop_runtime.isolation import private_graph
from twinloop_runtime.table import TWINLOOP

SIDE_CAMERA = {
    "frame": "side_optical_frame",
    "optical_pose": {"position_m": [0.9, -0.75, 0.8], "rpy_rad": [-2.3, 0.0, 0.49]},
    "calibration": {
        **{"width_px": 640, "height_px": 480},
        **{"fx_px": 615, "fy_px": 615, "cx_px": 319.5, "cy_px": 239.5},
    },
    "rate_hz": 15,
    "max_latency_s": 0.12,
    "depth_noise_at_1m_m": 0.001,
    "color_topic": "side/color",
    "depth_topic": "side/depth",
}
_RELIABLE = {topic: {"reliability": "reliable"} for topic in ("side/color", "side/depth")}
_SIDE = {"extends": "ur5e_2f85", "cameras": {"side": SIDE_CAMERA}, "qos": _RELIABLE}
CASES: dict[str, tuple[dict[str, object], str]] = {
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
            while cell.poll() is None and b'"ready"' not in _said("status"):
                pass
            nodes = psutil.Process(cell.pid).children(recursive=True)
            node = next(each for each in nodes if "perception" in each.cmdline())
            before_s = sum(node.cpu_times()[:2])
            result = json.loads(_said("run", skill))
            busy_s = sum(node.cpu_times()[:2]) - before_s
        finally:
            cell.terminate()
    # The node also worked while the command started, so the share is a little too high.
    return {
        "case": case,
        "outcome": result["outcome"],
        "simulated_s": result["elapsed_s"],
        "share_of_one_core": round(busy_s / result["elapsed_s"], 3),
    }


def _said(*command: str) -> bytes:
    return subprocess.run([*TWINLOOP, *command, "--json"], capture_output=True, check=False).stdout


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
