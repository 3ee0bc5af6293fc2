"""How long a new client takes to have a cell stop: python -m benchmarks.discovery

It compares nodes that announce themselves often with nodes on Fast DDS's defaults. The clock runs
from before the client's node is made until the twin's reply, and leaves out Python's start-up.
"""

import json
import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from twinloop_io.ros import names
from twinloop_runtime.isolation import private_graph
from twinloop_runtime.processes import CellProcesses
from twinloop_runtime.ros.client import connect
from twinloop_runtime.table import DEFAULT_PROFILE, cell_nodes

_CLIENTS = 40
_MOST_PAUSE_S = 3.0
"""Between clients, so that they come at any moment of the default's cycle."""
_NO_SETTINGS = '<dds><profiles><participant profile_name="unused"/></profiles></dds>'


def _waits_s(environment: dict[str, str]) -> list[float]:
    nodes, waits_s = cell_nodes(profile=DEFAULT_PROFILE, robot="sim"), []
    with (
        private_graph() as namespace,
        patch.dict(os.environ, environment),
        CellProcesses(nodes, namespace, "error") as processes,
    ):
        with connect(namespace, processes.check) as cell:
            cell.profile_fingerprint(60.0)
        for pause_s in np.random.default_rng(0).uniform(0, _MOST_PAUSE_S, _CLIENTS):
            time.sleep(pause_s)
            started_s = time.monotonic()
            with connect(namespace, processes.check) as cell:
                stopped, reason = cell.trigger(names.STOP)
                waits_s.append(time.monotonic() - started_s)
            assert stopped, reason
    return waits_s


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (empty := Path(folder, "defaults.xml")).write_text(_NO_SETTINGS)
        ways = {"often": {}, "default": {"FASTDDS_DEFAULT_PROFILES_FILE": str(empty)}}
        for way, environment in ways.items():
            median_s, worst_s = np.quantile(_waits_s(environment), [0.5, 1])
            print(json.dumps({"announcing": way, "median_s": median_s, "worst_s": worst_s}))


if __name__ == "__main__":
    main()
