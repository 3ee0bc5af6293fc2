"""The control loop in real time, against the plant as a separate driver.

python -m benchmarks.control timing    period, stop latency and tracking, in about two minutes
python -m benchmarks.control memory    each node's memory over 20 minutes of moves
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.action import ActionClient
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory
from twinloop.action import Move
from twinloop.msg import TwinState

from hardware_profiles.loading import load_profile
from sim_bridge.planning.kinematics import Kinematics
from twinloop_io.ros import names
from twinloop_runtime.isolation import private_graph
from twinloop_runtime.processes import CellProcesses
from twinloop_runtime.table import cell_nodes
from twinloop_types import polyline

_MOVES, _STOPS, _MEMORY_S = 16, 10, 1200
_SWING_RAD = np.array([0.9, 0.2, -0.3, 0.1, 0.0, 0.8])
_BRAKING_RAD_S2 = 1.5


class Operator:
    def __init__(self, namespace: str, profile_path: str) -> None:
        self.profile = load_profile(profile_path)
        self.node = rclpy.create_node(names.node_name("client"), namespace=namespace)
        self._moves = ActionClient(self.node, Move, names.MOVE)
        self.stop, self.resume = (
            self.node.create_client(Trigger, n) for n in (names.STOP, names.RESUME)
        )
        self.side = 1
        self.until(
            lambda: self._moves.server_is_ready() and self.stop.service_is_ready(), "the cell"
        )

    def record(self, message_type: type, topic: str) -> list[tuple[float, Any]]:
        """Messages with the time at which each was published, which our own delays cannot blur."""
        log: list[tuple[float, Any]] = []
        self.node.create_subscription(
            message_type,
            topic,
            lambda m, info: log.append((info["source_timestamp"] * 1e-9, m)),
            200,
        )
        return log

    def until(self, condition: Callable[[], object], what: str) -> None:
        deadline_s = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"waited 60 s for {what}")
            rclpy.spin_once(self.node, timeout_sec=0.01)

    def pause(self, duration_s: float) -> None:
        end_s = time.monotonic() + duration_s
        self.until(lambda: time.monotonic() > end_s, "a pause")

    def swing(self, meanwhile: Callable[[], None] = lambda: None) -> str:
        """Move to the other side, and resume afterwards if that failed."""
        self.side *= -1
        goal_rad = self.profile.arm.per_joint("home_rad") + self.side * _SWING_RAD
        sent = self._moves.send_goal_async(Move.Goal(joints_rad=goal_rad.tolist()))
        self.until(sent.done, "the goal to be taken")
        ended = sent.result().get_result_async()
        meanwhile()
        self.until(ended.done, "the move")
        result = ended.result().result
        if result.outcome != "succeeded":
            self.until(self.resume.call_async(Trigger.Request()).done, "a resume")
            self.pause(0.2)
        return str(result.fault.code or result.outcome)


@contextmanager
def running_cell(
    overrides: str, servers: Sequence[str] = ()
) -> Iterator[tuple[Operator, CellProcesses, str]]:
    with private_graph() as namespace, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bench.yaml")
        path.write_text(
            f"format: 1\nextends: ur5e_2f85\ncontrol: {{commissioning_speed: 1}}\n{overrides}"
        )
        nodes = cell_nodes(profile=str(path), robot="sim")[:1]
        nodes += cell_nodes(profile=str(path), robot="plant", policy_servers=servers)
        with CellProcesses(nodes, namespace, "error") as processes:
            rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
            yield Operator(namespace, str(path)), processes, namespace
            rclpy.shutdown()


def timing() -> dict[str, Any]:
    with running_cell("camera: null") as (operator, _, namespace):
        bare_node = subprocess.Popen([sys.executable, "-m", "benchmarks.bare_node", namespace])
        try:
            operator.swing()
            ours = operator.record(JointTrajectory, operator.profile.arm.command_topic)
            bare = operator.record(JointTrajectory, "bare_commands")
            states = operator.record(TwinState, names.TWIN_STATE)
            operator.until(lambda: bare and states, "the bare node")
            figures = _periods_and_tracking(operator, ours, bare, states)
            latencies_s = [_stop_latency_s(operator, ours) for _ in range(_STOPS)]
        finally:
            bare_node.terminate()
            bare_node.wait(10)
        periods = np.array(latencies_s) / operator.profile.control.period_s
        return {
            **figures,
            "stop_to_braking_periods": {
                "median": np.nanmedian(periods),
                "max": np.nanmax(periods),
                "no_braking_seen": int(np.isnan(periods).sum()),
            },
        }


def _periods_and_tracking(operator: Operator, *logs: list[tuple[float, Any]]) -> dict[str, Any]:
    kinematics, outcomes, spans = Kinematics(operator.profile), [], []
    for _ in range(_MOVES):
        started_s = time.time()
        outcomes.append(operator.swing())
        spans.append((started_s, time.time()))
        operator.pause(0.1)
    ours_s, bare_s, behind_m, aside_m = [], [], [], []
    for start_s, end_s in spans:
        ours, bare, states = ([each for each in log if start_s < each[0] < end_s] for log in logs)
        ours_s.append(np.diff([stamp_s for stamp_s, _ in ours]))
        bare_s.append(np.diff([stamp_s for stamp_s, _ in bare]))
        twin_m, robot_m = (
            np.array([kinematics.forward(np.array(getattr(s, key))).position_m for _, s in states])
            for key in ("twin_rad", "measured_rad")
        )
        behind_m.append(np.linalg.norm(twin_m - robot_m, axis=1).max())
        aside_m.append(polyline.project(twin_m, robot_m)[1].max())
    ours_p99_s, bare_p99_s = (np.percentile(np.concatenate(each), 99) for each in (ours_s, bare_s))
    return {
        "moves_succeeded": f"{outcomes.count('succeeded')} of {len(outcomes)}",
        "periods": sum(map(len, ours_s)),
        "p99_period_ms": {"twin": 1e3 * ours_p99_s, "bare": 1e3 * bare_p99_s},
        "p99_period_ratio": ours_p99_s / bare_p99_s,
        "tool_behind_twin_max_mm": 1e3 * max(behind_m),
        "tool_off_twins_path_max_mm": 1e3 * max(aside_m),
    }


def _stop_latency_s(operator: Operator, commands: list[tuple[float, Any]]) -> float:
    """From asking for a stop at cruising speed to the first command that brakes at once."""
    asked_s = 0.0

    def stop() -> None:
        nonlocal asked_s
        operator.pause(1.0 + 0.02 * np.random.default_rng(len(commands)).random())
        asked_s = time.time()
        operator.stop.call_async(Trigger.Request())

    ended = operator.swing(stop)
    braking_s = next(
        (
            stamp_s
            for stamp_s, command in commands
            if stamp_s > asked_s
            and any(abs(point.accelerations[0]) > _BRAKING_RAD_S2 for point in command.points[1:2])
        ),
        None,
    )
    operator.side *= -1  # Finish that swing, so that the next one is long enough to cruise.
    finished = operator.swing()
    print(f"stop: {ended}, then {finished}", file=sys.stderr)
    return math.nan if braking_s is None else braking_s - asked_s


def memory() -> dict[str, Any]:
    """With every sensor running. The first two minutes are warm-up."""
    with running_cell("") as (operator, processes, _):
        started_s, samples, outcomes = time.monotonic(), [], []
        while time.monotonic() - started_s < _MEMORY_S:
            outcomes.append(operator.swing())
            processes.check()
            statms = (Path(f"/proc/{child.pid}/statm") for child in processes.children.values())
            sizes_mib = [int(path.read_text().split()[1]) / 256 for path in statms]
            samples.append([time.monotonic() - started_s, *sizes_mib])
        table = np.array(samples)
        early, late = table[np.searchsorted(table[:, 0], 120), 1:], table[-1, 1:]
        sizes = {role: [a, b] for role, a, b in zip(processes.children, early, late, strict=True)}
        counts = {outcome: outcomes.count(outcome) for outcome in set(outcomes)}
        return {"moves": counts, "resident_mib_at_2_and_20_min": sizes}


if __name__ == "__main__":
    benchmark = {"timing": timing, "memory": memory}[sys.argv[1] if sys.argv[1:] else "timing"]
    print(json.dumps(json.loads(json.dumps(benchmark()), parse_float=lambda x: round(float(x), 2))))
