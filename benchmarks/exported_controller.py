"""An exported controller beside the twin: python -m benchmarks.exported_controller PACK --seeds A:B

The controller's node runs over ROS in real time, under --python, which must have no MuJoCo. The
twin's trials run in one process, and one judge decides both. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from std_msgs.msg import String
from std_srvs.srv import Trigger
from twinloop.msg import PlantTruth
from twinloop.srv import StageScene

from hardware_profiles.loading import load_profile
from qualification.judge import Judge
from qualification.tasks.loading import load_skill
from sim_bridge.ros.truth import truth_from_msg
from skill_executor.packs.library import open_bundle
from twinloop_io.ros import messages, names, qos
from twinloop_learning.controller_export import export_controller
from twinloop_runtime.isolation import private_graph
from twinloop_runtime.processes import CellProcesses
from twinloop_runtime.table import DEFAULT_PLANT, cell_nodes
from twinloop_runtime.trials import run_trials
from twinloop_types.seeds import seed_range

_SETTLE_S = 1.5
_PROFILE = """format: 1
extends: ur5e_2f85
gripper: {driver: forward_position, command_topic: /hand/commands}  # It needs no control_msgs.
"""


class Bench:
    def __init__(self, namespace: str, skill: str, profile: str) -> None:
        self._cell = load_profile(profile).cell
        self._node, self._skill = (
            rclpy.create_node(names.node_name("client"), namespace=namespace),
            skill,
        )
        self._truths: list[PlantTruth] = []
        self._ends: list[String] = []
        self._node.create_subscription(
            PlantTruth, names.PLANT_TRUTH, self._truths.append, qos.reliable(1)
        )
        self._node.create_subscription(String, names.RUN_RESULT, self._ends.append, qos.reliable(1))
        self._stage = self._node.create_client(StageScene, names.STAGE_SCENE)
        self._run = self._node.create_client(Trigger, names.RUN)

    def trial(self, seed: int) -> dict[str, Any]:
        staged = self._call(
            self._stage, StageScene.Request(seed=seed, skill=self._skill, plant=DEFAULT_PLANT)
        )
        settled_s = time.monotonic() + _SETTLE_S
        self._until(lambda: time.monotonic() > settled_s)
        start, goal = (
            truth_from_msg(self._truths[-1]),
            messages.parameters_from_msg(staged.parameters),
        )
        judge = Judge(start, load_skill(self._skill).task.criterion(start, self._cell, goal))
        self._ends.clear()
        self._call(self._run, Trigger.Request())
        self._until(lambda: self._ends)
        while not judge.decided:
            self._truths.clear()
            self._until(lambda: self._truths)
            judge.watch(end := truth_from_msg(self._truths[-1]))
        fault = json.loads(self._ends[-1].data)["fault"]
        return {
            "success": judge.success and not fault,
            "fault": fault,
            "peak_n": round(end.peak_contact_n, 1),
        }

    def _call(self, client: Any, request: Any) -> Any:
        self._until(client.service_is_ready)
        self._until((answer := client.call_async(request)).done)
        return answer.result()

    def _until(self, condition: Callable[[], object]) -> None:
        deadline_s = time.monotonic() + 90
        while not condition():
            if time.monotonic() > deadline_s:
                raise TimeoutError("waited 90 s for the plant or the controller")
            rclpy.spin_once(self._node, timeout_sec=0.02)


def by_controller(pack: str, seeds: range, python: str, profile: str) -> list[dict[str, Any]]:
    if not subprocess.run(
        [python, "-I", "-c", "import mujoco"], capture_output=True, check=False
    ).returncode:
        raise SystemExit(f"{python} has MuJoCo.")
    plant = cell_nodes(profile=profile, robot="sim", plant=DEFAULT_PLANT)[:1]
    with tempfile.TemporaryDirectory() as scratch, private_graph() as namespace:
        export_controller(open_bundle(pack), load_profile(profile), out := Path(scratch, "out"))
        words = (
            "--ros-args",
            "-p",
            "robot:=plant",
            "-r",
            f"__ns:={namespace}",
            "--log-level",
            "warn",
        )
        alone = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        with (
            CellProcesses(plant, namespace, "error"),
            subprocess.Popen([python, str(out / "node.py"), *words], env=alone) as node,
        ):
            rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
            try:
                return [*map(Bench(namespace, str(out / "pack"), profile).trial, seeds)]
            finally:
                node.terminate()
                rclpy.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack")
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--python", required=True)
    given = parser.parse_args()
    pack = os.path.abspath(given.pack)
    with tempfile.TemporaryDirectory() as folder:
        (profile := Path(folder, "bench.yaml")).write_text(_PROFILE)
        found = {"controller": by_controller(pack, given.seeds, given.python, str(profile))}
        by_twin = run_trials(pack, given.seeds, profile=profile, workers=2)
    found["twin"] = [
        {
            "success": each.success,
            "fault": each.fault,
            "peak_n": each.summary["truth"]["peak_contact_n"],
        }
        for each in by_twin
    ]
    for name, trials in found.items():
        print(
            json.dumps(
                {name: sum(e["success"] for e in trials), "of": len(trials), "trials": trials}
            )
        )


if __name__ == "__main__":
    main()
