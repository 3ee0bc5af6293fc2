"""A 30 Hz policy over ROS, in real time: python -m benchmarks.policy_stream [--openpi FOLDER]

The policy sees the camera, takes 100 ms, and leads the tool round a circle. Its runs take turns
with scripted moves, on a cell with every sensor. FOLDER is a checkout of openpi, whose own server
class then serves the policy. Run it on an idle machine.
"""

import argparse
import json
import math
import multiprocessing
import runpy
import socket
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectory
from twinloop.action import ExecuteSkill
from twinloop.msg import TwinState

from benchmarks.control import Operator, running_cell
from twinloop_io.ros import messages, names
from twinloop_learning.serving import served
from twinloop_types.geometry import Array
from twinloop_types.outcomes import Purpose

RATE_HZ, ROWS, INFERENCE_S, FOR_S = 30, 30, 0.1, 12
_CENTRE_M, _RADIUS_M, _SPEED_M_S = np.array([0.45, 0.1, 0.22]), 0.08, 0.1
_PACK = f"""format: 3
name: circle
goal: Go round.
policies:
  it:
    protocol: openpi
    rate_hz: {RATE_HZ}
    observation:
      - {{name: tool_position, unit: m, frame: cell}}
      - {{name: image, camera: main, size_px: [224, 224]}}
    action: [{{name: tool_position, unit: m, frame: cell}}]
procedure: [{{step: go_home}}, {{step: run_policy, with: {{policy: it, for_s: {FOR_S}}}}}]
verifier: {{check: at, with: {{entity: tool, position_m: [0.45, 0.1, 0.22], within_m: 0.1}}}}
timeout_s: 60
"""


def circling(seen: dict[str, Any]) -> Array:
    time.sleep(INFERENCE_S)
    x_m, y_m, _ = seen["tool_position"] - _CENTRE_M
    turns_rad = math.atan2(y_m, x_m) + np.arange(1, ROWS + 1) * _SPEED_M_S / _RADIUS_M / RATE_HZ
    return _CENTRE_M + _RADIUS_M * np.column_stack(
        [np.cos(turns_rad), np.sin(turns_rad), 0 * turns_rad]
    )


def serve(port: int, openpi: Path | None) -> None:
    if not openpi:
        with served(lambda: circling, port=port):
            time.sleep(3600)
        return
    sys.path.append(str(openpi / "packages/openpi-client/src"))
    file = openpi / "src/openpi/serving/websocket_policy_server.py"  # Its package would need JAX.
    server = runpy.run_path(str(file))["WebsocketPolicyServer"]
    policy = SimpleNamespace(infer=lambda seen: {"actions": circling(seen)})
    server(policy, "127.0.0.1", port, {"name": "circle"}).serve_forever()


def measure(operator: Operator, pack: str, runs: int) -> dict[str, Any]:
    skills = ActionClient(operator.node, ExecuteSkill, names.EXECUTE_SKILL)
    commands = operator.record(JointTrajectory, operator.profile.arm.command_topic)
    states = operator.record(TwinState, names.TWIN_STATE)
    operator.until(lambda: states and skills.server_is_ready(), "the cell")
    periods_s: dict[str, list[float]] = {"scripted": [], "policy": []}
    results, speeds_m_s = list[object](), []

    def note(kind: str, start_s: float, end_s: float) -> None:
        periods_s[kind] += np.diff([t for t, _ in commands if start_s < t < end_s]).tolist()

    for _ in range(runs):
        for _ in range(4):
            started_s = time.time()
            results.append(operator.swing())
            note("scripted", started_s, time.time())
            operator.pause(0.1)
        states.clear()
        sent = skills.send_goal_async(messages.skill_goal(pack, {}, Purpose.SERVICE))
        operator.until(sent.done, "the goal to be taken")
        operator.until((ended := sent.result().get_result_async()).done, "the run")
        results.append(messages.result_from_msg(ended.result().result).to_json())
        # From when it has gathered speed until it is told to stop.
        going = [(t, e.tool.position) for t, e in states if 1 < e.shielding.ran_s < FOR_S - 0.2]
        note("policy", going[0][0], going[-1][0])
        places = np.array([(t, e.x, e.y, e.z) for t, e in going])
        steps = places[5:] - places[:-5]
        speeds_m_s += (np.linalg.norm(steps[:, 1:], axis=1) / steps[:, 0]).tolist()
        commands.clear()
    p99_ms = {kind: 1e3 * np.percentile(each, 99) for kind, each in periods_s.items()}
    return {
        "results": results,
        "periods": {kind: len(each) for kind, each in periods_s.items()},
        "p99_period_ms": p99_ms,
        "p99_period_ratio": p99_ms["policy"] / p99_ms["scripted"],
        "speed_share_least_median_most": (
            np.percentile(speeds_m_s, [0, 50, 100]) / _SPEED_M_S
        ).tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--openpi", type=Path)
    parser.add_argument("--runs", type=int, default=4)
    given = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = multiprocessing.get_context("spawn").Process(
        target=serve, args=(port, given.openpi), daemon=True
    )
    server.start()
    overrides = "cell: {confirmed: true, evidence: none}"
    with (
        tempfile.TemporaryDirectory() as pack,
        running_cell(overrides, [f"it=ws://127.0.0.1:{port}"]) as (operator, _, _),
    ):
        Path(pack, "pack.yaml").write_text(_PACK)
        print(json.dumps(measure(operator, pack, given.runs)))


if __name__ == "__main__":
    main()
