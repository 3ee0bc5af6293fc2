"""A real Ray cluster, in a network namespace of its own."""

import json
import os
import subprocess
import sys
import tempfile
from importlib import metadata

import pytest

from benchmarks import cluster
from twinloop_types.errors import InputError
from twinloop_workers.cluster import Cluster


@pytest.mark.parametrize("version", ["2.50.0", "2.60.1", "2.9.3"])
def test_a_ray_that_asks_for_no_token_is_refused_before_anything_is_contacted(monkeypatch, version):
    monkeypatch.setattr(metadata, "version", lambda _: version)
    with pytest.raises(InputError, match=f"Ray {version} does not ask for a token"):
        Cluster("127.0.0.1:1")


def test_ray_runs_a_lost_job_again_and_a_node_with_other_software_is_refused():
    pytest.importorskip("ray")
    if cause := cluster.obstacle():
        pytest.skip(f"no network namespace can be made: {cause}")
    with tempfile.TemporaryDirectory() as folder:  # A short path, for Ray's sockets.
        done = subprocess.run(
            cluster.isolated([sys.executable, "-m", "workers.on_ray", folder]),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            stdout=subprocess.PIPE,
            timeout=400,
            check=True,
        )
    found = json.loads(done.stdout)
    assert (found["results"], found["runs"]) == ([0, 1, 2], [1, 2, 1])
    assert found["error"] == "-1 is negative."
    version = metadata.version("mujoco")
    assert f"({cluster.HEAD_IP}) has mujoco {version} instead of 0.1" in found["refusal"]
