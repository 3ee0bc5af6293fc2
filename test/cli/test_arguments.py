import os
import socket
import subprocess

import pytest

from skill_executor.packs.library import shipped_skills
from twinloop_runtime.isolation import domains_in_use, private_graph
from twinloop_runtime.table import cell_nodes

from support import COMMAND, twinloop, write_job


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("trials job --seeds 5", "Write A:B"),
        ("trials job --seeds 5:5", "Write A:B"),
        ("trials job --seeds 0:9999999", "at most 100000"),
        ("trials job --workers 0", "--workers"),
        ("trials job --fault slipp", "one of: none, jaws_open, no_motion"),
        ("trials job --profile missing.yaml", "missing.yaml: no such file"),
        pytest.param("trials knot", ", ".join(shipped_skills()), id="an unknown skill"),
        ("run job --param pause_s", "NAME=VALUE"),
        ("run job --param pause_s=5", "from 0.5 to 2"),
        ("up --robot smi", "one of: sim, external, plant"),
        ("up --robot external --clock lockstep", "need the plant"),
        ("up --profile ur5", "gen3_2f85, ur5e_2f85"),
        pytest.param(
            "demo --out /dev/null/x", "cannot write here", marks=pytest.mark.task("thread_rope")
        ),
        ("up --scene knot", "No skill 'knot'"),
        ("up --robot external --scene knot", "need the plant"),
        ("declare nest --position 1,2", "three numbers"),
        ("declare nest", "or else --gone"),
        ("dmeo", "demo"),
    ],
)
def test_refused_input_exits_2_with_the_remedy(
    command, tmp_path, monkeypatch, arguments, complaint
):
    pause = "parameters: {pause_s: {description: A test., default: 1, range: [0.5, 2]}}"
    write_job(tmp_path / "job", "[{step: wait, with: {for_s: $pause_s}}]", pause)
    monkeypatch.chdir(tmp_path)
    with private_graph():
        status, document = command(*arguments.split())
    assert status == 2
    assert complaint in document["error"]


def test_a_refusal_is_also_told_on_standard_error(tmp_path):
    job = write_job(tmp_path / "job", "[{step: release}]")
    status, document, errors = twinloop("trials", job, "--seeds", 5)
    assert (status, errors.strip()) == (2, document["error"])


def test_help_loads_no_heavy_library():
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    assert "trials" in done.stdout
    assert not {"numpy", "rclpy", "pydantic"} & set(done.stderr.split())


def test_an_external_cell_has_no_plant():
    roles = {
        robot: [node.role for node in cell_nodes(profile="ur5e_2f85", robot=robot)]
        for robot in ("sim", "external")
    }
    assert roles["sim"] == ["plant", *roles["external"]]


def test_a_private_graph_avoids_other_domains_and_every_way_off_the_machine(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("ROS_STATIC_PEERS", "robot.invalid")
    with private_graph(), socket.socket(type=socket.SOCK_DGRAM) as participant:
        busy = int(os.environ["ROS_DOMAIN_ID"])
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        assert "ROS_STATIC_PEERS" not in os.environ
        assert busy not in domains_in_use()
        participant.bind(("127.0.0.1", 7410 + 250 * busy))
        assert busy in domains_in_use()
    assert os.environ["ROS_STATIC_PEERS"] == "robot.invalid"
