"""Trials over a live ROS 2 graph, in real time: python -m benchmarks.real_time SKILL --seeds A:B

Each node is a process of its own, and none waits for another. Run it on an idle machine.
"""

import argparse
import json
import time

from twinloop_runtime.isolation import private_graph
from twinloop_runtime.processes import CellProcesses
from twinloop_runtime.ros.client import connect
from twinloop_runtime.table import DEFAULT_PLANT, DEFAULT_PROFILE, cell_nodes
from twinloop_types.seeds import seed_range

_START_S = 90.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skill")
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--profile", default=DEFAULT_PROFILE)
    parser.add_argument("--plant", default=DEFAULT_PLANT)
    options = parser.parse_args()
    nodes = cell_nodes(profile=options.profile, robot="sim", clock="real", plant=options.plant)
    with (
        private_graph() as namespace,
        CellProcesses(nodes, namespace, "error") as processes,
        connect(namespace, processes.check) as cell,
    ):
        for seed in options.seeds:
            began_s = time.monotonic()
            trial, _ = cell.run_trial(options.skill, seed, "", lambda _: None, _START_S)
            figures = {
                name: trial[name]
                for name in ("seed", "outcome", "fault", "message", "judged_success", "sim_s")
            }
            figures["recoveries"] = [each["fault"] for each in trial["recoveries"]]
            figures["peak_contact_n"] = trial["truth"]["peak_contact_n"]
            figures["wall_s"] = round(time.monotonic() - began_s, 1)
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
